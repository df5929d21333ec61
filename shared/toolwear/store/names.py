"""Former names, and the machines that the database knows."""

from collections.abc import Iterable
from datetime import datetime

from sqlalchemy import Connection, func, select, true

from toolwear.core.names import FormerName, Names
from toolwear.store.alert_tables import alerts
from toolwear.store.alerts import lock_alerts
from toolwear.store.life_tables import segments
from toolwear.store.name_tables import former_names
from toolwear.store.plan_tables import plan
from toolwear.store.register_tables import lives
from toolwear.store.rows import fetch, replace_all
from toolwear.store.stream_tables import machine_status


def read_names(connection: Connection) -> Names:
    return Names(fetch(connection, FormerName, select(former_names)))


def save_names(connection: Connection, former: Iterable[FormerName]) -> None:
    replace_all(connection, former_names, former)


def stored_machines(connection: Connection) -> set[str]:
    """Those that have reported or hold a tool. Some may be retired or renamed."""
    holding = select(lives.c.machine).where(lives.c.mounted == true())
    return set(connection.scalars(holding.union(select(machine_status.c.machine))))


def first_cuts(connection: Connection) -> dict[str, datetime]:
    first = select(func.min(segments.c.time)).where(segments.c.machine == machine_status.c.machine)
    rows = connection.execute(select(machine_status.c.machine, first.scalar_subquery()))
    return {machine: time for machine, time in rows if time}


def planned_machines(connection: Connection) -> list[str]:
    """Those of the plant file with which the latest schedule was made."""
    return connection.scalar(select(plan.c.machines)) or []


def close_alerts(connection: Connection, retirement: FormerName) -> None:
    lock_alerts(connection)
    fired = alerts.c.closed_at.is_(None), alerts.c.status.not_in(("pending", "false"))
    update = alerts.update().where(alerts.c.machine == retirement.name, *fired)
    connection.execute(update.values(closed_at=retirement.since, status="closed"))


def reopen_alerts(connection: Connection, retirement: FormerName) -> None:
    """Those of its tools that the retirement closed. A broken tool is still broken."""
    lock_alerts(connection)
    closed = alerts.c.closed_at == retirement.since, alerts.c.status == "closed", alerts.c.tool.is_not(None)
    update = alerts.update().where(alerts.c.machine == retirement.name, *closed)
    connection.execute(update.values(closed_at=None, status="open"))
