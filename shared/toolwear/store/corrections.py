"""The corrections by which agents date messages. The first that is stored stands, so a replay finds it."""

from datetime import datetime

import msgspec
from sqlalchemy import Connection, select

from toolwear.store.database import upsert
from toolwear.store.rows import fetch_first
from toolwear.store.stream_tables import corrections


class Correction(msgspec.Struct, frozen=True):
    machine: str
    capture_id: str
    minute: int  # since 1970, by the messages' own times
    add_s: float
    lead_s: float  # of the messages' own times over their arrival
    stored_at: datetime


def latest_correction(
    connection: Connection, machine: str, capture_id: str, minute: int
) -> Correction | None:
    """That minute's, or else the capture's last before it."""
    row = corrections.c
    query = select(corrections).where(row.machine == machine, row.capture_id == capture_id)
    query = query.where(row.minute <= minute).order_by(row.minute.desc()).limit(1)
    return fetch_first(connection, Correction, query)


def settle_correction(connection: Connection, proposed: Correction) -> Correction:
    """Returns the one that stands, which another agent may have stored first."""
    row = msgspec.structs.asdict(proposed)
    connection.execute(upsert(connection, corrections).on_conflict_do_nothing(), row)
    return latest_correction(connection, proposed.machine, proposed.capture_id, proposed.minute) or proposed
