"""Questions about the database itself. None of them writes."""

from dataclasses import dataclass
from pathlib import Path
from time import time

from sqlalchemy import make_url, text
from sqlalchemy.exc import DatabaseError

from toolwear.core.errors import ToolwearError
from toolwear.store.database import Database
from toolwear.store.migration import is_current


@dataclass(frozen=True, slots=True)
class DatabaseStatus:
    where: str  # without the password
    is_current: bool
    clock_ahead_s: float | None = None
    lacks_timescale: bool = False


def database_status(address: str) -> DatabaseStatus:
    """Raises ToolwearError where the database cannot be used."""
    # Opening an SQLite file that is not there would create it.
    if address.startswith("sqlite:///") and not (file := Path(make_url(address).database or "")).exists():
        return DatabaseStatus(f"SQLite at {file}", is_current=False)
    database = Database(address)
    try:
        with database.read() as connection:
            url, current = connection.engine.url, is_current(connection)
            if connection.dialect.name == "sqlite":
                return DatabaseStatus(f"SQLite at {url.database}", current)
            offered = connection.scalar(
                text("SELECT 1 FROM pg_available_extensions WHERE name = 'timescaledb'")
            )
            ahead_s = connection.execute(text("SELECT clock_timestamp()")).scalar_one().timestamp() - time()
            return DatabaseStatus(f"PostgreSQL at {url.host}/{url.database}", current, ahead_s, not offered)
    except DatabaseError as error:
        raise ToolwearError(f"The database cannot be read: {str(error.orig).strip()}") from error
    finally:
        database.close()
