"""The counter that the schedule is compared with, set from the training tools for a tool's conditions.

Its life is the best of several fits: one mean for all tools, Taylor's law, or the mean of the tools that cut
under the very same conditions. Its margin comes from that fit's errors on left-out training tools, by the
costs with which it is scored.
"""

import itertools
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from statistics import NormalDist

import numpy as np
from numpy.typing import NDArray

from toolwear.evaluation.backtest.lives import TimedChange, ToolHistory
from toolwear.evaluation.backtest.schedule import cheapest_min
from toolwear.life.records import LIFE_LEVELS
from toolwear.life.remaining import RemainingLife
from toolwear.life.tracker.terms import categories_of, log_numbers
from toolwear.scheduling.costs import ChangeCosts

Array = NDArray[np.float64]

_PENALTIES = (1e9, 10.0, 3.0, 1.0, 0.1)
_DEFAULT_SPREAD = 0.25  # of the log life, where one training tool cannot show it
_LONGEST_EXTENSION = 2.0
_SCORES = np.array([NormalDist().inv_cdf(level) for level in LIFE_LEVELS])


@dataclass(frozen=True, eq=False)
class CounterReplay:
    history: ToolHistory
    new: RemainingLife  # set once, before the first cut
    like_training_min: Array  # its lives if it strayed from the fit as each training tool did
    has_overrun: bool  # the training tools could cut on past their ends

    def forecasts(self, rows: int) -> list[RemainingLife]:
        """Before the first row and after each of so many rows."""
        ages_min = np.append(0.0, self.history.ages_min[:rows])
        return [RemainingLife(np.maximum(self.new.quantiles_min - age_min, 0)) for age_min in ages_min]

    def change(self, late_cost_lives: float, at_row_ends: bool) -> TimedChange:
        """Where no overrun is charged, the counter is set for that. At row ends it acts once it is up."""
        if self.has_overrun and not at_row_ends:
            return TimedChange(cheapest_min(self.new, ChangeCosts(self.new, late_cost_lives)))
        times_min = self.new.turning_points_min()
        used = np.minimum(times_min[:, None] / self.like_training_min, 1).mean(axis=1)
        # One early break widens the fitted spread, which would make a long setting look safe.
        late = np.maximum(
            self.new.late_probability(times_min), (times_min[:, None] > self.like_training_min).mean(axis=1)
        )
        due_min = times_min[(used / (1 + late_cost_lives * late)).argmax()]
        if at_row_ends:
            due_min = self.history.row_ends_min[np.searchsorted(self.history.ages_min, due_min)]
        return TimedChange(float(due_min))


def counters(
    training: Sequence[ToolHistory], tools: Sequence[ToolHistory], limit_um: float | None
) -> list[CounterReplay]:
    """One for each tool, or none at all where no training tool comes near the end of its life."""
    known = [(history, life) for history in training if (life := _life_min(history, limit_um))]
    if not known:
        return []
    table = _conditions([*(history for history, _ in known), *tools])
    log_lives = np.log([life for _, life in known])
    if len(known) == 1:
        spread, errors, centres = _DEFAULT_SPREAD, np.zeros(1), log_lives.repeat(len(tools))
    else:
        fits = [_fit(table, log_lives, *choice) for choice in itertools.product(_PENALTIES, (False, True))]
        errors, centres = min(fits, key=lambda fit: float(fit[0] @ fit[0]))
        spread = float(np.sqrt(np.mean(errors**2)))
    has_overrun = any(one.wear_um is not None for history, _ in known for one in history.segments)
    return [
        CounterReplay(
            tool, RemainingLife(np.exp(centre + spread * _SCORES)), np.exp(centre + errors), has_overrun
        )
        for tool, centre in zip(tools, centres, strict=True)
    ]


def _life_min(history: ToolHistory, limit_um: float | None) -> float | None:
    """A tool that was stopped short of the limit is extrapolated at its mean rate of wear."""
    if life := history.true_life(limit_um):
        return life.life_min
    measured = [
        (age, s.wear_um) for age, s in zip(history.ages_min, history.segments, strict=True) if s.wear_um
    ]
    if measured and limit_um and limit_um <= _LONGEST_EXTENSION * measured[-1][1]:
        return float(measured[-1][0] * limit_um / measured[-1][1])
    return None


def _conditions(histories: Sequence[ToolHistory]) -> Array:
    """Each tool's conditions, averaged over its cutting time. A number that a tool lacks is NaN."""
    lines = []
    for history in histories:
        sums: defaultdict[str, list[tuple[float, float]]] = defaultdict(list)
        total_min = sum(labelled.segment.cutting_min + 1e-9 for labelled in history.segments)
        shares: defaultdict[str, float] = defaultdict(float)
        for segment in (labelled.segment for labelled in history.segments):
            for name, value in log_numbers(segment.conditions).items():
                sums[name].append((value, segment.cutting_min + 1e-9))
            for kind, word in categories_of(segment).items():
                shares[f"{kind}={word}"] += (segment.cutting_min + 1e-9) / total_min
        means = {
            name: sum(v * w for v, w in pairs) / sum(w for _, w in pairs) for name, pairs in sums.items()
        }
        lines.append(means | shares)
    names = sorted({name for line in lines for name in line})
    rows = [[line.get(name, 0.0 if "=" in name else np.nan) for name in names] for line in lines]
    return np.array(rows).reshape(len(lines), len(names)).round(6)


def _fit(table: Array, log_lives: Array, penalty: float, use_same_conditions: bool) -> tuple[Array, Array]:
    """Ridge regression on the training tools: its leave-one-out errors, and its predictions for the rest."""
    count = log_lives.size
    seen = table[:count]
    centred = np.nan_to_num(table - np.nansum(seen, axis=0) / np.maximum(np.isfinite(seen).sum(axis=0), 1))
    scale = centred[:count].std(axis=0)
    scaled = centred / np.where(scale > 1e-5, scale, np.inf)
    kernel = scaled @ scaled[:count].T
    hat = 1 / count + kernel @ np.linalg.solve(
        kernel[:count] + penalty * np.eye(count), np.eye(count) - 1 / count
    )
    own = np.eye(len(table), count, dtype=bool)
    weights = np.where(own, 0, hat)
    if use_same_conditions:
        same = np.isclose(table[:, None], seen, equal_nan=True).all(axis=2) & ~own
        weights = np.where(same.any(axis=1, keepdims=True), same, weights)
    predictions = weights @ log_lives / weights.sum(axis=1)
    return log_lives - predictions[:count], predictions[count:]
