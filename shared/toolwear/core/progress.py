"""Progress on standard error."""

import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import TypeVar

from rich.console import Console
from rich.progress import BarColumn, MofNCompleteColumn, Progress, TextColumn, TimeElapsedColumn

Item = TypeVar("Item")


@contextmanager
def progress_bar(label: str, total: int, shown: bool) -> Iterator[Callable[[str], None]]:
    """Yields a function that counts one step and sets the note beside the bar."""
    columns = (
        TextColumn("{task.description}", markup=False),
        BarColumn(bar_width=20),
        MofNCompleteColumn(),
        TimeElapsedColumn(),
        TextColumn("{task.fields[note]}", markup=False),
    )
    with Progress(*columns, console=Console(stderr=True), disable=not shown, redirect_stdout=False) as bar:
        task = bar.add_task(label, total=total, note="")
        yield lambda note: bar.update(task, advance=1, note=note)


def counted(label: str, items: Sequence[Item]) -> Iterator[Item]:
    """Yields the items, with a progress bar if standard error is a terminal."""
    with progress_bar(label, len(items), sys.stderr.isatty()) as advance:
        for item in items:
            yield item
            advance("")
