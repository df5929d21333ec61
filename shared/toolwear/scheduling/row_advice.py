"""The schedule's rule for a data set's tools, where each row's end is a chance to act."""

import math
from dataclasses import dataclass

from toolwear.core.errors import ToolwearError
from toolwear.life.records import LabelledSegment, Segment
from toolwear.life.remaining import INSTANT_MIN, RemainingLife
from toolwear.life.tracker import Tracker
from toolwear.plant.calendar import ScheduleSettings
from toolwear.scheduling.advice import Check
from toolwear.scheduling.costs import ChangeCosts

_MOST_LIVES = 1e6


@dataclass(frozen=True, slots=True)
class Prices:
    """In new tools. Without a price for a check, none is advised."""

    late_cost_lives: float = ScheduleSettings().late_cost_lives
    check_cost_lives: float | None = None

    def __post_init__(self) -> None:
        if not 0 < self.late_cost_lives <= _MOST_LIVES:
            raise ToolwearError("The cost of a late change must be a number of tools above 0.")
        if not 0 <= (self.check_cost_lives or 0) <= _MOST_LIVES:
            raise ToolwearError("The cost of a check must be a number of tools, and not below 0.")

    @classmethod
    def of(cls, late_cost_lives: float | None, check_cost_lives: float | None) -> "Prices":
        """Without a cost for a late change, the schedule's."""
        return cls(cls().late_cost_lives if late_cost_lives is None else late_cost_lives, check_cost_lives)

    def change_costs(self, new: RemainingLife) -> ChangeCosts:
        return ChangeCosts(new, self.late_cost_lives, checked=self.check_cost_lives is not None)


@dataclass(frozen=True, slots=True)
class RowsSoFar:
    """What a tool's rows say about the chance after the latest of them."""

    next_chance_min: float = INSTANT_MIN  # the length of the latest row that took any time
    since_look_min: float = math.inf
    may_check: bool = False

    def after(self, labelled: LabelledSegment) -> "RowsSoFar":
        minutes = labelled.segment.cutting_min
        was_seen = labelled.gauge_um is not None or labelled.verdict is not None
        return RowsSoFar(
            minutes if minutes > 0 else self.next_chance_min,
            0.0 if was_seen else self.since_look_min + minutes,
            may_check=not was_seen,
        )

    def check(self, prices: Prices, measured: bool) -> Check | None:
        if prices.check_cost_lives is None or not self.may_check:
            return None
        return Check(prices.check_cost_lives, measured, self.since_look_min)


def new_life(tracker: Tracker, first: Segment, limit_um: float | None) -> RemainingLife:
    """Of a new tool that is to cut under the conditions of this segment."""
    planned = Segment(
        0.0,
        first.program,
        first.operation,
        first.conditions,
        machine=first.machine,
        tool_type=first.tool_type,
    )
    return tracker.remaining_life(tracker.advance(tracker.start(), planned), limit_um)
