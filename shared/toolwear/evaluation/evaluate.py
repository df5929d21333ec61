"""Held-out figures for a data set, beside the baselines."""

from collections.abc import Collection, Mapping, Sequence
from functools import partial
from itertools import zip_longest
from typing import Any

import numpy as np
from numpy.typing import NDArray

from toolwear.core.errors import ToolwearError
from toolwear.core.vocabulary import CHIP_FORMS, WEAR_CLASSES
from toolwear.datasets.dataset import Dataset
from toolwear.evaluation import baselines
from toolwear.evaluation.backtest.cases import FoldCases
from toolwear.evaluation.backtest.forecasts import score_forecasts
from toolwear.evaluation.caveats import caveats_of, single_tool_classes
from toolwear.evaluation.cross_validation import RowLabels, cross_predict, held_out_masks, predictions_of
from toolwear.evaluation.held_out import KEYS, Fold, HoldOut, held_out
from toolwear.evaluation.leakage import leakage_control
from toolwear.evaluation.results import Classes, Evaluation, HeldOutRow, Life, Wear
from toolwear.evaluation.scores import score_classes, score_gain, score_wear
from toolwear.evaluation.studies import Studies
from toolwear.life.following import FeatureRow, follow, labelled_segments
from toolwear.training.fit import sound_channels_of
from toolwear.training.labels import class_limits_of
from toolwear.training.options import TrainOptions
from toolwear.training.rows import rows_of, tools_of
from toolwear.training.tracker import fit_tracker

_MOST_GROUPS_ONE_BY_ONE = 20
_FOLDS = 5


def evaluate(
    dataset: Dataset,
    options: TrainOptions,
    folds: int | None = None,
    studies: Collection[str] = (),
    hold_out: HoldOut = "tools",
) -> Evaluation:
    """Without `folds`, one group is left out at a time. Many groups, or sound, get five folds."""
    rows = rows_of(dataset, options.progress)
    groups = len(set(map(KEYS[hold_out], rows)))
    if folds is None and (groups > _MOST_GROUPS_ONE_BY_ONE or sound_channels_of(dataset)):
        folds = _FOLDS
    try:
        trained = list(held_out(dataset, options, folds, rows, hold_out))
    except ToolwearError as error:
        raise ToolwearError(" ".join([str(error), *single_tool_classes(rows)])) from error
    predictions = predictions_of(trained)
    lines = [predictions[row] for row in rows]

    labels = RowLabels(rows, class_limits_of(dataset, rows))
    inputs = baselines.Inputs.of(rows)
    comparison = _Comparison(inputs, held_out_masks(rows, (fold.held_out for fold in trained)))
    references = {row: pair for fold in trained for row, pair in _counter_and_network_um(fold).items()}
    held_out_rows = [
        HeldOutRow(
            row.tool,
            line.file,
            age_min,
            row.wear_um,
            line.wear_um,
            line.wear_low_um,
            line.wear_high_um,
            *references[row],
            line.flags,
        )
        for row, line, age_min in zip(rows, lines, inputs.age_min[:, 0].tolist(), strict=True)
    ]
    class_confidences = [_confidence(line.class_probabilities) for line in lines]
    chip_confidences = [_confidence(line.chip_probabilities) for line in lines]
    by_counter = [
        None if row.counter_um is None else labels.limits.classify(row.counter_um) for row in held_out_rows
    ]
    unit = "tool" if all(row.group == row.tool for row in rows) else "group"
    unit = "machine" if hold_out == "machines" else unit
    found = Evaluation(
        dataset=dataset.name,
        simulated=dataset.simulated,
        model=max((fold.bundle.card.model for fold in trained), key=len),
        protocol=f"leave one {unit} out"
        if len(trained) == groups
        else f"{len(trained)} folds of whole {unit}s",
        tools=len(tools_of(rows)),
        wear_limit_um=dataset.wear_limit_um,
        wear=comparison.wear(held_out_rows, dataset.wear_limit_um),
        rows_without_estimate=sum(
            row.measured_um is not None and row.wear_um is None for row in held_out_rows
        ),
        remaining_life=_remaining_life(dataset, trained),
        wear_class=comparison.classes(
            WEAR_CLASSES,
            labels.wear_class,
            [line.wear_class for line in lines],
            class_confidences,
            by_counter,
        ),
        chip=comparison.classes(CHIP_FORMS, labels.chip, [line.chip for line in lines], chip_confidences),
        leakage=leakage_control(dataset),
        studies=Studies(dataset, labels, inputs, options, trained).run(studies),
        notes=[],
        rows=held_out_rows,
    )
    found.notes.extend(caveats_of(found, rows, labels.limits))
    return found


def _remaining_life(dataset: Dataset, trained: Sequence[Fold]) -> Life | None:
    cases = [
        case
        for fold in trained
        if fold.bundle.tracker
        for case in FoldCases(dataset.name, fold).at(dataset.wear_limit_um)
    ]
    if not cases:
        return None
    scored = {case.history.tool for case in cases}
    left_out = [tool for tool in dataset.by_tool() if tool not in scored]
    return Life(len(cases), left_out, score_forecasts(cases, "schedule"), score_forecasts(cases, "counter"))


def _confidence(probabilities: Mapping[Any, float] | None) -> float | None:
    return max(probabilities.values()) if probabilities else None


def _counter_and_network_um(fold: Fold) -> dict[FeatureRow, tuple[float | None, float | None]]:
    segments = list(labelled_segments(fold.held_out, fold.bundle.infer))
    training, limit_um = list(labelled_segments(fold.training)), fold.bundle.card.wear_limit_um
    counter = fit_tracker(training, wear_limit_um=limit_um, use_signals=False)
    estimates = map(counter.estimate, follow(counter, segments)) if counter else ()
    counter_um = [estimate.wear_um if estimate else None for estimate in estimates]
    return {
        row: (by_counter, labelled.inference.wear_um if labelled.inference else None)
        for row, labelled, by_counter in zip_longest(fold.held_out, segments, counter_um)
    }


class _Comparison:
    """Scores the model's predictions, and the baselines' on the same folds."""

    def __init__(self, inputs: baselines.Inputs, test_masks: Sequence[NDArray[np.bool_]]) -> None:
        self._inputs, self._test_masks = inputs, test_masks

    def wear(self, rows: Sequence[HeldOutRow], limit_um: float | None) -> Wear | None:
        def column(name: str) -> NDArray[np.float64]:
            return np.array([getattr(row, name) for row in rows], float)

        measured_um, model_um, counter_um = column("measured_um"), column("wear_um"), column("counter_um")
        # All are scored on the rows for which the model gives micrometres.
        score = partial(score_wear, np.where(np.isfinite(model_um), measured_um, np.nan), limit_um=limit_um)
        model = score(model_um, interval_um=(column("wear_low_um"), column("wear_high_um")))
        if model is None:
            return None
        without, with_sensors = (
            {
                name: scored
                for name, predictions in self._run(kind, measured_um)
                if (scored := score(predictions))
            }
            for kind in (baselines.WEAR_WITHOUT_SENSORS, self._if_sensors(baselines.WEAR_WITH_SENSORS))
        )
        gain = score_gain([row.tool for row in rows], measured_um, counter_um, model_um)
        return Wear(model, score(column("network_um")), score(counter_um), without, with_sensors, gain)

    def classes(
        self,
        order: Sequence[str],
        labels: NDArray[Any],
        predictions: Sequence[str | None],
        confidences: Sequence[float | None],
        by_counter: Sequence[str | None] = (),
    ) -> Classes | None:
        score = partial(score_classes, order, labels.tolist())
        model = score(predictions, confidences)
        if model is None:
            return None
        without, with_sensors = (
            {name: scored for name, given in self._run(kind, labels) if (scored := score(given))}
            for kind in (baselines.CLASS_WITHOUT_SENSORS, self._if_sensors(baselines.CLASS_WITH_SENSORS))
        )
        if by_counter and (counted := score(by_counter)):
            without["counter"] = counted
        return Classes(model, without, with_sensors)

    def _run(
        self, kind: Mapping[str, baselines.Baseline], labels: NDArray[Any]
    ) -> list[tuple[str, list[Any]]]:
        return [
            (name, cross_predict(one, self._inputs, labels, self._test_masks)) for name, one in kind.items()
        ]

    def _if_sensors(self, kind: Mapping[str, baselines.Baseline]) -> Mapping[str, baselines.Baseline]:
        return kind if self._inputs.signals.size else {}
