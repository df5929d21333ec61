"""From a network's raw outputs to wear in micrometres and calibrated class probabilities."""

from typing import Any

import msgspec
import numpy as np
from numpy.typing import NDArray

from toolwear.models.network import softmax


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
    """The chip head's linear term in a model of 0.1.0, for windows with known conditions.

    Later models have their linear paths in the graph.
    """

    weights: list[list[float]]  # [chip form, condition input]
    offsets: list[float]
    share: float
    temperature: float

    def mixed(self, logits: NDArray[Any], conditions: NDArray[Any]) -> NDArray[Any]:
        expected = (conditions[:, np.newaxis] * self.weights).sum(axis=2) + self.offsets
        return np.asarray(((1 - self.share) * logits + self.share * expected) / self.temperature)
