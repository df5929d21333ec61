"""Samples in text. Arrow parses what is regular; a block that is not is read line by line."""

import codecs
import io
import re
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from itertools import chain
from pathlib import Path

import numpy as np
import pyarrow as pa
from pyarrow import csv

from toolwear.core.errors import ToolwearError
from toolwear.files.recordings import limits, timing
from toolwear.files.recordings.cells import PAIRED, filled_width, parse_sample, split_line
from toolwear.files.recordings.layout import Layout, find_layout
from toolwear.files.recordings.packing import pieces_of
from toolwear.files.recordings.source import Blocks, OpenRecording, Samples
from toolwear.files.tables.dialect import encoding_of_start, require_text
from toolwear.files.tables.text import is_total

_HEAD_CHARACTERS = 2**20
_SLOW_CHARACTERS = 2**14
_LAST_LINES = 5  # the very last may be closing text


@contextmanager
def open_source(path: Path) -> Iterator[OpenRecording]:
    with closing(pieces_of(path, limits.MAX_UNPACKED_BYTES, limits.MAX_REPEATED_BYTES)) as pieces:
        texts = _whole_lines(pieces)
        first = next(texts, "")
        head = first[:_HEAD_CHARACTERS]
        require_text(head)
        lines = head.split("\n", 3000)[:-1]
        _check_lengths(lines)
        layout = find_layout(lines)
        body = first.split("\n", layout.preamble_lines)[-1]

        def blocks(positions: Sequence[int]) -> Blocks:
            parser = _Parser(layout, [layout.cell_positions[position] for position in positions])
            return map(parser.parse, map(pauses.check, chain([body], texts)))

        pauses = _Pauses(layout)
        yield OpenRecording(layout.columns, blocks, shares_rows=True, has_paused=lambda: pauses.found)


def _check_lengths(lines: Sequence[str]) -> None:
    if max(map(len, lines), default=0) > limits.MAX_LINE_BYTES:
        raise ToolwearError(
            f"It has a line of over {limits.MAX_LINE_BYTES:,} characters. Put one sample on each line."
        )


def _whole_lines(pieces: Iterator[bytes]) -> Iterator[str]:
    first = next(pieces, b"")
    encoding = encoding_of_start(first)
    decoder = io.IncrementalNewlineDecoder(
        codecs.getincrementaldecoder(encoding.replace("utf_8", "utf_8_sig"))("replace"), translate=True
    )
    rest = ""
    for piece in chain([first], pieces):
        is_last = len(piece) < limits.BLOCK_BYTES
        lines, _, rest = (rest + decoder.decode(piece, is_last)).rpartition("\n")
        if is_last and rest:
            lines, rest = f"{lines}\n{rest}" if lines else rest, ""
        _check_lengths([rest])
        yield lines + "\n"
    if rest:
        yield rest + "\n"


class _Pauses:
    """Compares each block's last time with that of the block before. Parsing all times would be slow."""

    def __init__(self, layout: Layout) -> None:
        self.found = False
        self._times, self._rate_hz = (
            layout.times,
            layout.columns[0].timing.rate_hz if layout.columns else None,
        )
        self._before: list[str] = []

    def check(self, text: str) -> str:
        if self._times and self._rate_hz:
            first = self._before or text[: limits.MAX_LINE_BYTES].split("\n", 1)[:1]
            self._before = text[-limits.MAX_LINE_BYTES :].rstrip().rsplit("\n", _LAST_LINES)[-_LAST_LINES:]
            elapsed, unit_s = self._times.elapsed([*first, *self._before])
            rows = text.count("\n") + _LAST_LINES
            self.found |= len(elapsed) > 0 and timing.has_pause(
                elapsed[-1] * (unit_s or 1), rows, self._rate_hz
            )
        return text


class _Parser:
    def __init__(self, layout: Layout, positions: Sequence[int]) -> None:
        self._layout, self._positions = layout, positions
        self._separator = ";" if layout.separator == PAIRED else layout.separator
        self._empty_row = re.compile(rf'^[{re.escape(self._separator)}" ]+$', re.MULTILINE)
        self._lines_read = layout.preamble_lines
        self._footer: str | None = None
        self._last_sample_line = layout.preamble_lines

    def parse(self, text: str) -> list[Samples]:
        """Halves a block that is not regular, so that one odd line does not slow all the others."""
        samples = None if self._footer else self._regular(text)
        middle = text.find("\n", len(text) // 2, -1) + 1
        if samples is None and middle and len(text) > _SLOW_CHARACTERS:
            halves = zip(self.parse(text[:middle]), self.parse(text[middle:]), strict=True)
            return [np.concatenate(pair) for pair in halves]
        samples = samples or self._line_by_line(text)
        self._lines_read += text.count("\n")
        if len(samples[0]):
            self._last_sample_line = self._lines_read
        elif self._lines_read - self._last_sample_line > limits.MAX_SKIPPED_LINES:
            raise ToolwearError(f"It has over {limits.MAX_SKIPPED_LINES:,} lines in a row without a sample.")
        return samples

    def _regular(self, text: str) -> list[Samples] | None:
        layout, names = self._layout, [f"f{position}" for position in self._positions]
        last_cells = split_line(text[-limits.MAX_LINE_BYTES :].rstrip().rpartition("\n")[2], layout.separator)
        if filled_width(last_cells) > layout.width or is_total(last_cells):
            return None
        if layout.separator == " ":
            text = "\n".join(map(" ".join, map(str.split, text.split("\n"))))
        try:
            table = csv.read_csv(
                pa.py_buffer(_unpaired(text) if layout.separator == PAIRED else text.encode()),
                csv.ReadOptions(use_threads=False, autogenerate_column_names=True, block_size=2**24),
                csv.ParseOptions(delimiter=self._separator),
                csv.ConvertOptions(
                    column_types=dict.fromkeys(names, pa.float32()),
                    include_columns=list(dict.fromkeys(names)),
                    decimal_point=layout.decimal_mark,
                ),
            )
        except (pa.ArrowInvalid, pa.ArrowKeyError):
            return None
        # An empty row is no sample, but a row with other cells filled is a missing one.
        if all(table[name].null_count for name in names) and self._empty_row.search(text):
            return None
        return [table[name].to_numpy() for name in names]

    def _line_by_line(self, text: str) -> list[Samples]:
        lines = enumerate(text.split("\n"), self._lines_read + 1)
        rows = [row for number, line in lines if line and (row := self._row(number, line))]
        with np.errstate(over="ignore"):
            return list(np.array(rows, np.float32).reshape(-1, len(self._positions)).T.copy())

    def _row(self, number: int, line: str) -> list[float | None] | None:
        layout = self._layout
        cells = split_line(line, layout.separator)
        opening = line.partition(",")[0] if layout.separator == PAIRED else "".join(cells[:1])
        if not any(cells) or opening in layout.preamble_openings or line.startswith("# "):
            return None
        if is_total(cells) or all(parse_sample(cell, layout.decimal_mark) is None for cell in cells if cell):
            self._footer = self._footer or f"Line {number} holds text among the samples: {line[:60]!r}."
            return None
        if self._footer:
            raise ToolwearError(self._footer)
        if filled_width(cells) > layout.width:
            raise ToolwearError(f"Line {number} has more cells than the lines above it: {line[:60]!r}.")
        chosen = [cells[at] if at < len(cells) else "" for at in self._positions]
        row = [parse_sample(cell, layout.decimal_mark) for cell in chosen]
        if None in row:
            raise ToolwearError(f"Line {number} has {chosen[row.index(None)][:60]!r} in place of a number.")
        return row


def _unpaired(text: str) -> bytes:
    """`0,5,1,25` gives `0.5;1.25`. A line with an odd number of parts gives what Arrow will refuse."""
    data = np.frombuffer(text.encode(), np.uint8).copy()
    marks = np.flatnonzero((data == ord(",")) | (data == ord("\n")))
    decimals, separators = marks[::2], marks[1::2]
    if (data[decimals] != ord(",")).any():
        return b""
    data[decimals] = ord(".")
    data[separators[data[separators] == ord(",")]] = ord(";")
    return data.tobytes()
