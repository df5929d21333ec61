"""The job queue: the file that the plant file names, else the last one that somebody loaded."""

from datetime import UTC, datetime
from pathlib import Path

import msgspec

from toolwear.core.errors import ToolwearError
from toolwear.core.register import RegisterEntry
from toolwear.plant.file import Plant
from toolwear.scheduling.queue import read_queue
from toolwear.scheduling.records import Job
from toolwear.shop.register.actions import Register
from toolwear.shop.register.checks import spelling_of
from toolwear.store.database import Connection
from toolwear.store.names import read_names
from toolwear.store.register import add_entry, latest_entry


def load_queue(register: Register, source: Path | bytes | None) -> RegisterEntry:
    """Replaces the queue. None empties it."""
    plant = register.plant
    if plant.schedule.queue:
        raise ToolwearError(
            f"The queue is read from {plant.schedule.queue}, which the plant file names. Edit that file."
        )
    jobs = () if source is None else read_queue(source, plant.timezone)
    with register.transaction() as builder:
        jobs = tuple(msgspec.structs.replace(job, machine=builder.machine(job.machine)) for job in jobs)
        note = f"{len(jobs)} {'job' if len(jobs) == 1 else 'jobs'}"
        entry = builder.entry("queue", definition={"jobs": msgspec.to_builtins(jobs)}, note=note)
        return add_entry(builder.connection, entry)


def current_queue(connection: Connection, plant: Plant) -> tuple[tuple[Job, ...], datetime | None]:
    """The jobs, and when they were the ones still to do. Raises ToolwearError if the file is bad."""
    (jobs, queued_at), renamed = _as_loaded(connection, plant), read_names(connection).renamed("machine")
    now_called = {name: renamed.get(spelling_of(name, renamed), name) for name in {j.machine for j in jobs}}
    return tuple(msgspec.structs.replace(job, machine=now_called[job.machine]) for job in jobs), queued_at


def _as_loaded(connection: Connection, plant: Plant) -> tuple[tuple[Job, ...], datetime | None]:
    if path := plant.schedule.queue:
        return read_queue(path, plant.timezone), datetime.fromtimestamp(path.stat().st_mtime, UTC)
    entry = latest_entry(connection, "queue")
    if entry is None or entry.definition is None:
        return (), None
    return msgspec.convert(entry.definition["jobs"], tuple[Job, ...]), entry.time
