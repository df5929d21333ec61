"""What the archive costs an agent: `python -m benchmarks.archive`. The windows are simulated."""

import tempfile
import time
from datetime import UTC, datetime, timedelta
from pathlib import Path

import click
from msgspec.structs import replace

from toolwear.messages.records import Window
from toolwear.plant.file import Plant
from toolwear.shop.archive.archiver import Archiver
from toolwear.shop.archive.files import Archive
from toolwear.signals.channels import Channel
from toolwear.simulation.load import load_windows
from toolwear.store.database import Database

MINUTES = 200
FULL_ARCHIVE_FILES = 12_000  # what 10 GB holds of these windows


def archiving_s(plant: Plant, database: Database, windows: list[Window]) -> float:
    started_s = time.process_time()
    archiver = Archiver(plant, database)
    archiver.offer(windows)
    archiver.close()
    return time.process_time() - started_s


def in_minute(window: Window, minute: int, now: datetime) -> Window:
    return Window(
        replace(window.header, stretch=minute, time=now - timedelta(minutes=minute)), window.channels
    )


def main() -> None:
    minute, now = load_windows(1) * 6, datetime.now(UTC)
    with tempfile.TemporaryDirectory() as folder:
        plant = Plant(data_folder=Path(folder))
        database, archive = Database(plant.database_url), Archive(plant)
        database.migrate()
        archive.contents()  # imports fsspec
        spent_s = sum(  # in parts that the archiver's queue holds
            archiving_s(
                plant, database, [in_minute(w, n, now) for n in range(first, first + 50) for w in minute]
            )
            for first in range(0, MINUTES, 50)
        )
        click.echo(f"Choosing and writing: {1000 * spent_s / MINUTES:.1f} ms of CPU a machine-minute")
        small = Window(
            minute[-1].header, (Channel("force", "force", 1.0, minute[-1].channels[0].samples[:8]),)
        )
        for number in range(FULL_ARCHIVE_FILES):
            header = replace(small.header, machine=f"mill-{number // 60}")
            archive.add(in_minute(Window(header, small.channels), number % 60, now))
        click.echo(f"Tidying {FULL_ARCHIVE_FILES:,} files: {archiving_s(plant, database, []):.2f} s of CPU")


if __name__ == "__main__":
    main()
