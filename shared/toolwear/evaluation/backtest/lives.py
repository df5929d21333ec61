"""What really happened to a data set's tools, and when the schedule's rule would have changed them."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np

from toolwear.life.following import follow
from toolwear.life.records import LabelledSegment, Segment
from toolwear.life.remaining import Minutes, RemainingLife
from toolwear.life.tracker import Tracker
from toolwear.scheduling.costs import ChangeCosts


@dataclass(frozen=True, eq=False)
class ToolHistory:
    segments: tuple[LabelledSegment, ...]

    @property
    def tool(self) -> str:
        return self.segments[0].tool

    @property
    def ages_min(self) -> Minutes:
        return np.cumsum([labelled.segment.cutting_min for labelled in self.segments])

    def crossing_min(self, limit_um: float) -> float | None:
        """When the wear first reached the limit, on a line between measurements. None if it never did."""
        before_min = before_um = 0.0
        for age_min, labelled in zip(self.ages_min.tolist(), self.segments, strict=True):
            if labelled.wear_um is None:
                continue
            if labelled.wear_um >= limit_um:
                share = (limit_um - before_um) / (labelled.wear_um - before_um)
                return before_min + share * (age_min - before_min) or None
            before_min, before_um = age_min, labelled.wear_um
        return None


def histories_of(segments: Iterable[LabelledSegment]) -> list[ToolHistory]:
    tools: dict[str, list[LabelledSegment]] = {}
    for labelled in segments:
        tools.setdefault(labelled.tool, []).append(labelled)
    return [ToolHistory(tuple(own)) for own in tools.values()]


@dataclass(frozen=True, eq=False)
class Forecasts:
    """A tool's remaining life before its first segment and after each one, from the segments so far."""

    ages_min: Minutes
    lives: tuple[RemainingLife, ...]
    is_counter: bool = False  # set once, before the first cut

    def change_min(self, late_cost_lives: float) -> float:
        """Each forecast plans the change anew. It is made if its time comes before the next forecast."""
        change_costs = ChangeCosts(self.lives[0], late_cost_lives)
        for age_min, next_min, life in zip(
            self.ages_min, [*self.ages_min[1:], np.inf], self.lives, strict=True
        ):
            candidates_min = life.turning_points_min()
            planned_min = float(
                age_min + candidates_min[change_costs.change_cost(life, life, candidates_min).argmin()]
            )
            if planned_min < next_min or self.is_counter:
                break
        return planned_min


def forecasts_of(
    tracker: Tracker, history: ToolHistory, limits_um: Sequence[float]
) -> dict[float, Forecasts]:
    """Before the first cut, only its conditions are known, as they are to the counter."""
    first = history.segments[0].segment
    unused = tracker.advance(tracker.start(), Segment(0.0, first.program, first.operation, first.conditions))
    states = [unused, *follow(tracker, history.segments)]
    ages_min = np.append(0.0, history.ages_min)
    return {
        limit: Forecasts(ages_min, tuple(tracker.remaining_life(state, limit) for state in states))
        for limit in limits_um
    }
