"""Watches and outages in tables of their own, and what each capture saw beside what counts."""

from datetime import UTC, datetime
from itertools import zip_longest
from typing import Any

import sqlalchemy as sa
from alembic import op

from toolwear_migrations.parts import JSON, TIME, on_timescale

revision = "watches"
down_revision = "names"

_STATE = ("tool", "program", "operation", "execution", "part_count")
_EVENTS = sa.table(
    "machine_events",
    sa.column("time", TIME),
    *map(sa.column, ("machine", "capture_id", "sequence", "kind", *_STATE)),
)
_CAPTURES = sa.table(
    "captures", sa.column("machine"), sa.column("capture_id"), sa.column("outage_since", TIME)
)
_STATUS = sa.table("machine_status", sa.column("machine"), sa.column("time", TIME))

# The planner service counts again what overlaps, and looks again at machines with outages or unnamed cutting.
_OVERLAPS = """
INSERT INTO arrivals
SELECT DISTINCT b.machine, b.capture_id, b.stretch, b.raw_earliest, b.raw_latest, 1
FROM segments a JOIN segments b ON b.machine = a.machine AND b.time >= a.time AND b.time < a.end_time
WHERE b.capture_id <> a.capture_id AND b.stretch >= 0
ON CONFLICT DO NOTHING"""
_REVIEWS = """
INSERT INTO arrivals
SELECT machine, 'upgrade', -1, min(since), min(since), 1 FROM watches
WHERE machine IN (SELECT machine FROM captures WHERE outage_since IS NOT NULL
                  UNION SELECT machine FROM lives WHERE pocket = 'spindle')
GROUP BY machine"""
_ASSESSMENTS = """
INSERT INTO refolds SELECT life_id, :never, 0 FROM conditions WHERE unknown_min > 0 ON CONFLICT DO NOTHING"""


def upgrade() -> None:
    watches = op.create_table(
        "watches",
        sa.Column("machine", sa.Text, primary_key=True),
        sa.Column("capture_id", sa.Text, primary_key=True),
        sa.Column("number", sa.BigInteger, primary_key=True),
        sa.Column("since", TIME, nullable=False),
        sa.Column("until", TIME, nullable=False),
        sa.Column("sight", sa.Text),
        sa.Column("live", sa.Boolean, nullable=False),
        sa.Column("names_tools", sa.Boolean, nullable=False),
        sa.Column("first_state", JSON, nullable=False),
        sa.Column("last_state", JSON, nullable=False),
        sa.Column("health", JSON),
    )
    op.create_index("watches_machine_live_until_idx", "watches", ["machine", "live", "until"])
    op.create_index("watches_machine_names_tools_since_idx", "watches", ["machine", "names_tools", "since"])
    op.create_table(
        "outages",
        sa.Column("machine", sa.Text, primary_key=True),
        sa.Column("until", TIME, primary_key=True),
        sa.Column("since", TIME, nullable=False),
        sa.Column("has_run", sa.Boolean, nullable=False),
        sa.Column("cutting_min", JSON, nullable=False),
    )
    op.add_column("segments", sa.Column("captured_pocket", sa.Text, nullable=False, server_default=""))
    op.add_column("segments", sa.Column("captured", sa.JSON))
    op.add_column("segments", sa.Column("lost_min", sa.Double, nullable=False, server_default="0"))
    op.execute("UPDATE segments SET captured_pocket = pocket, lost_min = unseen_min")

    op.bulk_insert(watches, _watches())
    op.execute(_OVERLAPS)
    op.execute(_REVIEWS)
    op.execute(
        sa.text(_ASSESSMENTS).bindparams(sa.bindparam("never", datetime(9000, 1, 1, tzinfo=UTC), TIME))
    )

    if on_timescale():
        op.execute(
            "CREATE OR REPLACE VIEW dashboards.outages AS SELECT machine, since, until FROM public.outages"
        )
    op.drop_index("captures_machine_outage_since_idx", "captures")
    op.drop_column("captures", "outage_since")
    op.drop_column("captures", "started_at")
    op.add_column("captures", sa.Column("counted_until", TIME))


def _watches() -> list[dict[str, Any]]:
    """One for each capture."""
    connection, events = op.get_bind(), _EVENTS.c
    query = sa.select(
        events.machine,
        events.capture_id,
        sa.func.min(events.time).label("since"),
        sa.func.max(events.time).label("until"),
        (sa.func.count().filter(events.kind != "stretch") > 0).label("live"),
        (sa.func.count().filter(events.tool.not_in(["", "spindle"])) > 0).label("names_tools"),
    )
    query = query.group_by(events.machine, events.capture_id).order_by(events.machine, "since")
    watches = [dict(row) for row in connection.execute(query).mappings()]
    for watch in watches:
        watch |= {"number": 0, "first_state": _state(watch, "since"), "last_state": _state(watch, "until")}

    # Heartbeats have expired, so a capture's last event may be long before its end.
    outage_since = {(machine, name): time for machine, name, time in connection.execute(sa.select(_CAPTURES))}
    last_event = {row.machine: row.time for row in connection.execute(sa.select(_STATUS))}
    live = [watch for watch in watches if watch["live"]]
    for watch, following in zip_longest(live, live[1:]):
        if following and following["machine"] == watch["machine"]:
            end = outage_since.get((watch["machine"], following["capture_id"])) or following["since"]
        else:
            end = last_event.get(watch["machine"], watch["until"])
        watch["until"] = max(watch["until"], end)
    return watches


def _state(watch: dict[str, Any], end: str) -> dict[str, Any]:
    events = _EVENTS.c
    query = sa.select(*(events[name] for name in _STATE)).where(
        events.machine == watch["machine"],
        events.capture_id == watch["capture_id"],
        events.time == watch[end],
    )
    row = op.get_bind().execute(query.order_by(events.sequence.desc()).limit(1)).one()
    return dict(zip(_STATE, row, strict=True))
