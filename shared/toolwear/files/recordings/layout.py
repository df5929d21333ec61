"""How a text file holds its samples, found from its first lines: CSV, DynoWare's export, LabVIEW's LVM."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime
from itertools import islice

import numpy as np
from numpy.typing import NDArray

from toolwear.core.errors import ToolwearError
from toolwear.files.recordings import limits, timing
from toolwear.files.recordings.source import Column, Timing
from toolwear.files.tables import dialect
from toolwear.files.tables.numbers import AMBIGUOUS, BLANKS, possible_numbers

MAX_PREAMBLE_LINES = 500
PAIRED = ",,"
"""The comma is both separator and decimal mark, as DynoWare writes on a German Windows."""
_SEPARATORS = "\t;,| "  # the comma comes late, because it may be the decimal mark
_SAMPLE_ROWS = 40
_TIMED_ROWS = 2000
_MAX_NAME = 200
_FRACTION = re.compile(r"-?\d+[.,]\d+")
_UNIT = re.compile(r"(.*?)\s*[\[(]([^\[\]()]*)[\])]")
_UNITS = re.compile(
    r"[\[(].*[\])]|[mkµμu]?(s|V|A|N|W|Pa|g|m|N[. ]?m|m/s\^?[2²]?|Hz)|°?C|K|%|-|rpm|dB|sec|[Vv]olts?|"
)
_RATE = re.compile(
    r"\b(?:sampl\w*[ _]?(?:rate|freq[a-z]*)|abtastrate|rate(?=_hz)|fs(?= *[:=]))"
    r"[\W_]*(?:(?P<kilo_before>k)?(?:Hz|S/s)\W*)?"
    r"(?P<number>\d[\d.,]*(?:e[+-]?\d+)?)\W*(?P<kilo_after>k)?",
    re.IGNORECASE,
)
_STAMP = re.compile(r"\d[\d./-]*[ T]?[\d:]*:\d[\d.,:+Z-]*( ?[AP]M)?|\d+([./-])\d+\2\d+")


@dataclass(frozen=True, slots=True)
class TimeColumn:
    position: int
    separator: str
    decimal_mark: str
    unit_s: float | None

    def elapsed_s(self, lines: Sequence[str]) -> tuple[NDArray[np.float64], bool]:
        """Since the first of the lines that has a time, and whether the times have a known unit."""
        at, rows = self.position, (split_line(line, self.separator) for line in lines)
        cells = [row[at] for row in rows if len(row) > at and row[at][:1] in tuple("+-.,0123456789")]
        if not cells or ":" not in cells[0]:
            times = np.array([parse_sample(cell, self.decimal_mark) for cell in cells], dtype=np.float64)
            return (times - times[:1]) * (self.unit_s or 1), self.unit_s is not None
        try:
            stamps = [
                datetime.fromisoformat(cell if "-" in cell[:5] else f"2000-01-01 {cell}") for cell in cells
            ]
            return np.array([(stamp - stamps[0]).total_seconds() for stamp in stamps]), True
        except (ValueError, TypeError):
            return np.empty(0), False

    def timing_of(self, lines: Sequence[str]) -> Timing | None:
        elapsed_s, has_unit = self.elapsed_s(lines)
        return timing.timing_of(elapsed_s, 1.0 if has_unit else None) if len(elapsed_s) else None


@dataclass(frozen=True, slots=True)
class Layout:
    separator: str
    """One character, " " for any run of blanks, or PAIRED."""
    decimal_mark: str
    preamble_lines: int
    preamble_openings: frozenset[str]
    """The first cells of the lines above the samples. Some programs repeat those lines further down."""
    width: int
    columns: Sequence[Column]
    cell_positions: Sequence[int]
    timing: Timing
    times: TimeColumn | None
    """Set where the rate comes from it. Not for LVM, whose times restart in each section."""


def split_line(line: str, separator: str) -> list[str]:
    if separator == PAIRED:
        return re.sub(r"([^,]*),([^,]*)(,|$)", r"\1.\2;", line).removesuffix(";").split(";")
    return [cell.strip() for cell in dialect.split_cells(line, separator)]


def parse_sample(cell: str, decimal_mark: str) -> float | None:
    """NaN for a blank, None for text."""
    if cell.casefold() in BLANKS:
        return np.nan
    if cell.casefold().lstrip("+-") in ("inf", "infinity"):
        return float(cell)
    values = possible_numbers(cell)
    return values.get(decimal_mark, next(iter(values.values()), None))


def find_layout(lines: Sequence[str]) -> Layout:
    head = lines[: MAX_PREAMBLE_LINES + _SAMPLE_ROWS]
    is_lvm = bool(head) and head[0].startswith("LabVIEW Measurement")
    separator, first = _find_lvm_samples(head) if is_lvm else _find_samples(head)
    preamble, rows = _cells_of(head[:first], separator), _cells_of(head[first:][:_SAMPLE_ROWS], separator)
    rows = [cells for cells in rows if _is_samples(cells)] or rows
    if max(map(len, rows)) > limits.MAX_COLUMNS:
        raise ToolwearError(f"It has over {limits.MAX_COLUMNS:,} columns. Put each channel in one column.")
    names, units = _names_and_units(preamble, max(map(filled_width, rows)), first)
    if separator == "," and _is_paired(rows, filled_width(names), first):
        separator, rows = PAIRED, [split_line(",".join(cells).rstrip(","), PAIRED) for cells in rows]
    width = max(filled_width(names), *map(filled_width if names else len, rows))
    mark = "." if separator == PAIRED else _decimal_mark(lines[first:], separator)
    names, units, first_row = (
        [cell[:_MAX_NAME] for cell in (*cells, *[""] * width)[:width]] for cells in (names, units, rows[0])
    )
    positions = [at for at in range(width) if not (is_lvm and names[at] in ("X_Value", "Comment"))]
    times = _time_column(separator, mark, names, ["s"] * width if is_lvm else units)
    row_timing = times.timing_of(lines[first:][:_TIMED_ROWS]) if times else None
    if is_lvm:
        columns = _lvm_columns(preamble, [names[at] for at in positions], row_timing is not None)
    else:
        columns = [_column(names[at], units[at], first_row[at]) for at in positions]
        if stated := _stated_timing(head[:first], separator):
            row_timing, times = stated, None
    openings = frozenset(cells[0] for cells in preamble if parse_sample(cells[0], mark) is None)
    return Layout(
        separator,
        mark,
        first,
        openings,
        width,
        columns,
        positions,
        row_timing or Timing(),
        None if is_lvm else times,
    )


def _cells_of(lines: Sequence[str], separator: str) -> list[list[str]]:
    return [cells for line in lines if any(cells := split_line(line, separator))]


def filled_width(cells: Sequence[str]) -> int:
    return max((at + 1 for at, cell in enumerate(cells) if cell), default=0)


def _number_count(cells: Sequence[str]) -> int:
    return sum(bool(possible_numbers(cell)) for cell in cells)


def _is_samples(cells: Sequence[str]) -> bool:
    """A row of samples opens with a number or a time; `Cycles:,1` does not."""
    opening = next((cell for cell in cells if cell.casefold() not in BLANKS), "")
    numbers = _number_count(cells[:64])
    if possible_numbers(opening) or _STAMP.fullmatch(opening[:_MAX_NAME]):
        return numbers > 0
    return numbers > 1 and not re.match(r"#|.*[:=]$", opening)


def _find_lvm_samples(head: Sequence[str]) -> tuple[str, int]:
    for at, line in enumerate(head[:-1]):
        if line.startswith(("X_Value\t", "X_Value,")) and head[at + 1].strip("\t, "):
            return line[len("X_Value")], at + 1
    raise ToolwearError("It has LabVIEW's header, but no samples.")


def _find_samples(head: Sequence[str]) -> tuple[str, int]:
    """The separator, and the index of the first line of samples."""
    separator = _likely_separator(head)
    for at, line in enumerate(head):
        if _is_samples(cells := split_line(line, separator)):
            following = filter(any, (split_line(later, separator) for later in head[at + 1 :]))
            if _starts_samples(cells, list(islice(following, 3))):
                return separator, at
    if head and head[0].startswith("DynoWare"):
        raise ToolwearError("It is DynoWare's header alone. Its samples are in the file without `_hdr`.")
    raise ToolwearError(f"It has no rows of samples in its first {MAX_PREAMBLE_LINES} lines.")


def _starts_samples(cells: Sequence[str], following: Sequence[Sequence[str]]) -> bool:
    """A title may be a date and a header may be numbers, but neither looks like the rows below it."""
    if not following:
        return True
    is_numbering = len(cells) > 1 and list(cells) == [str(at) for at in range(len(cells))]
    return (
        _is_samples(following[0])
        and len(cells) >= min(map(filled_width, following))
        and _word_count(cells[:1]) <= _word_count(following[0][:1])
        and _word_count(cells) <= 1 + max(map(_word_count, following))
        and not (is_numbering and "." in "".join(following[0]))
    )


def _word_count(cells: Sequence[str]) -> int:
    return sum(parse_sample(cell, ".") is None for cell in cells[:64])


def _likely_separator(head: Sequence[str]) -> str:
    """The one that splits the last lines most cleanly into numbers."""
    tail = [line for line in head if line.strip()][-12:]

    def share_of_numbers(separator: str, rows: list[list[str]]) -> dialect.Score:
        split = (cells[:64] for line, cells in zip(tail, rows, strict=True) if separator in line)
        stripped = ([cell.strip() for cell in cells] for cells in split)
        return (sum(_number_count(cells) / filled_width(cells) for cells in stripped if _is_samples(cells)),)

    separator, score = dialect.find_separator(tail, _SEPARATORS, share_of_numbers)
    return separator if any(score) else ";"


def _names_and_units(preamble: Sequence[list[str]], width: int, line: int) -> tuple[list[str], list[str]]:
    rows = [cells for cells in preamble[-2:] if not cells[0].startswith(("sep=", "```"))]
    if rows and len(rows[-1]) >= width and sum(bool(_FRACTION.fullmatch(cell)) for cell in rows[-1]) > 1:
        raise ToolwearError(f"Line {line} has {rows[-1][0][:60]!r} in place of a number.")
    if len(rows) == 2 and filled_width(rows[0]) >= filled_width(rows[1]):
        units = rows[1]
        if sum(bool(_UNITS.fullmatch(cell)) for cell in units) > len(units) / 2:
            return rows[0], [unit.strip("[]()") for unit in units]
    if rows and (width == 1 or 2 * filled_width(rows[-1]) >= width) and not rows[-1][0].endswith(":"):
        return [rows[-1][0].lstrip("#% "), *rows[-1][1:]], []
    return [], []


def _is_paired(rows: Sequence[Sequence[str]], named: int, first: int) -> bool:
    is_wider = 0 < named < max(map(filled_width, rows))
    if any("." in cell for row in rows for cell in row):
        if is_wider:
            raise ToolwearError(f"From line {first + 1} it has more columns than headers. Name each column.")
        return False
    if all(filled_width(row) == 2 * named for row in rows):
        return True
    if not is_wider and (named or not any(re.fullmatch(r"0\d+", c) for row in rows for c in row[1::2])):
        return False
    raise ToolwearError(
        f"From line {first + 1} the comma seems to be both separator and decimal mark. "
        "Export it with semicolons, or with decimal points."
    )


def _decimal_mark(lines: Sequence[str], separator: str) -> str:
    lines = [line for line in lines if ('"' if separator == "," else ",") in line]
    rows = [split_line(line, separator)[:64] for line in lines[:_SAMPLE_ROWS]]
    if mark := dialect.DecimalMarks(separator, rows).of_file():
        return mark
    with_commas = (cell for cells in rows for cell in cells if "," in cell)
    ambiguous = next((cell for cell in with_commas if len(set(possible_numbers(cell).values())) > 1), None)
    if ambiguous and separator == ",":
        raise ToolwearError(
            f"The comma in {ambiguous!r} may mark decimals or thousands. Export the file with decimal points."
        )
    # No instrument groups thousands.
    return "," if ambiguous else "."


def _column(header: str, unit: str, first_cell: str) -> Column:
    named = _UNIT.fullmatch(header)
    is_signal = (header or first_cell) and parse_sample(first_cell, ".") is not None
    return Column(
        header, None, unit or (named[2] if named else ""), 1, not is_signal or timing.is_axis(header)
    )


def _stated_timing(preamble: Sequence[str], separator: str) -> Timing | None:
    for line in preamble:
        if (stated := _RATE.search(line[:_MAX_NAME])) and not AMBIGUOUS.fullmatch(stated["number"]):
            number = stated["number"].partition(",")[0] if separator == "," else stated["number"]
            if rate_hz := parse_sample(number.rstrip(",."), "."):
                return Timing(rate_hz * (1000 if stated["kilo_before"] or stated["kilo_after"] else 1))
    return None


def _time_column(separator: str, mark: str, names: Sequence[str], units: Sequence[str]) -> TimeColumn | None:
    at = next((at for at, name in enumerate(names) if timing.is_time(name)), None)
    return (
        None if at is None else TimeColumn(at, separator, mark, timing.seconds_per_unit(names[at], units[at]))
    )


def _lvm_columns(preamble: Sequence[list[str]], names: Sequence[str], has_times: bool) -> list[Column]:
    stated = {cells[0]: list(filter(None, cells[1:])) for cells in preamble}
    steps, units = (
        cells if len(cells) == len(names) else [""] * len(names)
        for cells in (stated.get("Delta_X", []), stated.get("Y_Unit_Label", []))
    )
    # The X column, where it is filled, is more accurate than the header's Delta_X.
    use_steps = not has_times or len(set(steps)) > 1
    return [
        Column(name, timing.rate_of_step(step.replace(",", ".")) if use_steps and step else None, unit)
        for name, step, unit in zip(names, steps, units, strict=True)
    ]
