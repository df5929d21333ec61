"""How a text file holds its samples, found from its first lines."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from datetime import datetime
from itertools import chain, islice, takewhile
from typing import TypeVar

import numpy as np

from toolwear.core.errors import ToolwearError
from toolwear.core.numbers import BLANKS, possible_numbers
from toolwear.files.recordings import limits, timing
from toolwear.files.recordings.cells import PAIRED, filled_width, parse_sample, split_line
from toolwear.files.recordings.header import Header, find_header, unit_in
from toolwear.files.recordings.source import Column, Timing
from toolwear.files.recordings.stated import StatedRate, combined, rates_stated
from toolwear.files.recordings.units import unit_named
from toolwear.files.tables import dialect

MAX_PREAMBLE_LINES = 500
_SEPARATORS = "\t;,| "  # the comma comes late, because it may be the decimal mark
_SAMPLE_ROWS = 40
_LAST_ROWS = 12
_TIMED_ROWS = 2000
_MAX_NAME = 200
_FRACTION = re.compile(r"-?\d+[.,]\d+")
_STAMP = re.compile(r"\d[\d./-]*[ T]?[\d:]*:\d[\d.,:+Z-]*( ?[AP]M)?|\d+([./-])\d+\2\d+")

Fact = TypeVar("Fact")


@dataclass(frozen=True, slots=True)
class TimeColumn:
    position: int
    separator: str
    decimal_mark: str
    unit_s: float | None

    def elapsed(self, lines: Sequence[str]) -> tuple[timing.Times, float | None]:
        """Since the first of the lines that has a time, and the seconds in their unit if it is known."""
        at, rows = self.position, (split_line(line, self.separator) for line in lines)
        cells = [row[at] for row in rows if len(row) > at and row[at][:1] in tuple("+-.,0123456789")]
        if not cells or ":" not in cells[0]:
            times = np.array([parse_sample(cell, self.decimal_mark) for cell in cells], dtype=np.float64)
            return times - times[:1], self.unit_s
        try:
            stamps = [
                datetime.fromisoformat(cell if "-" in cell[:5] else f"2000-01-01 {cell}") for cell in cells
            ]
            return np.array([(stamp - stamps[0]).total_seconds() for stamp in stamps]), 1.0
        except (ValueError, TypeError):
            return np.empty(0), None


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
    times: TimeColumn | None
    """Set where the rate comes from it alone."""


def find_layout(lines: Sequence[str]) -> Layout:
    head = lines[: MAX_PREAMBLE_LINES + _SAMPLE_ROWS]
    separator, first = _find_samples(head)
    preamble = list(_cells_of(head[:first], separator))
    rows = list(_cells_of(head[first:][:_SAMPLE_ROWS], separator))
    rows = [cells for cells in rows if _is_samples(cells)] or rows
    if max(map(len, rows)) > limits.MAX_COLUMNS:
        raise ToolwearError(f"It has over {limits.MAX_COLUMNS:,} columns. Put each channel in one column.")
    header = find_header(preamble, width := max(map(filled_width, rows)))
    above = preamble[-1] if preamble else []
    if header.names[1:] == above[1:] and sum(bool(_FRACTION.fullmatch(cell)) for cell in above) > 1:
        raise ToolwearError(f"Line {first} has {above[0][:60]!r} in place of a number.")
    if separator == "," and _is_paired(rows, filled_width(header.names), first):
        separator, rows = PAIRED, [split_line(",".join(cells).rstrip(","), PAIRED) for cells in rows]
    width = max(filled_width(header.names), *map(filled_width if header.names else len, rows))
    mark = "." if separator == PAIRED else _decimal_mark(lines[first:], separator)
    columns, time_at = _columns(header, rows[0], width)
    unit_s = (
        None if time_at is None else timing.seconds_per_unit(columns[time_at].name, columns[time_at].unit)
    )
    times = None if time_at is None else TimeColumn(time_at, separator, mark, unit_s)
    stated = [
        rates
        for line in (*head[:first], *header.settings)
        if (rates := rates_stated(line, separator[0], mark))
    ]
    elapsed = times.elapsed(lines[first:][:_TIMED_ROWS]) if times else (np.empty(0), None)
    columns = _timed(columns, stated, *elapsed)
    # LabVIEW adds columns of its own, which positions do not count.
    added = ("X_Value", "Comment") if columns[0].name == "X_Value" else ()
    positions = [at for at, column in enumerate(columns) if column.name not in added]
    openings = frozenset(cells[0] for cells in preamble if parse_sample(cells[0], mark) is None)
    columns = [columns[at] for at in positions]
    return Layout(separator, mark, first, openings, width, columns, positions, None if stated else times)


def _columns(header: Header, first_row: Sequence[str], width: int) -> tuple[list[Column], int | None]:
    """The columns, and which of them holds the times."""
    names, units, cells = (
        [cell[:_MAX_NAME] for cell in (*row, *[""] * width)[:width]]
        for row in (header.names, header.units, first_row)
    )
    columns, times = [], []
    for at, (name, unit, cell) in enumerate(zip(names, units, cells, strict=True)):
        if not unit_named(unit):
            unit = unit_in(name) or unit or "s" * (name == "X_Value")
        if timing.is_time(name, unit) or (
            at == 0 and width > 1 and 0 < (timing.seconds_per_unit("", unit) or 0) <= 1
        ):
            times.append(at)
        is_signal = (cell or name not in ("", "Comment")) and parse_sample(cell, ".") is not None
        columns.append(
            Column(name, unit=unit, is_axis=at in times or timing.is_axis(name, unit) or not is_signal)
        )
    for at, unit in _by_column(header.listed_units, columns).items():
        columns[at] = replace(columns[at], unit=unit)
    return columns, next(iter(times), None)


def _timed(
    columns: Sequence[Column], stated: Sequence[list[StatedRate]], times: timing.Times, unit_s: float | None
) -> list[Column]:
    """A line may state one rate for all columns, or one for each."""
    listed = next((rates for rates in stated if len({rate.readings_hz for rate in rates}) > 1), [])
    own = _by_column([timing.timing_stated(rate).rate_hz for rate in listed], columns)
    for_all = None if own or not stated else combined(list(chain(*stated)))
    # LabVIEW writes a step of 1 for a waveform that was given no timing.
    if for_all and not (for_all.readings_hz == (1,) and columns[0].name == "X_Value" and len(times)):
        shared = timing.timing_checked(for_all, times, unit_s)
    else:
        shared = timing.timing_of(times, unit_s) if len(times) else Timing()
    return [replace(column, rate_hz=own.get(at), timing=shared) for at, column in enumerate(columns)]


def _by_column(facts: Sequence[Fact], columns: Sequence[Column]) -> dict[int, Fact]:
    """A list has an entry for each column, or for each signal. One of any other length is not used."""
    signals = [at for at, column in enumerate(columns) if not column.is_axis]
    positions = range(len(columns)) if len(facts) == len(columns) else signals
    return dict(zip(positions, facts, strict=True)) if len(facts) == len(positions) else {}


def _cells_of(lines: Sequence[str], separator: str) -> Iterator[list[str]]:
    return filter(any, (split_line(line, separator) for line in lines))


def _number_count(cells: Sequence[str]) -> int:
    return sum(parse_sample(cell, ".") is not None for cell in cells[:64] if cell.casefold() not in BLANKS)


def _is_samples(cells: Sequence[str]) -> bool:
    """A row of samples opens with a number or a time; `Cycles:,1` does not."""
    opening = next((cell for cell in cells if cell.casefold() not in BLANKS), "")
    if parse_sample(opening, ".") is not None:
        return bool(opening)
    if _STAMP.fullmatch(opening[:_MAX_NAME]):
        return _number_count(cells) > 0
    return _number_count(cells) > 1 and not re.match(r"#|.*[:=]$", opening)


def _find_samples(head: Sequence[str]) -> tuple[str, int]:
    """The separator, and the index of the first line of samples."""
    # LabVIEW's header has rows of numbers too, and ends in a line that opens with X_Value.
    start = next((at + 1 for at, line in enumerate(head) if line.startswith(("X_Value\t", "X_Value,"))), 0)
    last = [line for line in head[start:] if line.strip()][-_LAST_ROWS:]
    separator = head[start - 1][len("X_Value")] if start else _likely_separator(last)
    usual_words = min(map(_word_count, filter(_is_samples, _cells_of(last, separator))), default=64)
    for at, line in enumerate(head[start:], start):
        if _is_samples(cells := split_line(line, separator)):
            following = list(islice(later := _cells_of(head[at + 1 :], separator), 3))
            # A table of events may come first. Each of its rows has words where the samples have none.
            table = takewhile(_is_samples, chain([cells], following, later))
            if start or (
                _starts_samples(cells, following) and any(_word_count(row) <= usual_words for row in table)
            ):
                return separator, at
    raise ToolwearError(
        f"It has no samples in its first {MAX_PREAMBLE_LINES} lines. "
        "If it is a header alone, use the file that was saved with it."
    )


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


def _likely_separator(tail: Sequence[str]) -> str:
    """The one that splits these lines most cleanly into numbers."""

    def share_of_numbers(separator: str, rows: list[list[str]]) -> dialect.Score:
        split = (cells[:64] for line, cells in zip(tail, rows, strict=True) if separator in line)
        stripped = ([cell.strip() for cell in cells] for cells in split)
        return (sum(_number_count(cells) / filled_width(cells) for cells in stripped if _is_samples(cells)),)

    separator, score = dialect.find_separator(tail, _SEPARATORS, share_of_numbers)
    return separator if any(score) else ";"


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
