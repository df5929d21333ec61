"""Tool types, and the planner's settings."""

from typing import Self

from pydantic import ConfigDict, Field, model_validator

from toolwear.core.pocket_lists import pockets_in
from toolwear.core.quantities import MAX_WEAR_UM
from toolwear.plant.section import Cost, Count, Micrometres, Minutes, Name, RiskPercent, Section

MAX_LIFE_MIN = 1e7


class ToolType(Section):
    model_config = ConfigDict(coerce_numbers_to_str=True)

    name: Name
    wear_limit_um: Micrometres | None = Field(default=None, ge=10, le=MAX_WEAR_UM)  # else the bundle's
    fresh_below_um: Micrometres | None = Field(default=None, gt=0, le=MAX_WEAR_UM)  # else limit / 3
    worn_from_um: Micrometres | None = Field(default=None, gt=0, le=MAX_WEAR_UM)  # else the limit
    nominal_life_min: Minutes | None = Field(default=None, gt=0, le=MAX_LIFE_MIN)  # the counter's setting
    stretch_risk_percent: RiskPercent | None = None  # else the schedule's
    cost: Cost | None = Field(default=None, ge=0, le=1e9)  # of one life, in the plant's currency
    change_min: Minutes = Field(default=5, gt=0, le=1440)
    stock: Count | None = Field(default=None, ge=0, le=10**9)  # None: not kept
    counted_only: bool = False  # taps and probes: their signals do not show wear
    pockets: tuple[Name, ...] = ()  # a tool found in one of these is of this type; "*" is any pocket
    machines: tuple[Name, ...] = ()  # where `pockets` holds; everywhere if empty

    @property
    def claimed_pockets(self) -> frozenset[str]:
        """Each pocket of its ranges and lists, plainly spelt."""
        return frozenset().union(*map(pockets_in, self.pockets))

    @model_validator(mode="after")
    def _classes_are_in_order(self) -> Self:
        worn_um = self.worn_from_um or self.wear_limit_um
        if self.fresh_below_um and worn_um and self.fresh_below_um > worn_um:
            limit = "worn_from_um" if self.worn_from_um else "wear_limit_um"
            raise ValueError(f"`fresh_below_um` must not be above `{limit}`")
        return self


class PlannerSettings(Section):
    cycle_s: float = Field(default=5, ge=0.1, le=3600)  # between checks for new inferences
    replan_s: float = Field(default=30, ge=0, le=3600)  # between schedules, unless the register changes
    stale_min: Minutes = Field(default=5, gt=0)  # a machine that has not reported for this long is stale
    raw_retention_days: float = Field(default=5, ge=1, le=36_500)  # windows, inferences and events
