"""Serving any sound network."""

from collections.abc import Iterable, Sequence

import msgspec
import numpy as np
from numpy.typing import NDArray

from toolwear.core.inference import Inference
from toolwear.core.vocabulary import SENSOR_FAULT, UNFAMILIAR, WEAR_CLASSES
from toolwear.features.records import Features
from toolwear.models.condition_ranges import ConditionRanges
from toolwear.models.heads import ClassHead
from toolwear.models.network import Network, input_names, open_session
from toolwear.models.sound_inputs import INPUTS, Clip, Inputs, as_batch, clip_of, inputs_of
from toolwear.models.sound_novelty import KnownSounds


class SoundSettings(msgspec.Struct, frozen=True):
    microphone: str
    wear_class: ClassHead
    known: KnownSounds
    conditions: ConditionRanges
    quantised: bool = False
    agreement: float | None = None  # of the 8-bit network with the float one, on held-out windows


class SoundGraph:
    """An ONNX graph, which is given the inputs that it names."""

    def __init__(self, graph: bytes, ranges: ConditionRanges) -> None:
        self._session = open_session(graph)
        self._input_names = input_names(self._session, INPUTS)
        self._ranges = ranges

    def feed(self, clip: Clip) -> Inputs:
        return as_batch(inputs_of(self._input_names, self._ranges, clip))

    def logits(self, clips: Iterable[Clip]) -> NDArray[np.float32]:
        """`[clip, class]`. One clip a run: matrix products round differently with the number of rows."""
        rows = [self._session.run(None, self.feed(clip))[0] for clip in clips]
        return np.array(rows, np.float32).reshape(-1, len(WEAR_CLASSES))


class SoundRunner:
    def __init__(self, network: Network) -> None:
        self._settings = msgspec.json.decode(network.settings, type=SoundSettings)
        self._graph = SoundGraph(network.graph, self._settings.conditions)

    def infer(self, features: Sequence[Features]) -> list[Inference]:
        return [self._infer_one(window) for window in features]

    def _infer_one(self, window: Features) -> Inference:
        settings = self._settings
        if (clip := clip_of(window, settings.microphone)) is None:
            return Inference(flags=(SENSOR_FAULT,) if window.faults else ())
        logits = self._graph.logits([clip])
        if not np.isfinite(logits).all():  # features that a gateway sent are not checked before here
            return Inference()
        (probabilities,) = settings.wear_class.probabilities(logits)
        is_novel = settings.known.novelty(clip) > 1
        unfamiliar = is_novel or settings.conditions.are_unfamiliar(clip.conditions)
        return Inference(class_probabilities=probabilities, flags=(UNFAMILIAR,) if unfamiliar else ())
