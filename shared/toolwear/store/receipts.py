"""The console's receipts, by number."""

from datetime import datetime
from typing import Any

from sqlalchemy import Connection, select

from toolwear.store.database import upsert
from toolwear.store.register_tables import receipts


def reserve_receipt(connection: Connection, number: str, now: datetime, forget_before: datetime) -> bool:
    """False if the number is taken."""
    connection.execute(receipts.delete().where(receipts.c.made_at < forget_before))
    insert = upsert(connection, receipts).values(number=number, made_at=now).on_conflict_do_nothing()
    return connection.scalar(insert.returning(receipts.c.number)) is not None


def save_receipt(connection: Connection, number: str, content: object) -> None:
    connection.execute(receipts.update().where(receipts.c.number == number).values(content=content))


def drop_receipt(connection: Connection, number: str) -> None:
    connection.execute(receipts.delete().where(receipts.c.number == number))


def read_receipt(connection: Connection, number: str) -> Any:
    """None also while it is only reserved."""
    return connection.scalar(select(receipts.c.content).where(receipts.c.number == number))
