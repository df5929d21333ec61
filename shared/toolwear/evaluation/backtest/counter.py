"""The counter that the schedule is compared with, set from the training tools for a tool's conditions.

Its life is the best of several fits: one mean for all tools, Taylor's law, or the mean of the tools that cut
under the very same conditions. Its margin comes from that fit's errors on left-out training tools, by the
same cost as the schedule's.
"""

import itertools
from collections import defaultdict
from collections.abc import Sequence
from statistics import NormalDist

import numpy as np
from numpy.typing import NDArray

from toolwear.evaluation.backtest.lives import Forecasts, ToolHistory
from toolwear.life.records import LIFE_LEVELS
from toolwear.life.remaining import RemainingLife
from toolwear.life.tracker.terms import categories_of, log_numbers

Array = NDArray[np.float64]

_PENALTIES = (1e9, 10.0, 3.0, 1.0, 0.1)
_DEFAULT_SPREAD = 0.25  # of the log life, where one training tool cannot show it
_LONGEST_EXTENSION = 2.0
_SCORES = np.array([NormalDist().inv_cdf(level) for level in LIFE_LEVELS])


def counter_forecasts(
    training: Sequence[ToolHistory], tools: Sequence[ToolHistory], limit_um: float
) -> list[Forecasts]:
    """One for each tool, or none at all where no training tool comes near the limit."""
    known = [(history, life) for history in training if (life := _life_min(history, limit_um))]
    if not known:
        return []
    table = _conditions([*(history for history, _ in known), *tools])
    log_lives = np.log([life for _, life in known])
    if len(known) == 1:
        spread, centres = _DEFAULT_SPREAD, log_lives.repeat(len(tools))
    else:
        fits = [_fit(table, log_lives, *choice) for choice in itertools.product(_PENALTIES, (False, True))]
        spread, centres = min(fits, key=lambda fit: fit[0])
    forecasts = []
    for tool, centre in zip(tools, centres, strict=True):
        life_min = np.exp(centre + spread * _SCORES)
        ages_min = np.append(0.0, tool.ages_min)
        lives = tuple(RemainingLife(np.maximum(life_min - age_min, 0)) for age_min in ages_min)
        forecasts.append(Forecasts(ages_min, lives, is_counter=True))
    return forecasts


def _life_min(history: ToolHistory, limit_um: float) -> float | None:
    """A tool that was stopped short of the limit is extrapolated at its mean rate of wear."""
    if crossing_min := history.crossing_min(limit_um):
        return crossing_min
    measured = [
        (age, s.wear_um) for age, s in zip(history.ages_min, history.segments, strict=True) if s.wear_um
    ]
    if measured and limit_um <= _LONGEST_EXTENSION * measured[-1][1]:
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


def _fit(table: Array, log_lives: Array, penalty: float, use_same_conditions: bool) -> tuple[float, Array]:
    """Ridge regression on the training tools: its leave-one-out error, and its predictions for the rest."""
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
    return float(np.sqrt(np.mean((predictions[:count] - log_lives) ** 2))), predictions[count:]
