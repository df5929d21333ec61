"""Serving MM-DL."""

from collections.abc import Sequence
from typing import Any

import msgspec
import numpy as np
from numpy.typing import NDArray

from toolwear.core.inference import Inference
from toolwear.core.vocabulary import CHIP_FORMS, UNFAMILIAR, WEAR_CLASSES
from toolwear.features.records import Features
from toolwear.models.mm_dl_inputs import InputRanges, Scaler
from toolwear.models.network import Network, open_session, softmax

# The network's outputs, side by side in one row.
WEAR = 0
CHIP = slice(1, 1 + len(CHIP_FORMS))
WEAR_CLASS = slice(CHIP.stop, CHIP.stop + len(WEAR_CLASSES))
OUTPUT_COUNT = WEAR_CLASS.stop

_WINDOWS_AT_ONCE = 32  # few enough to be scaled within the processor's cache


class WearHead(msgspec.Struct, frozen=True):
    mean_um: float
    sd_um: float

    def wear_um(self, outputs: NDArray[Any]) -> list[float]:
        return [max(self.mean_um + self.sd_um * output, 0.0) for output in outputs.tolist()]


class ClassHead(msgspec.Struct, frozen=True):
    seen: tuple[bool, ...]  # a class without examples gets probability 0
    temperature: float = 1.0

    def probabilities(self, logits: NDArray[Any]) -> list[tuple[float, ...]]:
        shares = softmax(np.where(self.seen, logits / self.temperature, -np.inf))
        return [tuple(row) for row in shares.tolist()]


class ChipByConditions(msgspec.Struct, frozen=True):
    """The chip head's linear term, for windows with known conditions.

    Chip form follows material, speed and feed so closely that this term, fitted apart, holds on new tools
    where a network that saw few of them does not. `share` is what it earned on held-out tools.
    """

    weights: list[list[float]]  # [chip form, condition input]
    offsets: list[float]
    share: float
    temperature: float

    def mixed(self, logits: NDArray[Any], conditions: NDArray[Any]) -> NDArray[Any]:
        expected = (conditions[:, np.newaxis] * self.weights).sum(axis=2) + self.offsets
        return np.asarray(((1 - self.share) * logits + self.share * expected) / self.temperature)


class MmDlSettings(msgspec.Struct, frozen=True):
    """A head that had no labels is None."""

    ranges: InputRanges
    wear: WearHead | None
    chip: ClassHead | None
    wear_class: ClassHead | None
    chip_by_conditions: ChipByConditions | None = None
    recipe: dict[str, Any] = {}  # the sizes, for the record

    def inferences(
        self, outputs: NDArray[Any], conditions: NDArray[Any], unfamiliar: Sequence[bool]
    ) -> list[Inference]:
        nothing = [None] * len(outputs)
        wears_um = self.wear.wear_um(outputs[:, WEAR]) if self.wear else nothing
        classes = self.wear_class.probabilities(outputs[:, WEAR_CLASS]) if self.wear_class else nothing
        logits = outputs[:, CHIP]
        if self.chip and self.chip_by_conditions:
            mixed = self.chip.temperature * self.chip_by_conditions.mixed(logits, conditions)
            logits = np.where(conditions.any(axis=1, keepdims=True), mixed, logits)
        chips = self.chip.probabilities(logits) if self.chip else nothing
        return [
            Inference(wears_um[row], classes[row], chips[row], (UNFAMILIAR,) if strange else ())
            for row, strange in enumerate(unfamiliar)
        ]


class MmDlRunner:
    def __init__(self, network: Network) -> None:
        self._settings = msgspec.json.decode(network.settings, type=MmDlSettings)
        self._scaler = Scaler(self._settings.ranges)
        self._session = open_session(network.graph)

    def infer(self, features: Sequence[Features]) -> list[Inference]:
        """A window with none of the trained channels gets an empty reading."""
        starts = range(0, len(features), _WINDOWS_AT_ONCE)
        return [one for start in starts for one in self._read(features[start : start + _WINDOWS_AT_ONCE])]

    def _read(self, windows: Sequence[Features]) -> list[Inference]:
        frames, context, unfamiliar = self._scaler.inputs(windows)
        present, conditions = np.split(context, [frames.shape[1]], axis=1)
        usable = np.asarray(present.any(axis=1))
        outputs = np.zeros((len(windows), OUTPUT_COUNT))
        # One window a run: matrix products round differently with the number of rows.
        for row in np.flatnonzero(usable):
            inputs = {"frames": frames[row : row + 1], "context": context[row : row + 1]}
            outputs[row] = self._session.run(None, inputs)[0][0]
        usable &= np.isfinite(outputs).all(axis=1)
        inferences = self._settings.inferences(outputs, conditions, unfamiliar.tolist())
        return [
            inference if known else Inference() for inference, known in zip(inferences, usable, strict=True)
        ]
