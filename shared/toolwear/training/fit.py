"""From a data set to a bundle. torch is imported only where a network is trained."""

from collections.abc import Sequence
from importlib.metadata import version

from toolwear.core.errors import ToolwearError
from toolwear.core.inference import Inference
from toolwear.core.vocabulary import STREAMS, stream_of
from toolwear.datasets.dataset import Dataset
from toolwear.life.following import FeatureRow, labelled_segments
from toolwear.life.row_times import usual_unrecorded_min
from toolwear.models.bundle import Bundle
from toolwear.models.card import ModelCard
from toolwear.training.labels import (
    NEEDS,
    can_train,
    check_wear_unit,
    class_limits_of,
)
from toolwear.training.networks import TRACKER, networks_to_train
from toolwear.training.options import TrainOptions
from toolwear.training.rows import rows_of, tools_of, waveform_rates_hz
from toolwear.training.tracker import fit_tracker


def train(dataset: Dataset, options: TrainOptions | None = None) -> Bundle:
    options = options or TrainOptions()
    return train_on(dataset, rows_of(dataset, options.progress), options)


def train_on(dataset: Dataset, rows: Sequence[FeatureRow], options: TrainOptions) -> Bundle:
    """Learns from these rows alone. Without a model in the options, it trains every part that they allow."""
    check_wear_unit(dataset)
    limits = class_limits_of(dataset, rows)
    entries = [entry for entry in networks_to_train(options.model) if can_train(entry.stream, rows, limits)]
    if options.split == "paper" and not any(entry.stream == "sound" for entry in entries):
        raise ToolwearError("The paper's split is for sound with wear classes. Leave out --split.")
    trained = [entry.design().train(entry.name, dataset, rows, options) for entry in entries]
    networks = [one.network for one in trained]
    out_of_fold = {window: inference for one in trained for window, inference in one.out_of_fold.items()}

    tracker = unrecorded_min = None
    if options.model in (None, TRACKER):
        segments = list(
            labelled_segments(rows, lambda windows: [out_of_fold.get(one, Inference()) for one in windows])
        )
        tracker = fit_tracker(
            segments, wear_limit_um=dataset.wear_limit_um, sound_channels=sound_channels_of(dataset)
        )
        unrecorded_min = usual_unrecorded_min(segments) if tracker else None

    if not networks and tracker is None:
        raise _nothing_to_train(dataset, rows, options.model)
    streams = STREAMS if tracker else [network.stream for network in networks]
    card = ModelCard(
        name=dataset.name,
        model=" + ".join([network.kind for network in networks] + [TRACKER] * (tracker is not None)),
        simulated=dataset.simulated,
        channels=tuple(one for one in dataset.channels if stream_of(one.modality) in streams),
        has_units=True,
        rate_hz=dataset.rate_hz,
        trained_rates_hz=waveform_rates_hz(dataset),
        tools=tools_of(rows),
        rows=len(rows),
        seed=options.seed,
        split=options.split,
        toolwear_version=version("toolwear"),
        unrecorded_min=unrecorded_min,
        wear_limit_um=dataset.wear_limit_um,
        class_limits=limits,
        wear_margin_um=next((one.wear_margin_um for one in trained if one.wear_margin_um is not None), None),
        figures={name: value for one in trained for name, value in one.figures.items()},
    )
    return Bundle.of(card, networks, tracker)


def sound_channels_of(dataset: Dataset) -> list[str]:
    return [channel.name for channel in dataset.channels if channel.modality == "sound"]


def _nothing_to_train(dataset: Dataset, rows: Sequence[FeatureRow], model: str | None) -> ToolwearError:
    if model is None:
        needs = "`wear_um` or `ended`, sensor recordings with `chip`, or recordings in two wear classes"
    elif model == TRACKER:
        needs = "rows with `wear_um`, or tools with `ended`"
    else:
        (entry,) = networks_to_train(model)
        needs = NEEDS[entry.stream]
    problem = next((f" The first unreadable recording: {row.problem}" for row in rows if row.problem), "")
    return ToolwearError(
        f"Nothing to learn from: {model or 'training'} needs {needs}, and {dataset.name} has too few. "
        f"`toolwear dataset check` shows what it holds.{problem}"
    )
