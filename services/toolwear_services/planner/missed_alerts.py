"""Listing what happened to the machines while the planner service was down."""

from datetime import datetime, timedelta

from toolwear.core import liveness
from toolwear.plant.file import Plant
from toolwear.shop.alerts.missed import ended_alerts
from toolwear.store.alerts import ALERTS_LOCK, has_alert_since, save_alerts
from toolwear.store.counts import read_planner_status
from toolwear.store.database import Database
from toolwear.store.stream import health_reports, latest_events

_LOOK_BACK = timedelta(minutes=15)  # for a fault that had begun, and was not yet an alert


def list_missed_alerts(plant: Plant, database: Database, now: datetime) -> None:
    """The last plan tells how long nobody looked, so call this before the next is made."""
    with database.read() as connection:
        status = read_planner_status(connection, now, plant.planner.stale_min)
        if status.planned_at is None or not status.stale:
            return
        machines = latest_events(connection)
    for machine in machines:
        with database.read() as connection:
            reports = health_reports(connection, machine, status.planned_at - _LOOK_BACK)
        if ended := list(ended_alerts(plant, machine, reports)):
            with database.write(lock=ALERTS_LOCK) as connection:
                save_alerts(connection, [alert for alert in ended if not has_alert_since(connection, alert)])
        liveness.report_alive()
