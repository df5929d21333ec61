"""Samples on standard input, so that any DAQ's own program can feed a gateway."""

import io
import re
import sys
import time
from collections.abc import Iterator
from contextlib import suppress
from threading import Event
from typing import Any, BinaryIO

import numpy as np
from numpy.typing import NDArray

from toolwear.core.errors import ToolwearError
from toolwear.plant.sources import StdinSettings
from toolwear.signals.channels import Channel
from toolwear_services.gateway.inputs import Block

_BLOCK_S = 0.25
_LONGEST_LINE = 4096
_LEAD_S = 2.0
_PACE = 1.0005  # leaves room for a fast crystal
_HEADER_LINES = 100


class StdinSource:
    def __init__(self, settings: StdinSettings, stream: BinaryIO | None = None) -> None:
        self._settings = settings
        # Its own reader: a thread that is blocked in sys.stdin's would crash Python's shutdown.
        self._stream = stream or io.BufferedReader(io.FileIO(sys.stdin.fileno(), closefd=False), 2**16)
        self._frames = max(round(settings.rate_hz * _BLOCK_S), 1)
        self._lines_in = io.TextIOWrapper(self._stream, encoding="utf-8-sig", errors="replace")
        self._columns, self._width = list(range(len(settings.channels))), len(settings.channels)
        self._lines = 0
        self._had_numbers = False

    def blocks(self, stop: Event) -> Iterator[Block]:
        """A file that is piped in is played in real time."""
        settings = self._settings
        began_s, given_s, is_file = 0.0, 0.0, False
        for frames, gap in self._text() if settings.format == "text" else self._binary():
            began_s = began_s or time.monotonic()
            given_s += len(frames) / settings.rate_hz
            elapsed_s = time.monotonic() - began_s
            early_s = given_s - _LEAD_S - elapsed_s * _PACE
            is_file |= early_s > 0 and elapsed_s < _LEAD_S
            if stop.wait(early_s if is_file else 0):
                return
            channels = (
                Channel(each.name, each.modality, settings.rate_hz, samples, each.kind, each.scale)
                for each, samples in zip(settings.channels, frames.T.copy(), strict=True)
            )
            yield Block(tuple(channels), gap=gap)

    def _binary(self) -> Iterator[tuple[NDArray[Any], bool]]:
        dtype, width = np.dtype(self._settings.format).newbyteorder("<"), len(self._settings.channels)
        frame_bytes = dtype.itemsize * width
        while count := len(data := self._stream.read(self._frames * frame_bytes)) // frame_bytes:
            yield np.frombuffer(data, dtype, count * width).reshape(count, width), False

    def _text(self) -> Iterator[tuple[NDArray[Any], bool]]:
        rows: list[list[float]] = []
        unusable, gap, text = 0, False, ""
        while line := self._lines_in.readline(_LONGEST_LINE):
            self._lines += 1
            if not (text := line.strip()):
                continue
            if row := self._numbers(text):
                rows.append(row)
                unusable, self._had_numbers = 0, True
            elif (unusable := unusable + 1) > _HEADER_LINES:
                raise self._format_error(text)
            broken = not row and self._had_numbers
            if rows and (broken or len(rows) >= self._frames):
                yield np.array(rows, np.float32), gap
                rows, gap = [], False
            gap |= broken
        if rows:
            yield np.array(rows, np.float32), gap
        elif self._lines and not self._had_numbers:
            error, self._lines = self._format_error(text), 0  # raised once; the next call finds the end
            raise error

    def _numbers(self, text: str) -> list[float] | None:
        """A header that names every channel says which columns they are in."""
        text = text.replace('"', "").rstrip(",;")
        if ";" in text or "\t" in text:  # then a comma is a decimal comma
            text = text.replace(",", ".")
        fields = re.split(r"\s*[,;]\s*|\s+", text.casefold())
        if len(fields) == self._width:
            with suppress(ValueError):
                return [float(fields[column]) for column in self._columns]
        names = [channel.name.casefold() for channel in self._settings.channels]
        if set(names) <= set(fields):
            self._columns, self._width = [fields.index(name) for name in names], len(fields)
        return None

    def _format_error(self, text: str) -> ToolwearError:
        return ToolwearError(
            f"Standard input has no lines of {len(self._settings.channels)} numbers, one for each channel "
            f"(line {self._lines}: {text[:60]!r}). Check the source's channels and format."
        )
