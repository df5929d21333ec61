"""Questions about the database itself. None of them writes."""

from dataclasses import dataclass
from datetime import datetime
from pathlib import Path
from time import time

from sqlalchemy import func, make_url, select, text
from sqlalchemy.exc import DatabaseError

from toolwear.core.errors import ToolwearError
from toolwear.store.database import Database
from toolwear.store.migration import is_current
from toolwear.store.stream_tables import machine_status


@dataclass(frozen=True, slots=True)
class DatabaseStatus:
    where: str  # without the password
    is_current: bool
    clock_ahead_s: float | None = None
    lacks_timescale: bool = False
    newest_event: datetime | None = None


def database_status(address: str) -> DatabaseStatus:
    """Raises ToolwearError where the database cannot be used."""
    # Opening an SQLite file that is not there would create it.
    if address.startswith("sqlite:///") and not (file := Path(make_url(address).database or "")).exists():
        return DatabaseStatus(f"SQLite at {file}", is_current=False)
    database = Database(address)
    try:
        with database.read() as connection:
            url, current = connection.engine.url, is_current(connection)
            newest = connection.scalar(select(func.max(machine_status.c.time))) if current else None
            if connection.dialect.name == "sqlite":
                return DatabaseStatus(f"SQLite at {url.database}", current, newest_event=newest)
            offered = connection.scalar(
                text("SELECT 1 FROM pg_available_extensions WHERE name = 'timescaledb'")
            )
            ahead_s = connection.execute(text("SELECT clock_timestamp()")).scalar_one().timestamp() - time()
            return DatabaseStatus(
                f"PostgreSQL at {url.host}/{url.database}", current, ahead_s, not offered, newest
            )
    except DatabaseError as error:
        raise ToolwearError(f"The database cannot be read: {str(error.orig).strip()}") from error
    finally:
        database.close()
