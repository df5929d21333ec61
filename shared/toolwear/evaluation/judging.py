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

Answers = Mapping[FeatureRow, Prediction]


def predictions_of(
    folds: Iterable[Fold], alter: Callable[[FeatureRow], FeatureRow] = lambda row: row
) -> Answers:
    """What `predict` says of each held-out row, after `alter` has had it."""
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
        """Scores an answer for each row."""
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

    def line_of(self, name: str, answers: Answers) -> StudyLine:
        lines = [answers[row] for row in self.rows]
        heard = any(line.class_probabilities for line in lines)
        classes = [line.wear_class for line in lines] if heard else None
        return self.line(name, [line.wear_um for line in lines], [line.chip for line in lines], classes)


def cross_predict(
    baseline: Baseline, inputs: Inputs, labels: NDArray[Any], asides: Sequence[NDArray[np.bool_]]
) -> list[Any]:
    """An answer for each row, from the fold that set it aside; None where that fold had no labels."""
    labelled = np.isfinite(labels) if labels.dtype.kind == "f" else labels != ""
    answers = np.full(len(labels), None)
    for aside in asides:
        known, asked = np.flatnonzero(labelled & ~aside), np.flatnonzero(aside)
        if len(known) and len(asked):
            answers[asked] = baseline(inputs, labels, known, asked).tolist()
    return list(answers)


def asides_of(rows: Sequence[FeatureRow], parts: Iterable[Sequence[FeatureRow]]) -> list[NDArray[np.bool_]]:
    """For each part, which of the rows are in it."""
    return [np.array([row in members for row in rows]) for members in map(set, parts)]
