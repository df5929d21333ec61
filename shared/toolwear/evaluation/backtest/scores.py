"""Scoring changes against the true lives. Shares are of each tool's true life, and tools weigh alike."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import msgspec
import numpy as np
from numpy.typing import NDArray

from toolwear.evaluation.backtest.cases import BacktestCase
from toolwear.evaluation.backtest.forecasts import LifeScore, score_forecasts
from toolwear.evaluation.backtest.lives import TimedChange
from toolwear.scheduling.costs import OVERRUN_SHARE
from toolwear.scheduling.row_advice import Prices

Array = NDArray[np.float64]
Rule = Callable[[BacktestCase, Prices], TimedChange]

LATE_COSTS = tuple((2 ** (np.arange(-8, 11) / 2)).tolist())  # for the curves: from 1/16 of a tool to 32 tools
_RESAMPLES = 5000


class Point(msgspec.Struct, frozen=True):
    late_cost_lives: float
    thrown_away: float
    late: int


class Score(msgspec.Struct, frozen=True):
    thrown_away: float
    late: int
    checks: int
    overrun: float  # the cutting past the limit that is charged
    cost_lives: float  # in new tools, for one whole life of cutting: 1 at best
    cost_interval: tuple[float, float]
    warning_min: float  # the median cutting time from the change to the end of the life
    shortest_warning_min: float  # negative: that long after it
    curve: list[Point]
    # The load limit forecasts nothing, and the schedule's forecasts are scored without checks.
    life_error: float | None = None  # the median remaining life's mean absolute error, before the end
    life_error_min: float | None = None
    life_coverage: float | None = None  # of its 90% interval


class RivalSaving(msgspec.Struct, frozen=True):
    """By what share the schedule's figures are lower than a rival's."""

    thrown_away: float | None  # None if the rival throws no life away
    thrown_away_interval: tuple[float, float] | None
    cost: float
    cost_interval: tuple[float, float]
    extra_late_interval: tuple[float, float]


class ToolOutcome(msgspec.Struct, frozen=True):
    dataset: str
    tool: str
    crossing_min: float  # its true life
    schedule_change_min: float
    counter_change_min: float
    load_limit_change_min: float | None
    in_time_min: float  # a change after this is late
    checks: int


class PolicyComparison(msgspec.Struct, frozen=True):
    """Intervals are 95%, from resampling whole groups within each data set."""

    schedule: Score
    counter: Score
    load_limit: Score | None  # None unless every tool has one
    against_counter: RivalSaving
    against_load_limit: RivalSaving | None
    # The next three repeat figures of `against_counter`, under their released names.
    saving: float | None
    saving_interval: tuple[float, float] | None
    extra_late_interval: tuple[float, float]
    tools: list[ToolOutcome]

    @property
    def scores(self) -> dict[str, Score]:
        named = {"schedule": self.schedule, "counter": self.counter, "load limit": self.load_limit}
        return {name: score for name, score in named.items() if score}

    @property
    def savings(self) -> dict[str, RivalSaving]:
        named = {"counter": self.against_counter, "load limit": self.against_load_limit}
        return {name: saving for name, saving in named.items() if saving}


@dataclass(frozen=True, eq=False)
class _Changes:
    """Of one rule, by case."""

    ages_min: Array
    checks: NDArray[np.int64]
    late: NDArray[np.bool_]
    used: Array  # at most 1
    overrun: Array
    paid: Array

    @classmethod
    def of(cls, rule: Rule, cases: Sequence[BacktestCase], prices: Prices) -> "_Changes":
        changes = [rule(case, prices) for case in cases]
        ages_min, checks = (
            np.array([one.age_min for one in changes]),
            np.array([one.checks for one in changes]),
        )
        shares = ages_min / [case.life.life_min for case in cases]
        late = ages_min > np.array([case.life.in_time_min for case in cases])
        overrun = np.maximum(shares - 1, 0) * [
            case.life.has_overrun and not case.at_row_ends for case in cases
        ]
        paid = 1 + prices.late_cost_lives * (late + overrun / OVERRUN_SHARE)
        paid += (prices.check_cost_lives or 0) * checks
        return cls(ages_min, checks, late, np.where(late, 1.0, shares), overrun, paid)

    def cost_lives(self, drawn: Array) -> Array:
        return np.asarray(self.paid @ drawn / np.maximum(self.used @ drawn, 1e-3))


def compare(
    cases: Sequence[BacktestCase], prices: Prices, late_costs: Sequence[float] = LATE_COSTS
) -> PolicyComparison:
    """`late_costs` are those of the curves."""
    drawn = _resampled(cases)

    def scored(rule: Rule) -> tuple[_Changes, Score]:
        changes = _Changes.of(rule, cases, prices)
        others = {
            cost: _Changes.of(rule, cases, replace(prices, late_cost_lives=cost)) for cost in late_costs
        }
        curve = [Point(cost, float(1 - one.used.mean()), int(one.late.sum())) for cost, one in others.items()]
        return changes, _score(cases, changes, drawn, curve)

    ours, schedule = scored(lambda case, prices: case.schedule.change(prices, case.at_row_ends))
    counted, counter = scored(
        lambda case, prices: case.counter.change(prices.late_cost_lives, case.at_row_ends)
    )
    limited, load_limit = scored(_by_load_limit) if all(case.load_limit for case in cases) else (None, None)
    against_counter = _saving(ours, counted, drawn)
    return PolicyComparison(
        _with_life_errors(schedule, score_forecasts(cases, "schedule")),
        _with_life_errors(counter, score_forecasts(cases, "counter")),
        load_limit,
        against_counter,
        _saving(ours, limited, drawn) if limited else None,
        saving=against_counter.thrown_away,
        saving_interval=against_counter.thrown_away_interval,
        extra_late_interval=against_counter.extra_late_interval,
        tools=[
            ToolOutcome(
                case.dataset,
                case.history.tool,
                case.life.life_min,
                float(ours.ages_min[place]),
                float(counted.ages_min[place]),
                float(limited.ages_min[place]) if limited else None,
                case.life.in_time_min,
                int(ours.checks[place]),
            )
            for place, case in enumerate(cases)
        ],
    )


def _by_load_limit(case: BacktestCase, prices: Prices) -> TimedChange:
    assert case.load_limit
    return case.load_limit.change(prices.late_cost_lives, case.at_row_ends)


def _score(cases: Sequence[BacktestCase], changes: _Changes, drawn: Array, curve: list[Point]) -> Score:
    warnings_min = np.array([case.life.life_min for case in cases]) - changes.ages_min
    return Score(
        thrown_away=float(1 - changes.used.mean()),
        late=int(changes.late.sum()),
        checks=int(changes.checks.sum()),
        overrun=float(changes.overrun.mean()),
        cost_lives=float(changes.cost_lives(np.ones(len(cases)))),
        cost_interval=_interval(changes.cost_lives(drawn)),
        warning_min=float(np.median(warnings_min)),
        shortest_warning_min=float(warnings_min.min()),
        curve=curve,
    )


def _with_life_errors(score: Score, found: LifeScore) -> Score:
    return msgspec.structs.replace(
        score, life_error=found.error, life_error_min=found.error_min, life_coverage=found.coverage
    )


def _saving(ours: _Changes, theirs: _Changes, drawn: Array) -> RivalSaving:
    weights = np.column_stack([np.ones(len(drawn)), drawn])  # the tools as they are, and then the resamples
    by_us, by_them = (1 - ours.used) @ weights, (1 - theirs.used) @ weights
    less = 1 - by_us[by_them > 0] / by_them[by_them > 0]
    cheaper = 1 - ours.cost_lives(weights) / theirs.cost_lives(weights)
    return RivalSaving(
        thrown_away=float(less[0]) if by_them[0] else None,
        thrown_away_interval=_interval(less[1:]) if by_them[0] else None,
        cost=float(cheaper[0]),
        cost_interval=_interval(cheaper[1:]),
        extra_late_interval=_interval(ours.late @ drawn - theirs.late @ drawn),
    )


def _resampled(cases: Sequence[BacktestCase]) -> Array:
    """How often each case is drawn: [case, resample]."""
    random, drawn = np.random.default_rng(0), np.zeros((len(cases), _RESAMPLES))
    for dataset in dict.fromkeys(case.dataset for case in cases):
        own = [place for place, case in enumerate(cases) if case.dataset == dataset]
        names = [cases[place].history.segments[0].group for place in own]
        groups, group_of = np.unique(names, return_inverse=True)
        drawn[own] = random.multinomial(groups.size, [1 / groups.size] * groups.size, _RESAMPLES).T[group_of]
    return drawn


def _interval(values: Array) -> tuple[float, float]:
    low, high = np.quantile(values, [0.025, 0.975]).tolist()
    return low, high
