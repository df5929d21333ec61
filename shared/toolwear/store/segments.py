"""Segments, and the captures that they came from."""

from collections.abc import Collection, Iterable
from datetime import datetime

import msgspec
from sqlalchemy import ColumnElement, Connection, and_, bindparam, exists, func, or_, select

from toolwear.life.condition import MachineSegment
from toolwear.store.life_tables import captures, segments
from toolwear.store.register_tables import mountings
from toolwear.store.rows import among, fetch, fetch_first, save_all
from toolwear.store.stream import NO_SEGMENT, Arrival
from toolwear.store.stream_tables import arrivals, machine_events


class StoredSegment(MachineSegment, frozen=True, kw_only=True):
    capture_id: str
    stretch: int  # its number; below NO_SEGMENT for cutting that only a capture's last events show
    program: str
    operation: str
    cutting_min: float
    tool_clock_s: float | None
    part_count: int | None = None
    sensor_windows: int = 0
    sound_windows: int = 0
    raw_earliest: datetime
    raw_latest: datetime


class SegmentClock(msgspec.Struct, frozen=True):
    """A segment's place on its tool's clock."""

    stretch: int
    time: datetime
    cutting_min: float
    unseen_min: float
    tool_clock_s: float | None


class EventClock(msgspec.Struct, frozen=True):
    """The clocks in any machine event, heartbeats included."""

    time: datetime
    capture_id: str
    tool: str
    tool_clock_s: float
    part_count: int | None
    simulated: bool


def _ready() -> ColumnElement[bool]:
    """A segment that is still being cut waits, so that it is summed once."""
    events, key = machine_events.c, ("machine", "capture_id", "stretch")
    closed = exists().where(
        *(events[name] == arrivals.c[name] for name in key),
        events.time.between(arrivals.c.earliest, arrivals.c.latest),
        events.kind == "stretch",
    )
    summed = exists().where(*(segments.c[name] == arrivals.c[name] for name in key))
    return or_(arrivals.c.stretch == NO_SEGMENT, arrivals.c.latest < bindparam("quiet_since"), summed, closed)


_MACHINES_READY = (
    select(arrivals.c.machine)
    .where(_ready())
    .group_by(arrivals.c.machine)
    .order_by(func.min(arrivals.c.earliest))
)
_READY = (
    select(arrivals).where(arrivals.c.machine == bindparam("machine"), _ready()).order_by(arrivals.c.earliest)
)


def machines_with_arrivals(connection: Connection, quiet_since: datetime) -> list[str]:
    return list(connection.scalars(_MACHINES_READY, {"quiet_since": quiet_since}))


def ready_arrivals(connection: Connection, machine: str, quiet_since: datetime, limit: int) -> list[Arrival]:
    """The oldest."""
    return fetch(connection, Arrival, _READY.limit(limit), machine=machine, quiet_since=quiet_since)


def read_segments(
    connection: Connection, machine: str, capture_id: str, numbers: Collection[int]
) -> list[StoredSegment]:
    query = select(segments).where(_of_capture(machine, capture_id), among(segments.c.stretch, numbers))
    return fetch(connection, StoredSegment, query)


def save_segments(connection: Connection, new: Iterable[StoredSegment]) -> None:
    save_all(connection, segments, new)


def segment_clocks_since(
    connection: Connection, machine: str, capture_id: str, pocket: str, since: datetime
) -> list[SegmentClock]:
    """A pocket's segments in time order, from the last closed one before `since`."""
    here = and_(_of_capture(machine, capture_id), segments.c.pocket == pocket)
    closed = select(segments.c.time).where(
        here, segments.c.time < since, segments.c.tool_clock_s.is_not(None)
    )
    start = connection.scalar(closed.order_by(segments.c.time.desc()).limit(1))
    query = select(*(segments.c[name] for name in SegmentClock.__struct_fields__)).where(here)
    query = query.where(segments.c.time >= start) if start else query
    return fetch(connection, SegmentClock, query.order_by(segments.c.time, segments.c.stretch))


def set_unseen(connection: Connection, machine: str, capture_id: str, number: int, minutes: float) -> None:
    row = and_(_of_capture(machine, capture_id), segments.c.stretch == number)
    if number < NO_SEGMENT and not minutes:
        connection.execute(segments.delete().where(row))
    else:
        connection.execute(segments.update().where(row).values(unseen_min=minutes))


_IN_MOUNTING = and_(
    segments.c.machine == mountings.c.machine,
    segments.c.pocket == mountings.c.pocket,
    segments.c.time >= mountings.c.since,
    or_(mountings.c.until.is_(None), segments.c.time < mountings.c.until),
)


def unattributed(
    connection: Connection, machines: Collection[str], since: datetime
) -> list[tuple[str, str, datetime]]:
    """For each pocket, the first segment from `since` that was cut while no tool was known to be there."""
    place = segments.c.machine, segments.c.pocket
    query = select(*place, func.min(segments.c.time)).where(segments.c.machine.in_(machines))
    query = query.where(segments.c.time >= since, ~exists().where(_IN_MOUNTING))
    return [(m, p, time) for m, p, time in connection.execute(query.group_by(*place).order_by(*place))]


_MACHINE_SEGMENT_COLUMNS = [segments.c[name] for name in MachineSegment.__struct_fields__]
_IN_POCKET = (
    select(*_MACHINE_SEGMENT_COLUMNS)
    .where(segments.c.machine == bindparam("machine"), segments.c.pocket == bindparam("pocket"))
    .where(segments.c.time >= bindparam("since"), segments.c.time < bindparam("until"))
    .order_by(segments.c.time, segments.c.capture_id, segments.c.stretch)
)


def segments_in_pocket(
    connection: Connection, machine: str, pocket: str, since: datetime, until: datetime
) -> list[MachineSegment]:
    return fetch(
        connection, MachineSegment, _IN_POCKET, machine=machine, pocket=pocket, since=since, until=until
    )


def is_known_capture(connection: Connection, machine: str, capture_id: str) -> bool:
    row = captures.c.machine == machine, captures.c.capture_id == capture_id
    return bool(connection.scalar(select(exists().where(*row))))


def add_capture(
    connection: Connection, machine: str, capture_id: str, started_at: datetime, outage_since: datetime | None
) -> None:
    times = {"started_at": started_at, "outage_since": outage_since}
    connection.execute(captures.insert().values(machine=machine, capture_id=capture_id, **times))


def outages_since(
    connection: Connection, machines: Collection[str], since: datetime
) -> list[tuple[str, datetime, datetime]]:
    """Each one's machine, start and end."""
    query = select(captures.c.machine, captures.c.outage_since, captures.c.started_at)
    query = query.where(captures.c.machine.in_(machines), captures.c.outage_since.is_not(None))
    return [
        (m, start, end) for m, start, end in connection.execute(query.where(captures.c.started_at > since))
    ]


_EVENT_CLOCKS = select(*(machine_events.c[name] for name in EventClock.__struct_fields__))


def capture_boundary(
    connection: Connection, machine: str, capture_id: str, time: datetime
) -> tuple[EventClock | None, EventClock]:
    """The last event of another capture by `time`, and the first of this one after that."""
    events = machine_events.c
    clocks = _EVENT_CLOCKS.where(events.machine == machine, events.time <= time).limit(1)
    others = clocks.where(events.capture_id != capture_id).order_by(events.time.desc())
    last = fetch_first(connection, EventClock, others)
    own = clocks.where(events.capture_id == capture_id).order_by(events.time, events.sequence)
    return last, fetch(connection, EventClock, own.where(events.time >= last.time) if last else own)[0]


def final_clocks(connection: Connection, machine: str, last: EventClock) -> list[tuple[str, datetime, float]]:
    """For each tool of the capture that ended with `last`: its last event's time, and its clock by then."""
    events = machine_events.c
    query = select(events.tool, func.max(events.time), func.max(events.tool_clock_s))
    query = query.where(events.machine == machine, events.capture_id == last.capture_id)
    row = captures.c.machine == machine, captures.c.capture_id == last.capture_id
    if started_at := connection.scalar(select(captures.c.started_at).where(*row)):
        query = query.where(events.time >= started_at)
    return [(tool, time, clock_s) for tool, time, clock_s in connection.execute(query.group_by(events.tool))]


def _of_capture(machine: str, capture_id: str) -> ColumnElement[bool]:
    return and_(segments.c.machine == machine, segments.c.capture_id == capture_id)
