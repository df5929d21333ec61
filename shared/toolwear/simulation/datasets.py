"""Labelled data sets of simulated wear trials."""

from collections.abc import Callable, Iterable, Iterator
from pathlib import Path

from toolwear.core.vocabulary import Stream
from toolwear.datasets.dataset import Dataset
from toolwear.datasets.writing import write_dataset
from toolwear.signals.channels import ChannelSpec
from toolwear.simulation.sensors import sensors_of
from toolwear.simulation.trials import LabelledRecording, WearTrial
from toolwear.simulation.wear import WEAR_LIMIT_UM


def write_simulated(
    folder: Path,
    kind: Stream,
    tools: int,
    seed: int,
    progress: Callable[[range], Iterable[int]] = iter,
) -> Dataset:
    """The folder must be new or empty. With more tools, the first ones stay the same."""

    def recordings() -> Iterator[LabelledRecording]:
        for number in progress(range(tools)):
            yield from WearTrial(number, seed).recordings(kind)

    return write_dataset(
        folder,
        recordings(),
        name=f"Simulated {kind} (seed {seed})",
        channels=[ChannelSpec(s.name, s.modality, s.kind, None, s.unit, s.rate_hz) for s in sensors_of(kind)],
        wear_limit_um=WEAR_LIMIT_UM,
        simulated=True,
    )
