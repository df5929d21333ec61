"""Calibrating a sensor network's class heads on its outputs for held-out windows."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from toolwear.models.heads import ChipByConditions, ClassHead
from toolwear.training.calibration import fit_temperature
from toolwear.training.sensor_examples import NO_CLASS

_PENALTY = 0.005  # on the conditions' weights, for each window
_SHARES = 0, 0.25, 0.5, 0.7, 0.8, 0.9, 0.95

Floats = NDArray[np.float32]
Places = NDArray[np.intp]


def class_head(logits: Floats, labels: NDArray[np.int64]) -> ClassHead | None:
    """`logits` is NaN for a window that was never held out. None where no window has a label."""
    seen = tuple(bool((labels == place).any()) for place in range(logits.shape[1]))
    if not any(seen):
        return None
    usable = _usable(logits, labels)
    return ClassHead(seen, fit_temperature(np.where(seen, logits[usable], -1e4), labels[usable]))


def accuracy(logits: Floats, labels: NDArray[np.int64]) -> float | None:
    usable = _usable(logits, labels)
    return float(np.mean(logits[usable].argmax(axis=1) == labels[usable])) if usable.any() else None


def chip_by_conditions(
    logits: Floats,
    labels: NDArray[np.int64],
    conditions: Floats,
    terms: Floats,
    folds: Sequence[tuple[Places, Places]],
) -> tuple[ChipByConditions | None, Floats]:
    """Also returns the held-out logits with the conditions' share in them.

    The regression sees only `terms`: with a weight for every setting it overfits the training tools.
    """
    labels = np.where(conditions.any(axis=1), labels, NO_CLASS)
    usable = _usable(logits, labels)
    if len(set(labels[usable])) < 2:
        return None, logits
    expected = np.zeros_like(logits)
    for training, validation in folds:
        weights, offsets = _regression(conditions[training], terms, labels[training], logits.shape[1])
        expected[validation] = conditions[validation] @ weights.T + offsets

    def mixed(share: float) -> Floats:
        return np.asarray((1 - share) * logits + share * expected)

    def head_at(share: float) -> ClassHead:
        return class_head(mixed(share), labels) or ClassHead(())

    def log_loss(share: float) -> float:
        probabilities = np.array(head_at(share).probabilities(mixed(share)[usable]))
        return -float(np.log(probabilities[np.arange(usable.sum()), labels[usable]] + 1e-3).mean())

    share = min(_SHARES, key=log_loss)
    weights, offsets = _regression(conditions, terms, labels, logits.shape[1])
    term = ChipByConditions(weights.tolist(), offsets.tolist(), share, head_at(share).temperature)
    return term, mixed(share)


def _usable(logits: Floats, labels: NDArray[np.int64]) -> NDArray[np.bool_]:
    return np.asarray((labels != NO_CLASS) & np.isfinite(logits[:, 0]))


def _regression(
    conditions: Floats, terms: Floats, labels: NDArray[np.int64], classes: int
) -> tuple[Floats, Floats]:
    """One pseudo-observation of each class, with unknown conditions, keeps every class in the model."""
    from sklearn.linear_model import LogisticRegression

    known = labels != NO_CLASS
    table = np.vstack([conditions[known], np.zeros((classes, conditions.shape[1]))])
    model = LogisticRegression(C=1 / (_PENALTY * len(table)), max_iter=500)
    model.fit(table @ terms.T, [*labels[known], *range(classes)])
    return model.coef_ @ terms, model.intercept_
