"""Naming what is wrong with a data set."""

import difflib
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path

from toolwear.core.errors import ToolwearError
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


@dataclass(frozen=True, slots=True)
class DatasetReport:
    """Errors lose rows or spoil the figures. Warnings limit what the data can teach."""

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
        return DatasetReport("Not readable.", [str(error)], [])
    recordings = RecordingChecks(dataset)
    for cut in progress(dataset.rows):
        recordings.add(cut)
    warnings = [*_columns(dataset), *_labels(dataset), *_wear(dataset), *_splits(dataset)]
    return DatasetReport(summary_of(dataset), errors + recordings.errors(), warnings + recordings.warnings())


def summary_of(dataset: Dataset) -> str:
    cuts = dataset.rows
    counts = {
        "rows": len(cuts),
        "tools": len({cut.tool for cut in cuts}),
        "groups": len({cut.group for cut in cuts}),
        "channels": len(dataset.channels),
        **{
            f"{label} labels": count
            for label in ("wear_um", "wear_class", "chip")
            if (count := sum(getattr(cut, label) is not None for cut in cuts))
        },
    }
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
    if bare := [cut for cut in dataset.rows if not cut.has_recording and not cut.values]:
        yield f"There is neither a file nor a per-cut value {on_lines(bare)}."


def _labels(dataset: Dataset) -> Iterator[str]:
    if all(cut.wear_um is None and not cut.wear_class and not cut.chip for cut in dataset.rows):
        yield "No row has wear_um, wear_class or chip. The set can be predicted, but not trained on."
    tools_of: defaultdict[str, set[str]] = defaultdict(set)
    for cut in dataset.rows:
        if cut.wear_class and cut.wear_class != "idle":
            tools_of[cut.wear_class].add(cut.tool)
    if single := [wear_class for wear_class, tools in tools_of.items() if len(tools) == 1]:
        yield f"A class is one tool ({', '.join(single)}): a model may learn that tool, not its wear."


def _wear(dataset: Dataset) -> Iterator[str]:
    wear_um = [cut.wear_um for cut in dataset.rows if cut.wear_um is not None]
    if not wear_um:
        return
    if max(wear_um) < SMALLEST_WEAR_RANGE_UM:
        yield f"The highest wear_um is {max(wear_um):g}. If that is millimetres, multiply by 1000."
    elif dataset.wear_limit_um is None:
        yield "dataset.toml has no wear_limit_um, so remaining life cannot be judged."
    elif max(wear_um) < dataset.wear_limit_um:
        yield f"No tool reaches the wear limit of {dataset.wear_limit_um:g} um; the most is {max(wear_um):g}."
    if untimed := [cut for cut in dataset.rows if cut.cutting_min is None]:
        yield f"There is no cutting_min {on_lines(untimed)}. Without it, the tool's age is not known."
    falls = [
        cut
        for cuts in dataset.by_tool().values()
        for (_, before_um), (cut, after_um) in pairwise((c, c.wear_um) for c in cuts if c.wear_um is not None)
        if before_um - after_um > LARGEST_FALL_UM
    ]
    if falls:
        yield f"Wear falls by over {LARGEST_FALL_UM} um {on_lines(falls)}. A new edge needs a new tool name."


def _splits(dataset: Dataset) -> Iterator[str]:
    if (groups := len({cut.group for cut in dataset.rows})) < FEWEST_GROUPS:
        yield f"Held-out figures need at least {FEWEST_GROUPS} tools or groups, and this set has {groups}."
    tools = dataset.by_tool()
    if spread := [tool for tool, cuts in tools.items() if len({cut.group for cut in cuts}) > 1]:
        yield f"Tools span groups ({', '.join(spread[:5])}), so a held-out group is no unseen tool."
    if len(tools) == groups == len(dataset.rows) > FEWEST_GROUPS:
        yield "Every row is a tool of its own. If some share one, name it, or held-out figures will flatter."
