"""Whether the wear intervals hold with few training lives, and on tools unlike those of training."""

from collections.abc import Callable, Iterator, Sequence
from itertools import permutations

import numpy as np

from benchmarks.tables import print_table
from toolwear.datasets.dataset import Dataset
from toolwear.evaluation.scores import score_wear
from toolwear.life.following import FeatureRow
from toolwear.models.prediction import predict_rows
from toolwear.training.fit import train_on
from toolwear.training.options import TrainOptions
from toolwear.training.rows import rows_of, tools_of

Split = tuple[Dataset, list[FeatureRow], list[FeatureRow]]  # with the rows to train on and to test

_FEW_LIVES = (2, 3, 4)
_DRAWS = 5
_KINDS: dict[str, Callable[[FeatureRow], object]] = {
    "machine": lambda row: row.machine,
    "material": lambda row: row.conditions.material,
    "diameter": lambda row: row.conditions.diameter_mm,
}


def print_coverage(datasets: Sequence[Dataset], options: TrainOptions) -> None:
    print_table(
        [
            "Trained on",
            "Tested on",
            "Measured rows",
            "Given micrometres",
            "Coverage",
            "RMSE, um",
            "Width, um",
        ],
        ([*names, *_figures(splits, options)] for names, splits in _trials(datasets)),
    )


def _trials(datasets: Sequence[Dataset]) -> Iterator[tuple[tuple[str, str], list[Split]]]:
    for dataset in datasets:
        rows = rows_of(dataset, progress=False)
        tools, random = tools_of(rows), np.random.default_rng(0)
        for count in (count for count in _FEW_LIVES if count < len(tools)):
            draws = {frozenset(random.choice(tools, count, replace=False).tolist()) for _ in range(_DRAWS)}
            splits = [_split(dataset, rows, [row.tool in drawn for row in rows]) for drawn in draws]
            yield (f"{dataset.name}: {count} lives, drawn {len(draws)} times", "its other tools"), splits
        for kind, of in _KINDS.items():
            by_tool = {row.tool: of(row) for row in reversed(rows)}
            if len(values := set(by_tool.values())) > 1:
                splits = [_split(dataset, rows, [by_tool[row.tool] != one for row in rows]) for one in values]
                yield (dataset.name, f"each {kind}, held out"), splits
    # Different rigs have no sensors in common.
    bare = [
        one.without_channels([spec.name for spec in one.channels]) for one in datasets if not one.simulated
    ]
    for source, target in permutations(bare, 2):
        split = source, rows_of(source, progress=False), rows_of(target, progress=False)
        yield (f"{source.name}, without sensors", target.name), [split]


def _split(dataset: Dataset, rows: Sequence[FeatureRow], trains: Sequence[bool]) -> Split:
    training, test = ([row for row, own in zip(rows, trains, strict=True) if own == side] for side in (1, 0))
    return dataset, training, test


def _figures(splits: Sequence[Split], options: TrainOptions) -> list[object]:
    lines = [
        (row.wear_um, line.wear_um, line.wear_low_um, line.wear_high_um)
        for dataset, training, test in splits
        for row, line in zip(test, predict_rows(train_on(dataset, training, options), test), strict=True)
        if row.wear_um is not None
    ]
    measured_um, wear_um, low_um, high_um = np.array(lines, float).T
    if (score := score_wear(measured_um, wear_um, interval_um=(low_um, high_um))) is None:
        return [len(lines), "0%", "", "", ""]
    given = f"{score.rows / len(lines):.0%}"
    return [len(lines), given, f"{score.coverage:.0%}", score.rmse_um, score.mean_width_um]
