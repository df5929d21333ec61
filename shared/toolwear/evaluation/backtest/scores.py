"""Scoring changes against the true crossings. Shares are of each tool's true life, and tools weigh alike."""

from collections.abc import Sequence
from dataclasses import dataclass

import msgspec
import numpy as np
from numpy.typing import NDArray

from toolwear.evaluation.backtest.lives import Forecasts
from toolwear.scheduling.costs import OVERRUN_SHARE

LATE_COSTS = tuple(2 ** (np.arange(-8, 11) / 2))  # for the curves: from a sixteenth of a tool to 32 tools
_RESAMPLES = 5000


@dataclass(frozen=True, eq=False)
class BacktestCase:
    """One held-out tool that reached one limit."""

    dataset: str
    tool: str
    group: str
    crossing_min: float
    schedule: Forecasts
    counter: Forecasts


class Point(msgspec.Struct, frozen=True):
    late_cost_lives: float
    thrown_away: float
    late: int


class Score(msgspec.Struct, frozen=True):
    thrown_away: float
    late: int
    overrun: float  # cutting past the limit
    cost_lives: float  # in new tools, for one whole life of cutting: 1 at best
    warning_min: float  # the median cutting time from the change to the crossing
    shortest_warning_min: float  # negative: that long after it
    life_error: float  # the median remaining life's mean absolute error, before the crossing
    life_error_min: float
    life_coverage: float  # of its 90% interval
    curve: list[Point]


class ToolOutcome(msgspec.Struct, frozen=True):
    dataset: str
    tool: str
    crossing_min: float
    schedule_change_min: float
    counter_change_min: float


class PolicyComparison(msgspec.Struct, frozen=True):
    """Intervals are 95%, from resampling whole groups within each data set."""

    schedule: Score
    counter: Score
    saving: float | None  # the share less life that is thrown away; None if the counter throws none away
    saving_interval: tuple[float, float] | None
    extra_late_interval: tuple[float, float]
    tools: list[ToolOutcome]


def compare(cases: Sequence[BacktestCase], late_cost_lives: float) -> PolicyComparison:
    crossings = np.array([case.crossing_min for case in cases])
    policies = [case.schedule for case in cases], [case.counter for case in cases]
    changes = np.array([[one.change_min(late_cost_lives) for one in policy] for policy in policies])
    schedule, counter = (_score(policy, crossings, late_cost_lives) for policy in policies)
    drawn = _resampled(cases)
    by_schedule, by_counter = _thrown_away(changes / crossings) @ drawn
    savings = 1 - by_schedule[by_counter > 0] / by_counter[by_counter > 0]
    return PolicyComparison(
        schedule,
        counter,
        saving=1 - schedule.thrown_away / counter.thrown_away if counter.thrown_away else None,
        saving_interval=_interval(savings) if savings.size else None,
        extra_late_interval=_interval(np.array([1, -1]) @ (changes > crossings) @ drawn),
        tools=[
            ToolOutcome(case.dataset, case.tool, case.crossing_min, *pair)
            for case, pair in zip(cases, changes.T.tolist(), strict=True)
        ],
    )


def _thrown_away(used: NDArray[np.float64]) -> NDArray[np.float64]:
    return np.maximum(1 - used, 0)


def _score(forecasts: Sequence[Forecasts], crossings: NDArray[np.float64], late_cost_lives: float) -> Score:
    def used(cost: float) -> NDArray[np.float64]:
        return np.asarray([one.change_min(cost) for one in forecasts] / crossings)

    shares = used(late_cost_lives)
    overrun, warnings = np.maximum(shares - 1, 0), (1 - shares) * crossings
    paid = 1 + late_cost_lives * ((shares > 1) + overrun / OVERRUN_SHARE)
    errors, covered = [], []
    for one, crossing in zip(forecasts, crossings, strict=True):
        left = (crossing - one.ages_min)[one.ages_min < crossing]
        low, middle, high = np.array(
            [(life.low_min, life.median_min, life.high_min) for life in one.lives[: left.size]]
        ).T
        errors.append(np.abs(middle - left).mean())
        covered.append(((low <= left) & (left <= high)).mean())
    curve = {cost: used(cost) for cost in LATE_COSTS}
    return Score(
        thrown_away=float(_thrown_away(shares).mean()),
        late=int((shares > 1).sum()),
        overrun=float(overrun.mean()),
        cost_lives=float(paid.sum() / max(np.minimum(shares, 1).sum(), 1e-3)),
        warning_min=float(np.median(warnings)),
        shortest_warning_min=float(warnings.min()),
        life_error=float(np.mean(errors / crossings)),
        life_error_min=float(np.mean(errors)),
        life_coverage=float(np.mean(covered)),
        curve=[Point(float(c), float(_thrown_away(s).mean()), int((s > 1).sum())) for c, s in curve.items()],
    )


def _resampled(cases: Sequence[BacktestCase]) -> NDArray[np.float64]:
    """How often each case is drawn: [case, resample]."""
    random, drawn = np.random.default_rng(0), np.zeros((len(cases), _RESAMPLES))
    for dataset in dict.fromkeys(case.dataset for case in cases):
        own = [place for place, case in enumerate(cases) if case.dataset == dataset]
        groups, group_of = np.unique([cases[place].group for place in own], return_inverse=True)
        drawn[own] = random.multinomial(groups.size, [1 / groups.size] * groups.size, _RESAMPLES).T[group_of]
    return drawn


def _interval(values: NDArray[np.float64]) -> tuple[float, float]:
    low, high = np.quantile(values, [0.025, 0.975]).tolist()
    return low, high
