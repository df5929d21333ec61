"""How far each value has risen since a tool's first cuts. The simple models and the load limit go by it."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from statistics import median

import numpy as np
from numpy.typing import NDArray

from toolwear.life.records import LabelledSegment

Table = NDArray[np.float64]


def table_of(lines: Sequence[dict[str, float]]) -> Table:
    """An absent value is NaN, but 0 in an indicator column such as `material=steel`."""
    names = sorted({name for line in lines for name in line})
    absent = [0.0 if "=" in name else np.nan for name in names]
    return np.array([list(map(line.get, names, absent)) for line in lines], np.float64).reshape(
        len(lines), len(names)
    )


def log_magnitudes(values: Sequence[dict[str, float]]) -> Table:
    """A column for each name."""
    return np.log(np.abs(table_of(values)) + 1e-12)


def tenth_of_a_life(segments: Sequence[LabelledSegment]) -> int:
    """In rows, for the median tool."""
    return max(round(median(Counter(labelled.tool for labelled in segments).values()) / 10), 1)


def rises_of(segments: Sequence[LabelledSegment], signals: Table, first: int, smoothing: int = 1) -> Table:
    """The signals, less their mean over the tool's `first` segments of that operation.

    Each is then averaged over the tool's last `smoothing` segments. No later segment is used.
    """
    operations, tools = defaultdict(list), defaultdict(list)
    for place, labelled in enumerate(segments):
        operations[labelled.tool, labelled.segment.program, labelled.segment.operation].append(place)
        tools[labelled.tool].append(place)
    rises = np.empty_like(signals)
    for places in operations.values():
        baselines = _trailing_means(signals[places[:first]], first)
        rises[places] = signals[places] - baselines[np.minimum(np.arange(len(places)), first - 1)]
    for places in tools.values():
        rises[places] = _trailing_means(rises[places], smoothing)
    return rises


def _trailing_means(table: Table, count: int) -> Table:
    """NaN where none of the last `count` rows has a value."""
    known = np.isfinite(table)
    totals = np.cumsum([np.where(known, table, 0), known], axis=1)
    totals[:, count:] -= totals[:, :-count].copy()
    means: Table = totals[0] / np.where(totals[1] > 0, totals[1], np.nan)
    return means
