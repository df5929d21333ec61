"""Running a fold's models, and the baselines, on the rows that it held out."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from toolwear.core.vocabulary import CHIP_FORMS, WEAR_CLASSES, ClassLimits
from toolwear.evaluation.baselines import Baseline, Inputs
from toolwear.evaluation.held_out import Fold
from toolwear.evaluation.results import StudyLine
from toolwear.evaluation.scores import score_classes, score_wear
from toolwear.life.following import FeatureRow
from toolwear.models.prediction import Prediction, predict_rows
from toolwear.training.labels import with_class

Predictions = Mapping[FeatureRow, Prediction]


def predictions_of(
    folds: Iterable[Fold], alter: Callable[[FeatureRow], FeatureRow] = lambda row: row
) -> Predictions:
    """The prediction for each held-out row, after `alter` has been applied to the row."""
    return {
        row: line
        for fold in folds
        for row, line in zip(fold.held_out, predict_rows(fold.bundle, map(alter, fold.held_out)), strict=True)
    }


class RowLabels:
    """Each row's labels: NaN or "" where it has none. A class comes from the measured wear if need be."""

    def __init__(self, rows: Sequence[FeatureRow], limits: ClassLimits) -> None:
        self.rows, self.limits = rows, limits
        self.wear_um = np.array([row.wear_um for row in rows], float)
        self.wear_class = np.array([with_class(row, limits).wear_class or "" for row in rows])
        self.chip = np.array([row.chip or "" for row in rows])

    def line(
        self,
        name: str,
        wear_um: Sequence[float | None] | None = None,
        chips: Sequence[str | None] | None = None,
        classes: Sequence[str | None] | None = None,
    ) -> StudyLine:
        """Scores one prediction for each row."""
        wear = score_wear(self.wear_um, np.array(wear_um, float)) if wear_um else None
        chip = score_classes(CHIP_FORMS, self.chip.tolist(), chips) if chips else None
        wear_class = score_classes(WEAR_CLASSES, self.wear_class.tolist(), classes) if classes else None
        return StudyLine(
            name,
            max((score.rows for score in (wear, chip, wear_class) if score), default=0),
            rmse_um=wear.rmse_um if wear else None,
            r2=wear.r2 if wear else None,
            chip_accuracy=chip.accuracy if chip else None,
            class_accuracy=wear_class.accuracy if wear_class else None,
            class_f1=wear_class.macro_f1 if wear_class else None,
        )

    def line_of(self, name: str, predictions: Predictions) -> StudyLine:
        lines = [predictions[row] for row in self.rows]
        has_classes = any(line.class_probabilities for line in lines)
        classes = [line.wear_class for line in lines] if has_classes else None
        return self.line(name, [line.wear_um for line in lines], [line.chip for line in lines], classes)


def cross_predict(
    baseline: Baseline, inputs: Inputs, labels: NDArray[Any], test_masks: Sequence[NDArray[np.bool_]]
) -> list[Any]:
    """A prediction for each row, from the fold that held it out; None where that fold had no labels."""
    labelled = np.isfinite(labels) if labels.dtype.kind == "f" else labels != ""
    predictions = np.full(len(labels), None)
    for mask in test_masks:
        train, test = np.flatnonzero(labelled & ~mask), np.flatnonzero(mask)
        if len(train) and len(test):
            predictions[test] = baseline(inputs, labels, train, test).tolist()
    return list(predictions)


def held_out_masks(
    rows: Sequence[FeatureRow], parts: Iterable[Sequence[FeatureRow]]
) -> list[NDArray[np.bool_]]:
    """For each part, which of the rows are in it."""
    return [np.array([row in members for row in rows]) for members in map(set, parts)]
