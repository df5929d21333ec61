"""The file of the job queue."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from difflib import SequenceMatcher

import msgspec

from toolwear.core.errors import ToolwearError
from toolwear.files.tables import Table, TableRow, write_table
from toolwear.plant.file import Plant
from toolwear.scheduling.queue import JOB_COLUMNS, job_of
from toolwear.scheduling.records import Job
from toolwear.shop.register.entry_builder import EntryBuilder
from toolwear.shop.register.exchange.report import AGAIN, SheetReport, listed, on_line
from toolwear.shop.register.exchange.stamps import STAMP, is_unedited, read_stamps, stamp_now
from toolwear.shop.register.queue import current_queue, queue_of, record_queue
from toolwear.store.database import Database
from toolwear.store.register import latest_entry, read_entries


def export_queue(plant: Plant, database: Database) -> bytes:
    with database.read() as connection:
        entry, jobs = latest_entry(connection, "queue"), current_queue(connection, plant).jobs
        stamp = stamp_now(EntryBuilder(connection, plant)).written(of=entry.id if entry else 0)
    return write_table((*JOB_COLUMNS, STAMP), (_cells(job, plant) | {STAMP: stamp} for job in jobs))


def import_jobs(builder: EntryBuilder, table: Table, report: SheetReport) -> None:
    """An export replaces the jobs of those machines whose rows were edited. Any other file replaces all."""
    connection, plant = builder.connection, builder.plant
    current = current_queue(connection, plant)
    exports = {stamp.of for stamp in read_stamps(builder, table).values()}
    if len(exports) > 1:
        raise ToolwearError(f"{table.name} has rows from exports of different queues. Export again.")
    exported = next((e for e in read_entries(connection, exports) if e.kind == "queue"), None)
    now = _by_machine(current.jobs)
    was = _by_machine(queue_of(connection, exported).jobs) if exported else now
    rows: defaultdict[str, list[TableRow]] = defaultdict(list)
    stated: defaultdict[str, list[Job]] = defaultdict(list)
    for row in table:
        job = job_of(row, plant.timezone)
        with on_line(row):
            machine = builder.machine(job.machine)
        program = job.program
        if exported and program[0].isdigit():  # a spreadsheet saves 0012 as 12
            alike = [j.program for j in was[machine] if is_unedited(program, j.program)]
            program = alike[0] if alike and program not in alike else program
        rows[machine].append(row)
        stated[machine].append(msgspec.structs.replace(job, machine=machine, program=program))
    jobs: list[Job] = []
    for machine in dict.fromkeys([*stated, *now]):
        if stated[machine] in (was[machine], now[machine]):
            jobs += now[machine]
        elif now[machine] != was[machine]:
            why = f"The file changes this machine's jobs, but so has the shop since. {AGAIN}"
            report.leave(next(iter(rows[machine]), None), machine, why)
            report.unchanged -= len(rows[machine][1:])  # its other rows are not applied either
            jobs += now[machine]
        else:
            _report(report, plant, rows[machine], now[machine], stated[machine])
            jobs += stated[machine]
    if exported is None:
        record_queue(builder, jobs)
    elif report.changes:
        # An export shows the parts as they were loaded, so those made since then still count against them.
        before, after = _parts(current.jobs), _parts(jobs)
        record_queue(
            builder, jobs, {key: time for key, time in current.since.items() if before[key] == after[key]}
        )


def _report(
    report: SheetReport, plant: Plant, rows: Sequence[TableRow], old: Sequence[Job], new: Sequence[Job]
) -> None:
    matcher = SequenceMatcher(None, [job.program for job in old], [job.program for job in new])
    for _, old_from, old_to, new_from, new_to in matcher.get_opcodes():
        olds, news = old[old_from:old_to], new[new_from:new_to]
        if [job.program for job in olds] == [job.program for job in news]:
            for row, one, other in zip(rows[new_from:new_to], olds, news, strict=True):
                before, after = _cells(one, plant), _cells(other, plant)
                for column in JOB_COLUMNS:
                    if before[column] != after[column]:
                        report.change(
                            row, f"{one.machine} {one.program}", column, before[column], after[column]
                        )
            continue
        for job in olds:
            report.change(None, f"{job.machine} {job.program}", "", _details(job, plant), None)
        for row, job in zip(rows[new_from:new_to], news, strict=True):
            report.change(row, f"{job.machine} {job.program}", "", None, _details(job, plant))


def _cells(job: Job, plant: Plant) -> dict[str, object]:
    return msgspec.structs.asdict(job) | {"start": job.start and job.start.astimezone(plant.timezone)}


def _details(job: Job, plant: Plant) -> str:
    return listed({column: cell for column, cell in _cells(job, plant).items() if column in JOB_COLUMNS[2:]})


def _by_machine(jobs: Iterable[Job]) -> defaultdict[str, list[Job]]:
    grouped = defaultdict(list)
    for job in jobs:
        grouped[job.machine].append(job)
    return grouped


def _parts(jobs: Sequence[Job]) -> defaultdict[tuple[str, str], float | None]:
    """Of each machine's first job of each program."""
    return defaultdict(lambda: None, {(job.machine, job.program): job.parts for job in jobs[::-1]})
