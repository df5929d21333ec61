"""The load limit that the schedule is compared with, set from the training tools.

It changes a tool when one value's smoothed rise since the tool's first cuts reaches a limit. The value and
the limit are those that cost least on the training tools. The risk of a late change comes from a normal
distribution of the rises that those tools reached, as a limit just under the lowest would have no margin.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.special import ndtr

from toolwear.evaluation.backtest.lives import TimedChange, ToolHistory, TrueLife
from toolwear.evaluation.rises import Table, log_magnitudes, rises_of, tenth_of_a_life
from toolwear.life.remaining import Minutes
from toolwear.scheduling.costs import OVERRUN_SHARE

_LIMITS = np.geomspace(0.01, 3, 120)  # of the log rise: from 1% to twenty-fold
_MOST_ROWS = 5  # of first cuts, and of smoothing
_DEFAULT_SPREAD = 0.25  # as a share of the rise, where one training tool cannot show it


@dataclass(frozen=True, eq=False)
class LoadLimit:
    """For one held-out tool. Each table is by [value, limit], and all but the first are of training tools."""

    changes_min: Minutes
    used: Table
    late_probability: Table
    overrun: Table

    def change(self, late_cost_lives: float, at_row_ends: bool) -> TimedChange:
        """Always at a row's end, when the value arrives. Deciding there alone, no overrun is charged."""
        lateness = self.late_probability + (0 if at_row_ends else self.overrun / OVERRUN_SHARE)
        costs = (1 + late_cost_lives * lateness) / np.maximum(self.used, 1e-3)
        return TimedChange(float(self.changes_min.flat[costs.argmin()]))


def load_limits(
    training: Sequence[ToolHistory], tools: Sequence[ToolHistory], limit_um: float | None
) -> list[LoadLimit | None]:
    """One for each tool. None where no training tool has both values and a known life."""
    known = [(history, life) for history in training if (life := history.true_life(limit_um))]
    if not known:
        return [None] * len(tools)
    rows = min(tenth_of_a_life([one for history in training for one in history.segments]), _MOST_ROWS)
    peaks = _peaks([*(history for history, _ in known), *tools], rows)
    reached = np.array([_reached(own, *pair) for own, pair in zip(peaks, known, strict=False)])
    usable = (reached > 0).any(axis=0)
    if not usable.any():
        return [None] * len(tools)
    reached, peaks = reached[:, usable], [own[:, usable] for own in peaks]
    centre, count = reached.mean(axis=0), len(known)
    spread = reached.std(axis=0, ddof=1) * np.sqrt(1 + 1 / count) if count > 1 else _DEFAULT_SPREAD * centre
    late_probability = ndtr((_LIMITS - centre[:, None]) / (spread[:, None] + 1e-9))
    shares = np.array(
        [
            _changes_min(own, history) / life.life_min
            for own, (history, life) in zip(peaks, known, strict=False)
        ]
    )
    overruns = np.maximum(shares - 1, 0) * np.array([life.has_overrun for _, life in known])[:, None, None]
    fitted = np.minimum(shares, 1).mean(axis=0), late_probability, overruns.mean(axis=0)
    return [
        LoadLimit(_changes_min(own, tool), *fitted) for own, tool in zip(peaks[count:], tools, strict=True)
    ]


def _peaks(histories: Sequence[ToolHistory], rows: int) -> list[Table]:
    """For each tool, the highest rise so far, by [row, value]."""
    signals = log_magnitudes([one.segment.values for history in histories for one in history.segments])
    parts = np.split(signals, np.cumsum([len(history.segments) for history in histories])[:-1])
    return [
        np.maximum.accumulate(np.fmax(rises_of(history.segments, own, rows, rows), 0))
        for history, own in zip(histories, parts, strict=True)
    ]


def _reached(peaks: Table, history: ToolHistory, life: TrueLife) -> Table:
    """The highest rise after which a change would have been in time."""
    return np.asarray(peaks[history.ages_min <= life.in_time_min].max(axis=0, initial=0))


def _changes_min(peaks: Table, history: ToolHistory) -> Minutes:
    return np.array([history.row_ends_min[np.searchsorted(column, _LIMITS)] for column in peaks.T])
