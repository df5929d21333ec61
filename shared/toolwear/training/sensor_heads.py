"""Calibrating a sensor network's class heads on its outputs for held-out windows."""

import numpy as np
from numpy.typing import NDArray

from toolwear.models.heads import ClassHead
from toolwear.training.calibration import fit_temperature
from toolwear.training.sensor_examples import NO_CLASS

Floats = NDArray[np.float32]


def class_head(logits: Floats, labels: NDArray[np.int64], sharpen: bool = True) -> ClassHead | None:
    """`logits` is NaN for a window that was never held out. None where no window has a label."""
    seen = tuple(bool((labels == place).any()) for place in range(logits.shape[1]))
    if not any(seen):
        return None
    usable = _usable(logits, labels)
    temperature = fit_temperature(np.where(seen, logits[usable], -1e4), labels[usable])
    return ClassHead(seen, temperature if sharpen else max(temperature, 1.0))


def accuracy(logits: Floats, labels: NDArray[np.int64]) -> float | None:
    usable = _usable(logits, labels)
    return float(np.mean(logits[usable].argmax(axis=1) == labels[usable])) if usable.any() else None


def _usable(logits: Floats, labels: NDArray[np.int64]) -> NDArray[np.bool_]:
    return np.asarray((labels != NO_CLASS) & np.isfinite(logits[:, 0]))
