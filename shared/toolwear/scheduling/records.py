"""What the schedule is made from, and what it holds. Times carry a zone."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import datetime
from typing import Literal

import msgspec

from toolwear.life.remaining import Minutes

ChangeCause = Literal["broken", "worn", "pinned", "due", "unattended", "grouped", "early", "sister"]


@dataclass(frozen=True, eq=False)
class ToolToPlan:
    """A mounted tool. Lives are cutting minutes, as quantiles at LIFE_LEVELS."""

    key: str  # names this life of the tool; unique in the plant
    label: str  # what people call it at the machine, such as "T12"
    tool_type: str
    remaining_min: Minutes | None  # None where nothing is known
    new_life_min: Minutes | None = None  # of its replacement
    shares: Mapping[str, float] = field(default_factory=dict)  # by program: minutes cut per minute run
    cost: float = 50.0
    change_min: float = 3.0
    sister_group: str = ""
    condition: Literal["usable", "worn", "broken"] = "usable"
    basis: str = ""  # what the life is based on, for the change's reason: "Wear 212 of 300 um"


@dataclass(frozen=True, eq=False)
class MachineToPlan:
    """Sisters are listed in the order in which the machine will use them."""

    name: str
    tools: tuple[ToolToPlan, ...]
    program: str = ""  # running now, or last
    parts_done: float = 0  # of that program, since the queue was written
    minutes_per_part: Mapping[str, float] = field(default_factory=dict)  # running minutes, by program


class Job(msgspec.Struct, frozen=True):
    machine: str
    program: str
    parts: float
    start: datetime | None = None  # not before
    minutes_per_part: float | None = None  # in place of the learnt time


class Override(msgspec.Struct, frozen=True):
    """A planner's decision. pin: change it at `time`. postpone: not before `time`. dismiss: leave it out."""

    action: Literal["pin", "postpone", "dismiss"]
    time: datetime | None = None


class Forecast(msgspec.Struct, frozen=True):
    """When a tool reaches its limit: the median, and a 90% interval. None is unknown or too far off."""

    parts: float | None = None
    parts_low: float | None = None
    parts_high: float | None = None
    limit_at: datetime | None = None
    limit_earliest: datetime | None = None
    limit_latest: datetime | None = None
    assumption: str = ""


class ScheduledChange(msgspec.Struct, frozen=True):
    """One tool to change between `start` and `end`. A machine's changes with one `start` are one stop."""

    tool: str
    label: str
    tool_type: str
    machine: str
    start: datetime
    end: datetime
    shift: str
    kind: ChangeCause
    reason: str
    change_min: float
    late_probability: float  # that it is past its limit by `end`
    thrown_away_min: float  # expected cutting life left at `start`
    expected_cost: float


class Unmet(msgspec.Struct, frozen=True):
    """Something that the schedule cannot do. `tool` is "" where it concerns a whole machine."""

    machine: str
    tool: str
    cause: Literal["stock", "technicians", "unattended", "override", "unknown_life", "queue", "name"]
    message: str


class Night(msgspec.Struct, frozen=True):
    """Whether a machine's tools last its next unattended run."""

    machine: str
    start: datetime
    end: datetime
    probability: float | None  # if the schedule is followed; None where no tool's life is known
    probability_unchanged: float | None  # if no tool is changed
    weakest: str  # the label of the tool most likely to wear out
    unknown: tuple[str, ...] = ()  # labels of the tools that the probabilities leave out


class Schedule(msgspec.Struct, frozen=True):
    made_at: datetime
    entries: tuple[ScheduledChange, ...]  # by start, then machine
    unmet: tuple[Unmet, ...]
    forecasts: dict[str, Forecast]  # by tool key, for every tool
    nights: tuple[Night, ...]  # for each machine that runs unattended within the horizon
    expected_cost: float  # of the changes and their stops
