"""The measures of accuracy."""

from collections import Counter
from collections.abc import Sequence
from typing import Any

import msgspec
import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy.stats import bootstrap
from sklearn import metrics

NEAR_LIMIT = 0.75, 1.25  # of the wear limit: where a change is decided
_RESAMPLES = 2000
_CONFIDENCE_BINS = 10


class WearScore(msgspec.Struct, frozen=True):
    """Pooled over the rows that have both a measurement and an estimate."""

    rows: int
    rmse_um: float
    mae_um: float
    bias_um: float
    r2: float | None
    near_limit_rmse_um: float | None
    coverage: float | None = None  # of the 90% intervals
    mean_width_um: float | None = None


class ToolGain(msgspec.Struct, frozen=True):
    tool: str
    rows: int
    counter_rmse_um: float
    model_rmse_um: float
    gain_um: float


class Gain(msgspec.Struct, frozen=True):
    """How much lower the RMSE is with the sensors, and its 95% interval from resampling whole tools."""

    gain_um: float
    low_um: float
    high_um: float
    tools: list[ToolGain]


class OneClass(msgspec.Struct, frozen=True):
    rows: int
    precision: float
    recall: float
    f1: float


class ClassScore(msgspec.Struct, frozen=True):
    rows: int
    accuracy: float  # a row without a prediction counts as wrong
    balanced_accuracy: float
    macro_f1: float
    classes: dict[str, OneClass]
    confusion: list[list[int]]  # a row for each true class, in the order of `classes`
    calibration_error: float | None  # the mean gap between stated confidence and accuracy


def rmse(errors: NDArray[Any]) -> float:
    return float(np.sqrt(np.mean(errors**2)))


def score_wear(
    measured_um: ArrayLike,
    estimated_um: ArrayLike,
    limit_um: float | None = None,
    interval_um: tuple[ArrayLike, ArrayLike] | None = None,
) -> WearScore | None:
    """Unknown values are None or NaN. None where no row can be scored."""
    measured, estimated = np.array(measured_um, float), np.array(estimated_um, float)
    known = np.isfinite(measured) & np.isfinite(estimated)
    if not known.any():
        return None
    measured, errors = measured[known], (estimated - measured)[known]
    near = (
        errors[(measured >= NEAR_LIMIT[0] * limit_um) & (measured <= NEAR_LIMIT[1] * limit_um)]
        if limit_um
        else errors[:0]
    )
    coverage = width_um = None
    if interval_um is not None:
        low, high = (np.array(bound, float)[known] for bound in interval_um)
        coverage, width_um = (
            float(np.mean((low <= measured) & (measured <= high))),
            float(np.mean(high - low)),
        )
    return WearScore(
        rows=len(errors),
        rmse_um=rmse(errors),
        mae_um=float(np.abs(errors).mean()),
        bias_um=float(errors.mean()),
        r2=float(1 - np.mean(errors**2) / measured.var()) if measured.var() else None,
        near_limit_rmse_um=rmse(near) if len(near) else None,
        coverage=coverage,
        mean_width_um=width_um,
    )


def score_gain(
    tools: Sequence[str], measured_um: ArrayLike, counter_um: ArrayLike, model_um: ArrayLike
) -> Gain | None:
    errors = np.array([counter_um, model_um], float) - np.array(measured_um, float)
    known = np.isfinite(errors).all(axis=0)
    if not known.any():
        return None
    errors, owners = errors[:, known], np.array(tools)[known]
    each = {tool: errors[:, owners == tool] for tool in dict.fromkeys(owners.tolist())}
    squares = np.array([(part**2).sum(axis=1) for part in each.values()])
    counts = np.array([part.shape[1] for part in each.values()])
    overall_um = low_um = high_um = rmse(errors[0]) - rmse(errors[1])
    if len(each) > 1:
        low_um, high_um = bootstrap(
            (*squares.T, counts),
            _pooled_gain_um,
            paired=True,
            method="percentile",
            n_resamples=_RESAMPLES,
            rng=0,
        ).confidence_interval
    by_tool = [
        ToolGain(tool, len(counted), rmse(counted), rmse(modelled), rmse(counted) - rmse(modelled))
        for tool, (counted, modelled) in each.items()
    ]
    return Gain(overall_um, float(low_um), float(high_um), by_tool)


def _pooled_gain_um(counter: NDArray[Any], model: NDArray[Any], rows: NDArray[Any], axis: int) -> Any:
    """From each tool's sums of squared errors, and its number of rows."""
    return np.sqrt(counter.sum(axis) / rows.sum(axis)) - np.sqrt(model.sum(axis) / rows.sum(axis))


def score_classes(
    order: Sequence[str],
    labels: Sequence[str | None],
    predictions: Sequence[str | None],
    confidences: Sequence[float | None] | None = None,
) -> ClassScore | None:
    """None where no labelled row has a prediction."""
    places = [place for place, label in enumerate(labels) if label]
    true, given = [labels[place] for place in places], [predictions[place] or "" for place in places]
    if not any(given):
        return None
    names = [name for name in order if name in {*true, *given}]
    precision, recall, f1, rows = metrics.precision_recall_fscore_support(
        true, given, labels=names, zero_division=0
    )
    correct = np.array(true) == np.array(given)
    counts = Counter(zip(true, given, strict=True))
    stated = np.array([confidences[place] for place in places] if confidences else [], float)
    return ClassScore(
        rows=len(true),
        accuracy=float(correct.mean()),
        balanced_accuracy=float(recall[rows > 0].mean()),
        macro_f1=float(f1[rows > 0].mean()),
        classes={
            name: OneClass(int(rows[at]), float(precision[at]), float(recall[at]), float(f1[at]))
            for at, name in enumerate(names)
        },
        confusion=[[counts[label, prediction] for prediction in names] for label in names],
        calibration_error=_calibration_error(stated, correct) if np.isfinite(stated).any() else None,
    )


def _calibration_error(confidences: NDArray[Any], correct: NDArray[Any]) -> float:
    known = np.isfinite(confidences)
    bins = np.minimum(confidences[known] * _CONFIDENCE_BINS, _CONFIDENCE_BINS - 1).astype(int)
    return float(np.abs(np.bincount(bins, (confidences - correct)[known])).sum() / known.sum())
