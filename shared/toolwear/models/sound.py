"""Serving the sound networks."""

from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING

import msgspec
import numpy as np
from numpy.typing import NDArray

from toolwear.core.inference import Inference
from toolwear.core.vocabulary import SENSOR_FAULT, UNFAMILIAR, WEAR_CLASSES
from toolwear.features.records import Features
from toolwear.models.condition_ranges import ConditionRanges
from toolwear.models.mm_dl import ClassHead
from toolwear.models.network import Network, open_session
from toolwear.models.sound_inputs import Clip, MakeInputs, as_batch, clip_of, inputs_for
from toolwear.models.sound_novelty import KnownSounds

if TYPE_CHECKING:
    from onnxruntime import InferenceSession


class SoundSettings(msgspec.Struct, frozen=True):
    microphone: str
    wear_class: ClassHead
    known: KnownSounds
    conditions: ConditionRanges
    quantised: bool = False
    agreement: float | None = None  # of the 8-bit network with the float one, on held-out windows


class SoundRunner:
    def __init__(self, network: Network) -> None:
        self._settings = msgspec.json.decode(network.settings, type=SoundSettings)
        self._inputs = inputs_for(network.kind, self._settings.conditions)
        self._session = open_session(network.graph)

    def infer(self, features: Sequence[Features]) -> list[Inference]:
        return [self._read(window) for window in features]

    def _read(self, window: Features) -> Inference:
        settings = self._settings
        if (clip := clip_of(window, settings.microphone)) is None:
            return Inference(flags=(SENSOR_FAULT,) if window.faults else ())
        logits = logits_of(self._session, self._inputs, [clip])
        if not np.isfinite(logits).all():  # features that a gateway sent are not checked before here
            return Inference()
        (probabilities,) = settings.wear_class.probabilities(logits)
        unfamiliar = settings.known.strangeness(clip) > 1 or settings.conditions.are_unfamiliar(
            clip.conditions
        )
        return Inference(class_probabilities=probabilities, flags=(UNFAMILIAR,) if unfamiliar else ())


def logits_of(session: "InferenceSession", inputs: MakeInputs, clips: Iterable[Clip]) -> NDArray[np.float32]:
    """`[clip, class]`. One clip a run: matrix products round differently with the number of rows."""
    rows = [session.run(None, as_batch(inputs(clip)))[0] for clip in clips]
    return np.array(rows, np.float32).reshape(-1, len(WEAR_CLASSES))
