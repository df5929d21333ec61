"""When the schedule's rule would have checked and changed a tool."""

from dataclasses import replace
from functools import cache, cached_property

import numpy as np

from toolwear.evaluation.backtest.lives import TimedChange, ToolHistory
from toolwear.life.following import after_row
from toolwear.life.records import LabelledSegment
from toolwear.life.remaining import RemainingLife
from toolwear.life.tracker import Tracker, TrackerState
from toolwear.scheduling.advice import Advice, Check, advise
from toolwear.scheduling.costs import ChangeCosts
from toolwear.scheduling.row_advice import Prices, RowsSoFar, new_life

Checked = tuple[int, ...]  # the rows after which the tool was checked


class ScheduleReplay:
    """Labels are read only as the answers to checks. Forecasts are kept, as many prices are tried."""

    def __init__(self, tracker: Tracker, history: ToolHistory, limit_um: float | None) -> None:
        self._tracker, self._history, self._limit_um = tracker, history, limit_um
        self._states: dict[tuple[int, Checked], TrackerState] = {(-1, ()): tracker.start()}
        self._life = cache(self._life_after)

    @cached_property
    def new(self) -> RemainingLife:
        """Before the first cut, only its conditions are known, as they are to the counter."""
        return new_life(self._tracker, self._history.segments[0].segment, self._limit_um)

    def forecasts(self, rows: int) -> list[RemainingLife]:
        """Before the first row and after each of so many rows, without checks."""
        return [self.new, *(self._life(row, ()) for row in range(rows))]

    def change(self, prices: Prices, at_row_ends: bool) -> TimedChange:
        """With `at_row_ends`, the change is where `predict` first advises one."""
        costs, segments = prices.change_costs(self.new), self._history.segments
        lengths_min = [*(labelled.segment.cutting_min for labelled in segments), np.inf]
        if not at_row_ends:
            advice, wait_min = _within_row(self.new, costs, lengths_min[0], None)
            if advice == "change":
                return TimedChange(wait_min)

        def decide(life: RemainingLife, row: int, so_far: RowsSoFar) -> tuple[Advice, float]:
            check = None if segments[row].wear_um is None else so_far.check(prices, measured=True)
            if at_row_ends:
                return advise(life, costs, so_far.next_chance_min, check=check), 0.0
            return _within_row(life, costs, lengths_min[row + 1], check)

        before = RowsSoFar()
        checked: Checked = ()
        for row, age_min in enumerate(self._history.ages_min.tolist()):
            advice, wait_min = decide(self._life(row, checked), row, before.after(segments[row]))
            if advice == "check":
                checked = (*checked, row)
                answered = before.after(self._segment(row, checked))
                advice, wait_min = decide(self._life(row, checked), row, answered)
            if advice == "change":
                return TimedChange(age_min + wait_min, len(checked))
            before = before.after(self._segment(row, checked))
        return TimedChange(float(self._history.row_ends_min[-1]), len(checked))

    def _segment(self, row: int, checked: Checked) -> LabelledSegment:
        labelled = self._history.segments[row]
        return replace(labelled, gauge_um=labelled.wear_um) if row in checked else labelled

    def _life_after(self, row: int, checked: Checked) -> RemainingLife:
        """The row before has been asked for already."""
        before = self._states[row - 1, tuple(one for one in checked if one < row)]
        state = after_row(self._tracker, before, self._segment(row, checked), self._limit_um)
        self._states[row, checked] = state
        return self._tracker.remaining_life(state, self._limit_um)


def cheapest_min(life: RemainingLife, costs: ChangeCosts, before_min: float = np.inf) -> float:
    """The cutting time after which a change costs least."""
    times_min = life.turning_points_min()
    times_min = times_min[times_min < before_min]
    return float(times_min[costs.change_cost(life, life, times_min).argmin()])


def _within_row(
    life: RemainingLife, costs: ChangeCosts, row_min: float, check: Check | None
) -> tuple[Advice, float]:
    """The rule is offered the best moment of the coming row, after which there is a new forecast."""
    if not row_min:
        return "keep", 0.0
    wait_min = cheapest_min(life, costs, row_min)
    if row_min == np.inf:
        return "change", wait_min
    return advise(life, costs, row_min, check=check, this_chance_min=wait_min), wait_min
