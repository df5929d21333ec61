"""The simple models that the product has to beat. Each is fitted on training rows and predicts the others."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import msgspec
import numpy as np
from numpy.typing import NDArray
from scipy.optimize import least_squares
from sklearn.ensemble import ExtraTreesClassifier, ExtraTreesRegressor
from sklearn.impute import SimpleImputer
from sklearn.isotonic import IsotonicRegression
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, StandardScaler

from toolwear.evaluation.rises import Table, log_magnitudes, rises_of, table_of, tenth_of_a_life
from toolwear.life.following import FeatureRow, labelled_segments
from toolwear.life.records import Segment

_FIRST_SEGMENTS = 3
_TREES = 50
_RIDGE_ALPHA = 100.0


@dataclass(frozen=True, slots=True)
class Inputs:
    """One entry for each row, computed from that row and its tool's earlier ones. NaN where not known."""

    age_min: Table
    conditions: Table
    signals: Table  # log magnitudes
    changes: Table  # the same, less their mean over the tool's first segments of that operation
    rises: Table  # as `changes`, but over first segments of a tenth of a life, and smoothed over as long

    @classmethod
    def of(cls, rows: Sequence[FeatureRow]) -> "Inputs":
        segments = list(labelled_segments(rows))
        signals = log_magnitudes([labelled.segment.values for labelled in segments])
        ages_min: defaultdict[str, float] = defaultdict(float)
        age_min = np.zeros((len(segments), 1))
        for place, labelled in enumerate(segments):
            ages_min[labelled.tool] += labelled.segment.cutting_min
            age_min[place] = ages_min[labelled.tool]
        conditions, span = table_of([_conditions(one.segment) for one in segments]), tenth_of_a_life(segments)
        changes, rises = rises_of(segments, signals, _FIRST_SEGMENTS), rises_of(segments, signals, span, span)
        return cls(age_min, conditions, signals, changes, rises)

    def without_sensors(self) -> Table:
        return np.hstack([self.age_min, np.log1p(self.age_min), self.conditions])


def standardised(model: Any) -> Any:
    """Fills gaps and bounds outliers by the training rows alone."""
    bound = FunctionTransformer(lambda table: np.clip(table, -4, 4))
    return make_pipeline(
        SimpleImputer(strategy="median", keep_empty_features=True), StandardScaler(), bound, model
    )


def linear_regressor() -> Any:
    return standardised(Ridge(_RIDGE_ALPHA))


def linear_classifier() -> Any:
    return standardised(LogisticRegression(class_weight="balanced", max_iter=1000))


def fit_predict(
    model: Any, table: Table, labels: NDArray[Any], train: NDArray[Any], test: NDArray[Any]
) -> Any:
    """`train` and `test` are indices into the table. Classes go in as numbers, as XGBoost requires."""
    if labels.dtype.kind == "f":
        return model.fit(table[train], labels[train]).predict(table[test])
    classes, numbers = np.unique(labels[train], return_inverse=True)
    if len(classes) == 1:
        return classes.repeat(len(test))
    return classes[model.fit(table[train], numbers).predict(table[test])]


Baseline = Callable[[Inputs, NDArray[Any], NDArray[Any], NDArray[Any]], Any]


def _monotone(inputs: Inputs, wear_um: Table, train: NDArray[Any], test: NDArray[Any]) -> Any:
    return fit_predict(IsotonicRegression(out_of_bounds="clip"), inputs.age_min, wear_um, train, test)


def _rate_by_conditions(inputs: Inputs, wear_um: Table, train: NDArray[Any], test: NDArray[Any]) -> Any:
    """A straight line in time, whose slope is log-linear in the conditions as in Taylor's law."""
    age_min = inputs.age_min[:, 0]
    table = np.hstack([np.zeros_like(inputs.age_min), inputs.conditions])
    factors = standardised("passthrough").fit(table[train]).transform(table)
    scale_um, life_min = max(wear_um[train].std(), 1), max(age_min[train].mean(), 1e-6)

    def line(weights: Table, places: NDArray[Any]) -> Any:
        rates = np.exp(weights[1] + factors[places] @ weights[2:])
        return weights[0] + rates * age_min[places] / life_min

    def residuals(weights: Table) -> Any:
        return np.concatenate([line(weights, train) - wear_um[train] / scale_um, weights[2:]])

    return scale_um * line(least_squares(residuals, np.zeros(2 + factors.shape[1])).x, test)


def _on_rate_residuals(model: Callable[[], Any]) -> Baseline:
    """The model learns the residuals of that line, from the change in the signals."""

    def baseline(inputs: Inputs, wear_um: Table, train: NDArray[Any], test: NDArray[Any]) -> Any:
        line_um = _rate_by_conditions(inputs, wear_um, train, np.arange(len(wear_um)))
        table = np.column_stack([line_um, inputs.changes])
        return line_um[test] + fit_predict(model(), table, wear_um - line_um, train, test)

    return baseline


def fitted(model: Callable[[], Any], table: Callable[[Inputs], Table]) -> Baseline:
    return lambda inputs, labels, train, test: fit_predict(model(), table(inputs), labels, train, test)


def _with_changes(inputs: Inputs) -> Table:
    return np.hstack([inputs.without_sensors(), inputs.changes])


def _with_rises(inputs: Inputs) -> Table:
    return np.hstack([inputs.age_min, inputs.rises])


def _extra_trees() -> Any:
    return standardised(ExtraTreesRegressor(_TREES, min_samples_leaf=2, max_features=0.3, random_state=0))


def _class_trees() -> Any:
    return standardised(ExtraTreesClassifier(_TREES, min_samples_leaf=3, random_state=0))


WEAR_WITHOUT_SENSORS: dict[str, Baseline] = {
    "monotone_in_time": _monotone,
    "rate_by_conditions": _rate_by_conditions,
}
WEAR_WITH_SENSORS = {
    "ridge": fitted(linear_regressor, _with_changes),
    "extra_trees": fitted(_extra_trees, _with_changes),
    "ridge_on_smoothed_rise": fitted(linear_regressor, _with_rises),
    "trees_on_smoothed_rise": fitted(_extra_trees, _with_rises),
    "rate_and_ridge": _on_rate_residuals(linear_regressor),
    "rate_and_extra_trees": _on_rate_residuals(_extra_trees),
}
CLASS_WITHOUT_SENSORS = {"time_and_conditions": fitted(_class_trees, Inputs.without_sensors)}
CLASS_WITH_SENSORS = {"linear": fitted(linear_classifier, lambda inputs: inputs.signals)}


def _conditions(segment: Segment) -> dict[str, float]:
    stated = msgspec.to_builtins(segment.conditions)
    line = {f"{name}={value}": 1.0 for name, value in stated.items() if isinstance(value, str)}
    return line | {
        name: np.log(value) for name, value in stated.items() if not isinstance(value, str) and value > 0
    }
