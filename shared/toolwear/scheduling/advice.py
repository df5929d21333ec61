"""Keep a tool, check it or change it: the one rule of the schedule, `predict` and `backtest`.

A tool is kept while the life that it gains by cutting on is worth more than the added risk. That is asked
again at every chance, so each narrowing of the forecast counts as soon as it has happened.
"""

from dataclasses import dataclass
from typing import Literal

import numpy as np
from numpy.typing import NDArray
from scipy.special import ndtr

from toolwear.life.remaining import INSTANT_MIN, RemainingLife
from toolwear.scheduling.costs import ChangeCosts

Advice = Literal["keep", "check", "change"]

# All are shares of a new tool's life.
_VERDICT_EDGES = np.array([0.0, 0.25])  # of life left: spent, near its end, good
_VERDICT_SCATTER = 0.1
_MEASUREMENT_EDGES = np.arange(-0.1, 1.0, 0.05)
_MEASUREMENT_SCATTER = 0.125  # mostly of the wear that is still to come, not of the gauge
_BETWEEN_LOOKS = 0.1  # until the tool has cut this much more, another look sees the same edge


@dataclass(frozen=True)
class Check:
    """A look that could be taken at a tool. Offer none for a tool that is broken or was judged spent."""

    cost_lives: float  # in new tools
    measured: bool = False  # it is answered with a measurement, not a verdict
    since_look_min: float | None = None  # cutting since the last measurement or verdict, if there was one


def advise(
    life: RemainingLife,
    costs: ChangeCosts,
    next_chance_min: float,
    *,
    check: Check | None = None,
    this_chance_min: float = 0.0,
) -> Advice:
    """What to do at this chance, if the next one comes after `next_chance_min` more cutting.

    Both chances count from now. The schedule's lie a little way into their slots.
    """
    if costs.keep_cost(life, life, next_chance_min) < costs.change_cost(life, life, this_chance_min):
        return "keep"
    if check and check_saving(life, costs, this_chance_min, next_chance_min, check) > 0:
        return "check"
    return "change"


def check_saving(
    life: RemainingLife,
    costs: ChangeCosts,
    this_chance_min: float,
    next_chance_min: float,
    check: Check,
    later_stop_lives: float = 0.0,
) -> float:
    """What deciding after the answer is expected to save, in new tools, once the check is paid for.

    `later_stop_lives` is what a later change costs more, because it cannot share this chance's stop.
    """
    since_min = np.inf if check.since_look_min is None else check.since_look_min + this_chance_min
    if life.median_min <= this_chance_min or since_min < _BETWEEN_LOOKS * costs.new_life_min:
        return -check.cost_lives
    times_min = np.append(this_chance_min, np.maximum(life.turning_points_min(), next_chance_min))
    outcomes = life.outcomes(times_min)
    cost = costs.outcome_cost(outcomes)
    cost[:, 1:] += later_stop_lives
    left = (outcomes.life_min - this_chance_min) / max(costs.new_life_min, INSTANT_MIN)
    by_answer = (_answer_probabilities(left, check.measured) * outcomes.probability) @ cost
    return float(by_answer.sum(axis=0).min() - by_answer.min(axis=1).sum()) - check.cost_lives


def _answer_probabilities(left: NDArray[np.float64], measured: bool) -> NDArray[np.float64]:
    """[answer, outcome], from the share of a new tool's life that each outcome has left."""
    edges, scatter = (
        (_MEASUREMENT_EDGES, _MEASUREMENT_SCATTER) if measured else (_VERDICT_EDGES, _VERDICT_SCATTER)
    )
    return np.diff(ndtr((edges[:, None] - left) / scatter), axis=0, prepend=0, append=1)
