"""Withdrawing the tool `spindle` from a machine that turns out to name its tools."""

from datetime import UTC, datetime

from toolwear.core.register import PLANNER, SPINDLE, RegisterEntry
from toolwear.shop.register import log
from toolwear.store import register
from toolwear.store.database import Connection

_NOTE = "The machine names its tools, so no cutting is counted for this one."


def withdraw_spindle(connection: Connection, machine: str, since: datetime) -> None:
    """One that the planner service entered after `since` is undone. Any other goes to the shelf."""
    now = datetime.now(UTC)
    life = register.life_at(connection, machine, SPINDLE, now)
    if life and life.origin == "discover" and life.started_at >= since:
        entries = register.read_entries(connection, [life.id])
        register.mark_undone(connection, entries[0], PLANNER, now)
        log.take_effect(connection, entries)
    elif life:
        time = max(
            since, *(mounting.since for mounting in register.mountings_of_lives(connection, [life.id]))
        )
        entry = RegisterEntry(
            kind="unmount",
            time=time,
            author=PLANNER,
            recorded_at=now,
            machine=machine,
            pocket=SPINDLE,
            note=_NOTE,
        )
        log.record(connection, [entry])
