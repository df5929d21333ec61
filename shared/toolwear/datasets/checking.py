"""Naming what is wrong with a data set."""

import difflib
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path

from toolwear.core.errors import ToolwearError
from toolwear.core.register import END_OF_LIFE_REASONS
from toolwear.datasets.dataset import (
    Dataset,
    DatasetRow,
    channel_columns,
    load_readable_rows,
    read_cuts_table,
)
from toolwear.datasets.recording_checks import RecordingChecks, on_lines
from toolwear.datasets.writing import COLUMNS
from toolwear.files.tables.text import name_key

FEWEST_GROUPS = 3
LARGEST_FALL_UM = 20
SMALLEST_WEAR_RANGE_UM = 5
_COUNTED = {
    **{label: f"{label} labels" for label in ("wear_um", "wear_class", "chip", "ended")},
    "gauge_um": "measurements",
    "verdict": "verdicts",
}


@dataclass(frozen=True, slots=True)
class DatasetReport:
    """Errors lose rows or invalidate the figures. Warnings limit what a model can learn."""

    summary: str
    errors: list[str]
    warnings: list[str]


def check_dataset(
    path: Path, progress: Callable[[Sequence[DatasetRow]], Iterable[DatasetRow]] = iter
) -> DatasetReport:
    """Reads every recording once, block by block."""
    try:
        dataset, errors = load_readable_rows(path)
    except ToolwearError as error:
        return DatasetReport("The data set cannot be read.", [str(error)], [])
    recordings = RecordingChecks(dataset)
    for row in progress(dataset.rows):
        recordings.add(row)
    warnings = [*_columns(dataset), *_labels(dataset), *_wear(dataset), *_ends(dataset), *_splits(dataset)]
    return DatasetReport(summary_of(dataset), errors + recordings.errors(), warnings + recordings.warnings())


def summary_of(dataset: Dataset) -> str:
    rows = dataset.rows
    counts = {
        "rows": len(rows),
        "tools": len({row.tool for row in rows}),
        "groups": len({row.group for row in rows}),
        "channels": len(dataset.channels),
    }
    stated = {
        "machines": len({row.machine for row in rows} - {""}),
        "tool types": len({row.tool_type for row in rows} - {""}),
        **{name: sum(getattr(row, column) is not None for row in rows) for column, name in _COUNTED.items()},
    }
    counts |= {name: count for name, count in stated.items() if count}
    listed = ", ".join(f"{count:,} {name[:-1] if count == 1 else name}" for name, count in counts.items())
    return f"{dataset.name}{' (simulated)' * dataset.simulated}: {listed}."


def _columns(dataset: Dataset) -> Iterator[str]:
    table = read_cuts_table(dataset.folder)
    files, values = channel_columns(table, dataset.channels)
    known = set(map(name_key, (*COLUMNS, *files, *values)))
    unknown = [column for column in table.columns if name_key(column) not in known]
    for column in unknown[:20]:
        hint = "".join(f" Is it {like}?" for like in difflib.get_close_matches(column[:100], COLUMNS, 1))
        yield f"The column {column!r} is not used." + (
            " No channel has that name." if "." in column else hint
        )
    if len(unknown) > 20:
        yield f"{len(unknown) - 20} more columns are not used."
    if bare := [row for row in dataset.rows if not row.has_recording and not row.values]:
        yield f"There is neither a file nor a per-cut value {on_lines(bare)}."


def _labels(dataset: Dataset) -> Iterator[str]:
    if all(getattr(row, column) is None for row in dataset.rows for column in _COUNTED):
        yield (
            "No row has wear_um, ended, wear_class or chip. "
            "The data set can be used to predict, but not to train."
        )
    tools_of: defaultdict[str, set[str]] = defaultdict(set)
    for row in dataset.rows:
        if row.wear_class and row.wear_class != "idle":
            tools_of[row.wear_class].add(row.tool)
    if single := [wear_class for wear_class, tools in tools_of.items() if len(tools) == 1]:
        yield (
            f"Some wear classes occur in only one tool ({', '.join(single)}), "
            "so a model may learn to recognise that tool instead of its wear."
        )


def _wear(dataset: Dataset) -> Iterator[str]:
    gauge_um = [row.gauge_um for row in dataset.rows if row.gauge_um is not None]
    if gauge_um and max(gauge_um) < SMALLEST_WEAR_RANGE_UM:
        yield f"The highest gauge_um is {max(gauge_um):g}. If that is millimetres, multiply by 1000."
    wear_um = [row.wear_um for row in dataset.rows if row.wear_um is not None]
    if not wear_um:
        return
    if max(wear_um) < SMALLEST_WEAR_RANGE_UM:
        yield f"The highest wear_um is {max(wear_um):g}. If that is millimetres, multiply by 1000."
    elif dataset.wear_limit_um is None:
        yield "dataset.toml has no wear_limit_um, so remaining life cannot be judged."
    elif max(wear_um) < dataset.wear_limit_um:
        yield (
            f"No tool reaches the wear limit of {dataset.wear_limit_um:g} um. "
            f"The highest wear is {max(wear_um):g} um."
        )
    if untimed := [row for row in dataset.rows if row.cutting_min is None]:
        yield f"There is no cutting_min {on_lines(untimed)}. Without it, the tool's age is not known."
    falls = [
        row
        for rows in dataset.by_tool().values()
        for (_, before_um), (row, after_um) in pairwise(
            (one, one.wear_um) for one in rows if one.wear_um is not None
        )
        if before_um - after_um > LARGEST_FALL_UM
    ]
    if falls:
        yield f"Wear falls by over {LARGEST_FALL_UM} um {on_lines(falls)}. A new edge needs a new tool name."


def _ends(dataset: Dataset) -> Iterator[str]:
    """Of a set whose lives are known by their ends alone."""
    ends = {tool: rows[-1].ended for tool, rows in dataset.by_tool().items()}
    if not any(ends.values()) or any(row.wear_um is not None for row in dataset.rows):
        return
    if not set(ends.values()) & set(END_OF_LIFE_REASONS):
        yield (
            f"No tool's ended is one of {', '.join(END_OF_LIFE_REASONS)}. "
            "So the data set shows only that the tools last at least as long as they cut."
        )
    if unended := [tool for tool, reason in ends.items() if not reason]:
        yield f"Some tools have no ended ({', '.join(unended[:5])}), so their lives are not known."
    if untimed := [row for row in dataset.rows if row.cutting_min is None]:
        yield f"There is no cutting_min {on_lines(untimed)}. Without it, the tool's age is not known."


def _splits(dataset: Dataset) -> Iterator[str]:
    if (groups := len({row.group for row in dataset.rows})) < FEWEST_GROUPS:
        yield f"Held-out figures need at least {FEWEST_GROUPS} tools or groups, and this set has {groups}."
    tools = dataset.by_tool()
    if spread := [tool for tool, rows in tools.items() if len({row.group for row in rows}) > 1]:
        yield (
            f"Some tools are in more than one group ({', '.join(spread[:5])}), so a model may be "
            "tested on a tool that it was trained on. Put each tool in one group."
        )
    if len(tools) == groups == len(dataset.rows) > FEWEST_GROUPS:
        yield (
            "Every row names a different tool. If some rows are of the same tool, give them the same name, "
            "or held-out figures will look too good."
        )
