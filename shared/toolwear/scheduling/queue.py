"""The job queue: a CSV with a row for each job, in the order in which each machine runs them."""

from pathlib import Path
from zoneinfo import ZoneInfo

from toolwear.core.errors import ToolwearError
from toolwear.files.tables import TableRow, read_table
from toolwear.scheduling.records import Job

MAX_JOBS = 20_000


def read_queue(source: Path | bytes, zone: ZoneInfo) -> tuple[Job, ...]:
    """Columns: machine, program, parts, and optionally start and minutes_per_part. Times are in `zone`."""
    table = read_table(source, ("machine", "program", "parts"))
    if len(table.rows) > MAX_JOBS:
        raise ToolwearError(f"{table.name} has over {MAX_JOBS:,} jobs. Keep those of the next few weeks.")
    return tuple(_job(row, zone) for row in table)


def _job(row: TableRow, zone: ZoneInfo) -> Job:
    for column in ("machine", "program"):
        if not row.text(column):
            raise row.problem(column, "is empty")
    parts = row.integer("parts", 0, 10**9)
    if parts is None:
        raise row.problem("parts", "is empty. Give the number still to make")
    minutes = row.number("minutes_per_part", 0.001, 1e6)
    return Job(row.text("machine"), row.text("program"), parts, row.time("start", zone), minutes)
