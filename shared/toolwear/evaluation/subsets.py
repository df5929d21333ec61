"""Parts of a data set for the studies: some sensors, or some cutting conditions."""

from collections import defaultdict
from collections.abc import Collection, Sequence
from dataclasses import replace

import numpy as np

from toolwear.datasets.dataset import Dataset
from toolwear.life.following import FeatureRow
from toolwear.life.segments import channel_of


def keeping(dataset: Dataset, modalities: Collection[str], row: FeatureRow) -> FeatureRow:
    """The row as if the other sensors were not there."""
    names = {channel.name for channel in dataset.channels if channel.modality in modalities}

    def kept(values: dict[str, float]) -> dict[str, float]:
        return {name: value for name, value in values.items() if channel_of(name) in names}

    windows = (
        replace(
            window,
            values=kept(window.values),
            frames={name: part for name, part in window.frames.items() if {name, channel_of(name)} & names},
            faults={name: fault for name, fault in window.faults.items() if name in names},
        )
        for window in row.features
    )
    return replace(row, values=kept(row.values), features=tuple(windows))


def unlabelled(row: FeatureRow) -> FeatureRow:
    """The row with nothing to learn from. Its cutting time stays, since it wore the tool."""
    return FeatureRow.of(replace(row, wear_um=None, wear_class=None, chip=None, values={}), ())


def condition_subsets(rows: Sequence[FeatureRow]) -> dict[str, list[FeatureRow]]:
    """Each half of the speeds and of the feeds, their two opposite corners, and each coolant."""
    speed, feed = _halves(rows, "spindle_rpm", "speed", "rpm"), _halves(rows, "feed_mm_rev", "feed", "mm/rev")
    subsets = speed | feed
    if speed and feed:
        (slow, fast), (light, heavy) = speed.values(), map(set, feed.values())
        subsets["low speed, high feed"] = [row for row in slow if row in heavy]
        subsets["high speed, low feed"] = [row for row in fast if row in light]
    for row in rows:
        if coolant := row.conditions.coolant:
            subsets.setdefault(f"coolant: {coolant.casefold()}", []).append(row)
    return {name: some for name, some in subsets.items() if 0 < len(some) < len(rows)}


def speeds_of(rows: Sequence[FeatureRow]) -> dict[str, list[FeatureRow]]:
    speeds = defaultdict(list)
    for row in sorted(rows, key=lambda row: row.conditions.spindle_rpm or 0):
        rpm = row.conditions.spindle_rpm
        speeds["speed not stated" if rpm is None else f"{rpm:g} rpm"].append(row)
    return speeds


def _halves(rows: Sequence[FeatureRow], field: str, word: str, unit: str) -> dict[str, list[FeatureRow]]:
    values = {row: value for row in rows if (value := getattr(row.conditions, field)) is not None}
    distinct = np.unique(list(values.values()))
    if len(distinct) < 2:
        return {}
    border = distinct[len(distinct) // 2]
    return {
        f"{word} under {border:g} {unit}": [row for row, value in values.items() if value < border],
        f"{word} from {border:g} {unit}": [row for row, value in values.items() if value >= border],
    }
