"""The lives that people have measured or labelled, and their segments."""

from collections import defaultdict
from collections.abc import Collection
from datetime import datetime

import msgspec
from sqlalchemy import ColumnElement, Connection, Integer, Subquery, and_, func, or_, select, true

from toolwear.core.register import Mounting, ToolLife
from toolwear.life.condition import MachineSegment, ToolCondition
from toolwear.life.records import Segment
from toolwear.store.life_tables import (
    NO_POCKET,
    conditions,
    segments,
    tool_states,
    wear_curve,
)
from toolwear.store.models import Target
from toolwear.store.register import NOT_UNDONE
from toolwear.store.register_tables import entries, lives, mountings
from toolwear.store.rows import among, fetch
from toolwear.store.schema import Time

_FIRST_SEGMENTS = 3  # which give a tool its baseline
_MEASURED = entries.c.wear_um.is_not(None)
_LABELS = or_(_MEASURED, entries.c.wear_class.is_not(None), entries.c.chip.is_not(None))
_JUDGED = or_(entries.c.verdict.is_not(None), entries.c.reason.is_not(None))
# The log is mostly changes without a label; naming the kinds lets the database use its index.
_LABELLING = entries.c.kind.in_(("measure", "label", "replace", "regrind", "index"))


class LifeSegment(MachineSegment, frozen=True, kw_only=True):
    """A segment as the planner has attributed it."""

    capture_id: str
    stretch: int
    age_min: float  # at its end


class Turnover(msgspec.Struct, frozen=True):
    tool_type: str
    lives: int
    first_start: datetime


def label_times(connection: Connection, since: datetime) -> dict[int, list[datetime]]:
    """By life."""
    query = select(entries.c.life_id, entries.c.time).where(_LABELLING, _LABELS, NOT_UNDONE)
    times = defaultdict(list)
    for life_id, time in connection.execute(query.where(entries.c.time >= since)):
        times[life_id].append(time)
    return {life_id: own for life_id, own in times.items() if life_id is not None}


def notable_mountings(connection: Connection, life_ids: Collection[int], since: datetime) -> list[Mounting]:
    """All those of these lives, and any other that had not ended by `since`."""
    recent = or_(mountings.c.until.is_(None), mountings.c.until >= since)
    return fetch(connection, Mounting, select(mountings).where(recent | among(mountings.c.life_id, life_ids)))


def labelled_lives(
    connection: Connection,
    targets: Collection[Target] | None,
    limit: int,
    until: datetime | None = None,
    *,
    judged: bool = False,
) -> list[ToolLife]:
    """Those labelled last come first. None is the whole plant.

    The labels are wear, classes and chip forms. With `judged` they are verdicts and the reasons for ends.
    """
    labels = _JUDGED if judged else _LABELS
    query = select(entries.c.life_id, func.max(entries.c.time).label("time"))
    query = query.where(_LABELLING, labels, NOT_UNDONE, entries.c.recorded_at < until if until else true())
    last = query.group_by(entries.c.life_id).subquery()
    found = select(lives).join(last, last.c.life_id == lives.c.id).where(_within(targets))
    return fetch(connection, ToolLife, found.order_by(last.c.time.desc(), lives.c.id.desc()).limit(limit))


def read_conditions(connection: Connection, life_ids: Collection[int]) -> dict[int, ToolCondition]:
    found = fetch(connection, ToolCondition, select(conditions).where(among(conditions.c.life_id, life_ids)))
    return {condition.life_id: condition for condition in found}


def segments_of_life(connection: Connection, life_id: int) -> list[LifeSegment]:
    """In time order."""
    return _segments_at(connection, select(wear_curve).where(wear_curve.c.life_id == life_id).subquery())


def thinned_segments(
    connection: Connection, life_id: int, count: int, times: Collection[datetime], until: datetime
) -> list[LifeSegment]:
    """So many of those before `until`, evenly spread, with the first few and the last before each time."""
    curve = wear_curve.c
    order = curve.time, curve.cutting_min
    numbered = select(
        *curve["machine", "pocket", "time", "cutting_min"],
        func.row_number(type_=Integer).over(order_by=order).label("place"),
        func.count().over().label("total"),
        func.lead(curve.time, type_=Time).over(order_by=order).label("next_time"),
    )
    point = numbered.where(curve.life_id == life_id, curve.time < until).subquery().c
    is_spread = point.place * count // point.total > (point.place - 1) * count // point.total
    is_before = (and_(point.time < time, point.next_time >= time) for time in times)
    kept = select(*point).where(or_(point.place <= _FIRST_SEGMENTS, is_spread, *is_before))
    return _segments_at(connection, kept.subquery())


def _segments_at(connection: Connection, points: Subquery) -> list[LifeSegment]:
    point, names = points.c, (*MachineSegment.__struct_fields__, "capture_id", "stretch")
    same = and_(*(segments.c[name] == point[name] for name in ("machine", "pocket", "time")))
    query = select(*segments.c[names], point.cutting_min.label("age_min")).join_from(points, segments, same)
    found = fetch(connection, LifeSegment, query.order_by(point.time, point.cutting_min))
    return list({(segment.capture_id, segment.stretch): segment for segment in found}.values())


def cutting_before(connection: Connection, life_id: int, time: datetime) -> tuple[int, float | None]:
    """How many segments the life had by then, and its age."""
    query = select(func.count(), func.max(wear_curve.c.cutting_min))
    count, age_min = connection.execute(
        query.where(wear_curve.c.life_id == life_id, wear_curve.c.time < time)
    ).one()
    return count, age_min


def latest_segments(connection: Connection, machine: str, count: int) -> list[MachineSegment]:
    query = select(*(segments.c[name] for name in MachineSegment.__struct_fields__))
    query = query.where(segments.c.machine == machine, segments.c.pocket != NO_POCKET)
    query = query.order_by(segments.c.time.desc())
    return fetch(connection, MachineSegment, query.limit(count))


def last_segments_of_tools(connection: Connection, targets: Collection[Target], count: int) -> list[Segment]:
    """The last segment of each of the mounted tools that cut last."""
    query = select(lives.c.machine, lives.c.pocket).join(conditions).where(lives.c.mounted == true())
    query = query.where(_within(targets), conditions.c.time.is_not(None)).order_by(conditions.c.time.desc())
    found: list[object] = []
    for machine, pocket in connection.execute(query.limit(count)).all():
        last = select(segments.c.summary).where(segments.c.machine == machine, segments.c.pocket == pocket)
        found += connection.scalars(last.order_by(segments.c.time.desc()).limit(1))
    return msgspec.convert(found, list[Segment])


def machines_using(connection: Connection, tool_type: str) -> list[str]:
    query = select(lives.c.machine).where(lives.c.tool_type == tool_type, lives.c.mounted == true())
    return list(connection.scalars(query.distinct()))


def running_versions(connection: Connection, target: Target) -> dict[int, tuple[str, ...]]:
    """For each life that has not ended, the bundles that it stays on. None yet if it has not cut."""
    query = select(lives.c.id, tool_states.c.versions, tool_states.c.has_cut).join(tool_states)
    rows = connection.execute(query.where(lives.c.ended_at.is_(None), _within([target])))
    return {life_id: tuple(versions.values()) if has_cut else () for life_id, versions, has_cut in rows}


def delete_states(connection: Connection, life_ids: Collection[int]) -> None:
    connection.execute(tool_states.delete().where(among(tool_states.c.life_id, life_ids)))


def turnover(connection: Connection, since: datetime) -> list[Turnover]:
    """The lives of each type that have ended since then."""
    columns = func.count().label("lives"), func.min(lives.c.started_at).label("first_start")
    query = select(lives.c.tool_type, *columns).where(
        lives.c.tool_type.is_not(None), lives.c.ended_at >= since
    )
    return fetch(connection, Turnover, query.group_by(lives.c.tool_type))


def _within(targets: Collection[Target] | None) -> ColumnElement[bool]:
    if targets is None:
        return true()
    return or_(
        *(
            lives.c[scope].in_([t.name for t in targets if t.scope == scope])
            for scope in ("machine", "tool_type")
        )
    )
