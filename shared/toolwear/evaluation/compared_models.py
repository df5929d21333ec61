"""The models that the MM-DL paper compares, as it has them: on signals alone, and without linear paths."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

import msgspec
import numpy as np
from sklearn.ensemble import RandomForestClassifier, RandomForestRegressor

from toolwear.core.errors import ToolwearError
from toolwear.datasets.dataset import Dataset
from toolwear.evaluation.baselines import Inputs, fitted, standardised
from toolwear.evaluation.cross_validation import RowLabels, cross_predict, held_out_masks, predictions_of
from toolwear.evaluation.held_out import held_out
from toolwear.evaluation.results import StudyLine
from toolwear.evaluation.subsets import keeping
from toolwear.life.following import FeatureRow
from toolwear.training.options import TrainOptions
from toolwear.training.splits import group_folds

FOLDS = 3
_ARCHITECTURES = {
    "CNN": {"lstm_units": 0, "attention_layers": 0},
    "CNN-LSTM": {"attention_layers": 0},
    "Transformer": {"convolutions": 0, "lstm_units": 0},
    "MM-DL": {},
}
MODELS = "Random forest", "XGBoost", *_ARCHITECTURES

Answers = Sequence[Sequence[Any]]  # each row's wear, chip form and wear class, or None


class ComparedModels:
    """Each is trained once for a set of modalities, however many studies score it."""

    def __init__(self, dataset: Dataset, labels: RowLabels, inputs: Inputs, options: TrainOptions) -> None:
        self._dataset, self._labels, self._inputs, self._options = dataset, labels, inputs, options
        self._found: dict[tuple[str, tuple[str, ...]], Answers] = {}

    def line(
        self, name: str, model: str, modalities: tuple[str, ...] = (), rows: Sequence[FeatureRow] = ()
    ) -> StudyLine:
        """Scores all rows with all sensors, unless some are given. Only a network takes `modalities`."""
        if (model, modalities) not in self._found:
            seen = self._labels.rows
            if modalities:
                seen = [keeping(self._dataset, modalities, row) for row in seen]
            answers = self._network(model, seen) if model in _ARCHITECTURES else self._trees(model)
            self._found[model, modalities] = answers
        return self._scored(name, self._found[model, modalities], rows or self._labels.rows)

    def random_split_line(self, name: str, model: str) -> StudyLine:
        """With each tool on both sides of the split."""
        rows = self._labels.rows
        mixed = [replace(row, group=str(place)) for place, row in enumerate(rows)]
        return self._scored(name, self._network(model, mixed), rows)

    def _scored(self, name: str, answers: Answers, rows: Sequence[FeatureRow]) -> StudyLine:
        of_row = dict(zip(self._labels.rows, answers, strict=True))
        return RowLabels(rows, self._labels.limits).line(
            name, *zip(*map(of_row.__getitem__, rows), strict=True)
        )

    def _trees(self, model: str) -> Answers:
        from xgboost import XGBClassifier, XGBRegressor

        regressor, classifier = (
            (XGBRegressor, XGBClassifier)
            if model == "XGBoost"
            else (RandomForestRegressor, RandomForestClassifier)
        )
        labels, seed = self._labels, self._options.seed
        test_masks = held_out_masks(labels.rows, (test for _, test in group_folds(labels.rows, FOLDS, seed)))

        def predictions(kind: Callable[..., Any], truth: Any) -> list[Any]:
            baseline = fitted(lambda: standardised(kind(random_state=seed)), lambda inputs: inputs.signals)
            return cross_predict(baseline, self._inputs, truth, test_masks)

        measured = np.isfinite(labels.wear_um).any()
        classes = [None] * len(labels.rows) if measured else predictions(classifier, labels.wear_class)
        wear_um, chips = predictions(regressor, labels.wear_um), predictions(classifier, labels.chip)
        return list(zip(wear_um, chips, classes, strict=True))

    def _network(self, model: str, rows: Sequence[FeatureRow]) -> Answers:
        sizes = _ARCHITECTURES[model]
        recipe = msgspec.structs.replace(self._options.sensor_recipe, conditions=False, paths=False, **sizes)
        options = replace(self._options, model="mm-dl", sensor_recipe=recipe, progress=False)
        try:
            predictions = predictions_of(held_out(self._dataset, options, FOLDS, rows))
        except ToolwearError:  # a fold was left without these sensors
            return [(None, None, None)] * len(rows)
        lines = (predictions[row] for row in rows)
        return [(one.wear_um, one.chip, one.wear_class if one.class_probabilities else None) for one in lines]
