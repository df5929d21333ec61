"""The job queue: a CSV with a row for each job, in the order in which each machine runs them."""

from pathlib import Path
from zoneinfo import ZoneInfo

from toolwear.core.errors import ToolwearError
from toolwear.files.tables import Table, TableRow, read_table
from toolwear.scheduling.records import Job

MAX_JOBS = 20_000
JOB_COLUMNS = ("machine", "program", "parts", "start", "minutes_per_part")
# As the console's page of the queue has them.
_HEADINGS = {"Not before": "start"}
_LEARNT = "from history"


def read_queue_table(source: Path | bytes, name: str = "") -> Table:
    table = read_table(source, JOB_COLUMNS[:3], name=name, aliases=_HEADINGS)
    if len(table.rows) > MAX_JOBS:
        raise ToolwearError(f"{table.name} has over {MAX_JOBS:,} jobs. Keep those of the next few weeks.")
    return table


def job_of(row: TableRow, zone: ZoneInfo) -> Job:
    """A time without an offset is in `zone`."""
    for column in ("machine", "program"):
        if not row.text(column):
            raise row.problem(column, "is empty")
    parts = row.integer("parts", 0, 10**9)
    if parts is None:
        raise row.problem("parts", "is empty. Give the number still to make")
    is_learnt = row.text("minutes_per_part").casefold() == _LEARNT
    minutes = None if is_learnt else row.number("minutes_per_part", 0.001, 1e6)
    return Job(row.text("machine"), row.text("program"), parts, row.time("start", zone), minutes)
