"""Copying the embedded database while it is in use, and putting a copy back."""

import shutil
import sqlite3
import tempfile
from contextlib import closing
from datetime import UTC, datetime
from pathlib import Path

from sqlalchemy import func, select

from toolwear.core.errors import ToolwearError
from toolwear.store.database import Database
from toolwear.store.stream_tables import machine_events, machine_status

_NOT_EMBEDDED = (
    "This works only with the embedded database. For PostgreSQL, use pg_dump and pg_restore: "
    "see docs/administration/backup.md."
)


def back_up(database: Database, target: Path) -> None:
    """The copy is one moment's state, and appears only once it is whole."""
    if target.exists():
        raise ToolwearError(f"{target} exists already. Name a new file.")
    with database.read() as connection:
        if connection.dialect.name != "sqlite":
            raise ToolwearError(_NOT_EMBEDDED)
        try:
            with tempfile.TemporaryDirectory(dir=target.parent) as folder:
                # Bypasses SQLAlchemy, which would begin a transaction.
                connection.connection.cursor().execute("VACUUM INTO ?", (f"{folder}/copy",))
                Path(folder, "copy").replace(target)
        except (OSError, sqlite3.Error) as error:
            raise ToolwearError(f"Cannot write {target}: {error}") from error


def restore(url: str, backup: Path) -> Path | None:
    """Returns the folder to which the database that was there has been moved."""
    if not url.startswith("sqlite:///"):
        raise ToolwearError(_NOT_EMBEDDED)
    target = Path(url.removeprefix("sqlite:///"))
    aside = target.with_name(f"replaced-{datetime.now(UTC):%Y%m%dT%H%M%SZ}") if target.exists() else None
    try:
        target.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=target.parent) as folder:
            copy = Path(shutil.copyfile(backup, Path(folder, "copy")))
            if not _is_whole(copy):
                raise ToolwearError(f"{backup} is damaged, or is not a toolwear backup.")
            if aside:
                _check_unused(target)
                aside.mkdir()
            # A journal that stayed would be played into the backup, and damage it.
            for part in (Path(f"{target}{suffix}") for suffix in ("-wal", "-shm", "")):
                if aside and part.exists():
                    part.replace(aside / part.name)
                part.unlink(missing_ok=True)
            copy.replace(target)
    except OSError as error:
        raise ToolwearError(f"Cannot restore {backup}: {error}") from error
    return aside


def last_heard(url: str) -> dict[str, datetime]:
    """The time of each machine's last heartbeat, or of its last event where the heartbeats have expired."""
    events, status = machine_events.c, machine_status.c
    heartbeat = select(func.max(events.time)).where(
        events.machine == status.machine, events.kind == "heartbeat"
    )
    query = select(status.machine, func.coalesce(heartbeat.scalar_subquery(), status.time))
    with closing(Database(url)) as database, database.read() as connection:
        return dict(connection.execute(query).all())


def _is_whole(path: Path) -> bool:
    try:
        with closing(sqlite3.connect(path)) as connection:
            connection.execute("SELECT 1 FROM alembic_version, segments LIMIT 1").fetchall()
            return connection.execute("PRAGMA integrity_check").fetchall() == [("ok",)]
    except sqlite3.DatabaseError:
        return False


def _check_unused(path: Path) -> None:
    try:
        with closing(sqlite3.connect(path, timeout=1)) as connection:
            connection.executescript("PRAGMA locking_mode = EXCLUSIVE; BEGIN EXCLUSIVE; COMMIT")
    except sqlite3.DatabaseError as error:  # any other error means that it is damaged
        if error.sqlite_errorname.startswith("SQLITE_BUSY"):
            raise ToolwearError("The database is in use. Stop toolwear first.") from error
