"""How much was seen cut in a pocket, or by a life, without waiting for the planner service."""

from datetime import datetime

from sqlalchemy import Connection, select

from toolwear.store.life_tables import segments
from toolwear.store.register import mountings_of_lives


def cutting_in_pocket(
    connection: Connection, machine: str, pocket: str, since: datetime, until: datetime
) -> float:
    """In minutes. Unseen cutting counts only as far as it fits after `since`."""
    cut = segments.c
    query = select(cut.time, cut.cutting_min, cut.unseen_min).where(
        cut.machine == machine, cut.pocket == pocket, cut.time >= since, cut.time < until
    )
    return float(
        sum(
            row.cutting_min + min(row.unseen_min, (row.time - since).total_seconds() / 60)
            for row in connection.execute(query)
        )
    )


def cutting_of_life(connection: Connection, life_id: int, until: datetime) -> float:
    return sum(
        cutting_in_pocket(connection, m.machine, m.pocket, m.since, min(m.until or until, until))
        for m in mountings_of_lives(connection, [life_id])
    )
