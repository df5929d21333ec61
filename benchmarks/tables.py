"""Printing a table as Markdown."""

from collections.abc import Iterable, Sequence
from itertools import chain


def print_table(header: Sequence[str], lines: Iterable[Sequence[object]]) -> None:
    for line in chain([header, ["---"] * len(header)], lines):
        cells = (f"{cell:.1f}" if isinstance(cell, float) else str(cell) for cell in line)
        print("|", " | ".join(cells), "|", flush=True)
    print(flush=True)
