"""Holding rows out: whole groups, or at random as the sound paper does."""

from collections import defaultdict
from collections.abc import Callable, Sequence

import numpy as np

from toolwear.core.errors import ToolwearError
from toolwear.datasets.dataset import DatasetRow
from toolwear.life.following import FeatureRow

Parts = tuple[list[FeatureRow], list[FeatureRow]]  # to train on, and held out


def group_of(row: FeatureRow) -> str:
    return row.group


def machine_of(row: FeatureRow) -> str:
    if not row.machine:
        raise ToolwearError(
            f"Holding out machines needs `machine` on every row, and line {row.line} has none."
        )
    return row.machine


def group_folds(
    rows: Sequence[FeatureRow],
    count: int | None = None,
    seed: int = 0,
    group_of: Callable[[FeatureRow], str] = group_of,
) -> list[Parts]:
    """Each group is held out once: alone, or in one of `count` folds. Rows keep their order."""
    groups = list(dict.fromkeys(map(group_of, rows)))
    if count is None or count >= len(groups):
        count = len(groups)
    else:
        np.random.default_rng(seed).shuffle(groups)
        # Similar groups go to different folds, so that no fold takes a whole material out of training.
        first_rows = {group_of(row): row for row in reversed(rows)}
        groups.sort(key=lambda group: _stratum(first_rows[group]))
    fold_of = {group: place % count for place, group in enumerate(groups)}
    return [_part(rows, [fold_of[group_of(row)] == fold for row in rows]) for fold in range(count)]


def validation_folds(rows: Sequence[FeatureRow], count: int, seed: int) -> list[Parts]:
    """Whole groups where there are several. A lone group gives alternate rows, and a lone row nothing."""
    folds = group_folds(rows, count, seed)
    if len(folds) > 1:
        return folds
    if len(rows) == 1:
        return [(list(rows), [])]
    count = min(count, len(rows))
    return [_part(rows, [place % count == fold for place in range(len(rows))]) for fold in range(count)]


def class_split(rows: Sequence[FeatureRow], seed: int) -> Parts:
    """About a fifth is held out, but never the only examples of a wear class."""
    classes = {row.wear_class for row in rows}
    for training, validation in validation_folds(rows, 5, seed):
        if {row.wear_class for row in training} == classes:
            return training, validation
    return paper_split(rows, seed, shares=(0.2, 0.0))[:2]


def paper_split(
    rows: Sequence[FeatureRow], seed: int, shares: tuple[float, float] = (0.1, 0.1)
) -> tuple[list[FeatureRow], list[FeatureRow], list[FeatureRow]]:
    """Training, validation and test rows, random within each class. A tool can be in all three."""
    by_class = defaultdict(list)
    for place in np.random.default_rng(seed).permutation(len(rows)):
        by_class[rows[place].wear_class].append(rows[place])
    training, validation, test = [], [], []
    for clips in by_class.values():
        counts = [max(round(share * len(clips)), 1) if share and len(clips) > 2 else 0 for share in shares]
        validation += clips[: counts[0]]
        test += clips[counts[0] : sum(counts)]
        training += clips[sum(counts) :]
    return training, validation, test


def _stratum(row: DatasetRow) -> tuple[str, str, float, float]:
    conditions = row.conditions
    return conditions.material or "", row.chip or "", conditions.spindle_rpm or 0, conditions.feed_mm_rev or 0


def _part(rows: Sequence[FeatureRow], held_out: Sequence[bool]) -> Parts:
    parts: Parts = ([], [])
    for row, is_held_out in zip(rows, held_out, strict=True):
        parts[is_held_out].append(row)
    return parts
