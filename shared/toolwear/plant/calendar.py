"""Shifts, breaks and unattended hours, and the schedule's costs. Times are the plant's wall clock."""

from datetime import date, time
from typing import Annotated, Literal, Self, get_args

from pydantic import AfterValidator, BeforeValidator, Field, model_validator

from toolwear.plant.section import Cost, InHours, Minutes, Name, PlantPath, RiskPercent, Section

Day = Literal["mon", "tue", "wed", "thu", "fri", "sat", "sun"]
DAYS: tuple[Day, ...] = get_args(Day)
DAY_MIN = 24 * 60


def _as_typed(value: object) -> object:
    """Takes "6:00" and "24:00". A bare number would pass as seconds after midnight."""
    if isinstance(value, int | float):
        raise ValueError('write a time of day, such as "06:00"')
    if not isinstance(value, str):
        return value
    return "00:00" if value.strip() == "24:00" else value.strip().zfill(5)


def _without_zone(value: time) -> time:
    if value.tzinfo:
        raise ValueError("leave out the offset: times of day are in the plant's `timezone`")
    return value


TimeOfDay = Annotated[time, BeforeValidator(_as_typed), AfterValidator(_without_zone)]
Weekday = Annotated[Day, BeforeValidator(lambda day: str(day).strip().lower()[:3])]


class Hours(Section):
    """An end that is not after the start is on the next day."""

    start: TimeOfDay
    end: TimeOfDay

    @property
    def length_min(self) -> int:
        return self.minutes_until(self.end) or DAY_MIN

    def minutes_until(self, moment: time) -> int:
        return ((moment.hour - self.start.hour) * 60 + moment.minute - self.start.minute) % DAY_MIN


class Shift(Hours):
    """Machines run through a break, but no tool is changed in it."""

    name: Name = "Shift"
    days: tuple[Weekday, ...] = Field(default=DAYS, min_length=1)  # on which it starts
    breaks: tuple[Hours, ...] = Field(default=(), max_length=20)
    technicians: int | None = Field(default=None, ge=1, le=1000)  # in place of schedule.technicians

    @model_validator(mode="after")
    def _breaks_are_inside(self) -> Self:
        for pause in self.breaks:
            if self.minutes_until(pause.start) + pause.length_min > self.length_min:
                raise ValueError(f"the break at {pause.start:%H:%M} is not within its shift")
        return self


class Unattended(Hours):
    """Machines run and nobody is there, except where a shift overlaps."""

    days: tuple[Weekday, ...] = Field(default=DAYS, min_length=1)
    machines: tuple[Name, ...] = ()  # none named means all


class CalendarSettings(Section):
    """Machines are idle outside these hours. By default they never are, so no forecast is too late."""

    shifts: tuple[Shift, ...] = Field(
        default=(
            Shift(name="Early", start=time(6), end=time(14)),
            Shift(name="Late", start=time(14), end=time(22)),
            Shift(name="Night", start=time(22), end=time(6)),
        ),
        min_length=1,
        max_length=50,
    )
    unattended: tuple[Unattended, ...] = Field(default=(), max_length=200)
    holidays: frozenset[date] = frozenset()  # no shift or unattended run starts on these days

    @model_validator(mode="after")
    def _unattended_needs_shifts(self) -> Self:
        if self.unattended and "shifts" not in self.model_fields_set:
            raise ValueError("unattended hours need [[calendar.shifts]] too, to say when people are there")
        return self


class ScheduleSettings(Section):
    technicians: int = Field(default=1, ge=1, le=1000)
    horizon_h: InHours = Field(default=24, ge=1, le=168)  # from the next time that somebody is there
    slot_min: Minutes = Field(default=30, ge=5, le=480)
    stop_min: Minutes = Field(default=5, ge=0, le=240)  # to stop and restart a machine, besides the changes
    machine_cost_per_h: Cost = Field(default=90, gt=0, le=1e9)  # in the currency of the tools' costs
    late_cost_lives: float = Field(default=2, gt=0, le=1000)  # passing the limit costs this many new tools
    stretch_risk_percent: RiskPercent = 5  # of a late change, for a tool that is past its nominal life
    checks: bool = True  # ask for a look at a tool that is due only because its life is in doubt
    check_min: Minutes = Field(default=2, gt=0, le=240)  # a technician's time, priced as the machine's
    never_check: tuple[Name, ...] = ()  # tool types
    queue: PlantPath | None = None

    @model_validator(mode="after")
    def _slots_are_few_enough(self) -> Self:
        if self.horizon_h * 60 / self.slot_min > 200:
            raise ValueError("horizon_h covers more than 200 slots: shorten it, or lengthen slot_min")
        return self
