"""Counts for the console, which has no time to read every tool of a large plant."""

from collections.abc import Collection
from datetime import datetime, timedelta

import msgspec
from sqlalchemy import Connection, Text, and_, func, or_, select

from toolwear.store.alert_tables import alerts
from toolwear.store.life_tables import conditions
from toolwear.store.plan_tables import plan, schedule, unmet
from toolwear.store.register import IN_SERVICE
from toolwear.store.register_tables import lives
from toolwear.store.rows import fetch

_AT_RISK = select(unmet.c.tool).where(unmet.c.cause.in_(("stock", "technicians", "override")))


class ToolCounts(msgspec.Struct, frozen=True):
    """Of a machine's mounted tools."""

    machine: str
    tools: int = 0
    due: int = 0  # in the schedule
    due_now: int = 0
    near: int = 0  # not in the schedule, yet near their limit or at risk of passing it
    unknown: int = 0  # with no remaining life
    uncertain: int = 0


class PlannerStatus(msgspec.Struct, frozen=True):
    """Whether the planner service is running."""

    planned_at: datetime | None
    fresh_from: datetime  # anything older is stale

    @property
    def stale(self) -> bool:
        return self.planned_at is None or self.planned_at < self.fresh_from


def read_planner_status(connection: Connection, now: datetime, stale_min: float) -> PlannerStatus:
    """`stale_min` applies until the planner service has stored its own value."""
    made_at, stated_min = connection.execute(select(plan.c.made_at, plan.c.stale_min)).first() or (None, None)
    return PlannerStatus(made_at, now - timedelta(minutes=stated_min or stale_min))


def count_tools(
    connection: Connection, now: datetime, uncertain_flags: Collection[str], nearing_share: float
) -> dict[str, ToolCounts]:
    """A tool is uncertain if it has one of `uncertain_flags`, or may have been changed unrecorded."""
    flags = conditions.c.flags.cast(Text)
    flagged = and_(flags != "[]", or_(*(flags.contains(f'"{flag}"') for flag in uncertain_flags)))
    near = or_(conditions.c.life_used >= nearing_share, lives.c.id.cast(Text).in_(_AT_RISK))
    counted = {
        "due": schedule.c.life_id.is_not(None),
        "due_now": schedule.c.start_time <= now,
        "near": and_(schedule.c.life_id.is_(None), near),
        "unknown": conditions.c.remaining_min.is_(None),
        "uncertain": or_(flagged, conditions.c.suspected_change_at.is_not(None)),
    }
    columns = (func.count().filter(holds).label(name) for name, holds in counted.items())
    source = lives.outerjoin(conditions).outerjoin(schedule, schedule.c.life_id == lives.c.id)
    query = select(lives.c.machine, func.count().label("tools"), *columns).select_from(source)
    query = query.where(IN_SERVICE).group_by(lives.c.machine)
    return {counts.machine: counts for counts in fetch(connection, ToolCounts, query)}


def tools_at_risk(connection: Connection) -> set[str]:
    """Those that the schedule cannot change in time, or whose change was overridden."""
    return set(connection.scalars(_AT_RISK))


def count_open_alerts(connection: Connection) -> dict[str, int]:
    """By machine, those that nobody has answered."""
    query = select(alerts.c.machine, func.count()).where(
        alerts.c.closed_at.is_(None), alerts.c.status == "open"
    )
    return dict(connection.execute(query.group_by(alerts.c.machine)).all())
