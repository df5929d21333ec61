"""What every page of the console shows: the planner service's status, and the open alerts."""

from datetime import datetime, timedelta

import msgspec
from sqlalchemy import Connection, func, select

from toolwear.store.alert_tables import alerts
from toolwear.store.plan_tables import plan


class PlannerStatus(msgspec.Struct, frozen=True):
    """Whether the planner service is running."""

    planned_at: datetime | None
    fresh_from: datetime  # anything older is stale
    planned_until: datetime | None = None  # the horizon's end

    @property
    def stale(self) -> bool:
        return self.planned_at is None or self.planned_at < self.fresh_from


def read_planner_status(connection: Connection, now: datetime, stale_min: float) -> PlannerStatus:
    """`stale_min` applies until the planner service has stored its own value."""
    query = select(plan.c.made_at, plan.c.stale_min, plan.c.until)
    made_at, stated_min, until = connection.execute(query).first() or (None, None, None)
    return PlannerStatus(made_at, now - timedelta(minutes=stated_min or stale_min), until)


def count_open_alerts(connection: Connection) -> dict[str, int]:
    """By machine, those that nobody has answered."""
    query = select(alerts.c.machine, func.count()).where(
        alerts.c.closed_at.is_(None), alerts.c.status == "open"
    )
    return dict(connection.execute(query.group_by(alerts.c.machine)).all())
