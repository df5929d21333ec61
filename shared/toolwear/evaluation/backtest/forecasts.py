"""How well a rule forecast the remaining life, from before a tool's first cut until its end."""

from collections.abc import Sequence
from typing import Literal

import msgspec
import numpy as np

from toolwear.evaluation.backtest.cases import BacktestCase


class LifeScore(msgspec.Struct, frozen=True):
    """Each figure is a mean over a tool's forecasts, and then over the tools."""

    error: float  # the absolute error of the median, as a share of the true life
    error_min: float
    coverage: float  # of the 90% interval
    width: float  # of that interval, as a share of the true life


def score_forecasts(cases: Sequence[BacktestCase], rule: Literal["schedule", "counter"]) -> LifeScore:
    lines = []
    for case in cases:
        life_min, ages_min = case.life.life_min, case.history.ages_min
        left_min = life_min - np.append(0.0, ages_min[ages_min < life_min])
        lives = (case.schedule if rule == "schedule" else case.counter).forecasts(left_min.size - 1)
        low, middle, high = np.array([life.at([0.05, 0.5, 0.95]) for life in lives]).T
        error_min, covered = np.abs(middle - left_min).mean(), (low <= left_min) & (left_min <= high)
        lines.append((error_min / life_min, error_min, covered.mean(), (high - low).mean() / life_min))
    return LifeScore(*np.mean(lines, axis=0).tolist())
