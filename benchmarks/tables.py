"""Printing a table as Markdown."""

from collections.abc import Iterable, Sequence


def print_table(header: Sequence[str], lines: Iterable[Sequence[object]]) -> None:
    for line in (header, ["---"] * len(header), *lines):
        print("|", " | ".join(f"{cell:.1f}" if isinstance(cell, float) else str(cell) for cell in line), "|")
    print(flush=True)
