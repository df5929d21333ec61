"""Tables in the one form that pandas and Polars both take as it is."""

from collections.abc import Iterable, Iterator, Mapping
from datetime import UTC, datetime, tzinfo
from typing import Any

Columns = dict[str, list[Any]]
"""A list of values for each column's name. None stands for a value that is not known."""


def columns_of(rows: Iterable[Mapping[str, Any]], names: Iterable[str], zone: tzinfo = UTC) -> Columns:
    """`names` are there even without rows. A value that is a dict becomes the columns `<name>.<key>`."""
    columns: Columns = {name: [] for name in names}
    count = 0
    for count, row in enumerate(rows, 1):
        for name, value in _cells(row, zone):
            column = columns.setdefault(name, [])
            column += [None] * (count - 1 - len(column))
            column.append(value)
    for column in columns.values():
        column += [None] * (count - len(column))
    return columns


def _cells(row: Mapping[str, Any], zone: tzinfo) -> Iterator[tuple[str, Any]]:
    for name, value in row.items():
        if isinstance(value, dict):
            yield from ((f"{name}.{key}", one) for key, one in value.items())
        elif isinstance(value, tuple | list):
            yield name, " ".join(value)
        elif isinstance(value, datetime):
            yield name, value.astimezone(zone)
        elif value is not None:
            yield name, value
