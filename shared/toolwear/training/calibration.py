"""Temperature scaling, so that class probabilities match how often the class is correct."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from toolwear.models.network import softmax

_TEMPERATURES = np.geomspace(0.25, 32, 85)


def fit_temperature(logits: NDArray[Any], labels: NDArray[Any]) -> float:
    """What to divide logits by, from held-out `[windows, classes]` logits and their true classes."""
    count = len(labels)
    if not count:
        return 1.0
    # One pseudo-error, to the runner-up class, keeps an error-free set from giving a probability of 1.
    smoothing = 1 / (count + 2)
    windows = np.arange(count)
    others = logits.astype(np.float64)
    others[windows, labels] = -np.inf
    runners_up = others.argmax(axis=1)

    def log_loss(temperature: float) -> float:
        logs = np.log(softmax(logits / temperature) + 1e-12)
        return -float(
            ((1 - smoothing) * logs[windows, labels] + smoothing * logs[windows, runners_up]).mean()
        )

    return float(min(_TEMPERATURES, key=log_loss))
