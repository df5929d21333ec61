"""What really happened to a data set's tools."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property, reduce

import numpy as np

from toolwear.core.register import END_OF_LIFE_REASONS
from toolwear.life.records import LabelledSegment
from toolwear.life.remaining import Minutes
from toolwear.scheduling.row_advice import RowsSoFar


@dataclass(frozen=True, slots=True)
class TrueLife:
    life_min: float
    in_time_min: float  # a change after this is late
    has_overrun: bool  # the tool could cut on past its end, as it can past a wear limit


@dataclass(frozen=True, slots=True)
class TimedChange:
    """When a rule would have changed a tool, and how often it would have checked it first."""

    age_min: float
    checks: int = 0


@dataclass(frozen=True, eq=False)
class ToolHistory:
    segments: tuple[LabelledSegment, ...]

    @property
    def tool(self) -> str:
        return self.segments[0].tool

    @cached_property
    def ages_min(self) -> Minutes:
        return np.cumsum([labelled.segment.cutting_min for labelled in self.segments])

    @cached_property
    def row_ends_min(self) -> Minutes:
        """The ages, and one more for a rule that still keeps the tool after its last row."""
        so_far = reduce(RowsSoFar.after, self.segments, RowsSoFar())
        return np.append(self.ages_min, self.ages_min[-1] + so_far.next_chance_min)

    def true_life(self, limit_um: float | None) -> TrueLife | None:
        """None for a censored life. A tool that `ended` may have failed at any moment of its last row."""
        if limit_um and (crossing_min := self.crossing_min(limit_um)):
            return TrueLife(crossing_min, crossing_min, has_overrun=True)
        life_min = float(self.ages_min[-1])
        if self.segments[-1].ended not in END_OF_LIFE_REASONS or not life_min:
            return None
        return TrueLife(life_min, float(self.ages_min[self.ages_min < life_min].max(initial=0)), False)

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
