"""Samples on standard input, so that any DAQ's own program can feed a gateway."""

import io
import re
import sys
import time
from collections import deque
from collections.abc import Callable, Iterator
from concurrent.futures import Future, wait
from contextlib import suppress
from itertools import chain
from threading import Event, Thread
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
_CATCHING_UP_S = 1.0
_LIVE_PACE = 1.25  # samples that come no faster than this, against real time, are being taken now
_MOST_BACKLOG_S, _MOST_BACKLOG_BYTES = 300.0, 128 * 2**20

_Frames = tuple[NDArray[Any], bool]  # a row for each moment, and whether a gap came before them
_Read = Future[_Frames | None]  # None at the end of the input


class StdinSource:
    def __init__(
        self,
        settings: StdinSettings,
        stream: BinaryIO | None = None,
        clock: Callable[[], float] = time.monotonic,
    ) -> None:
        self._settings, self._clock = settings, clock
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
        coming = self._text() if settings.format == "text" else self._binary()
        backlog, is_file = self._read_backlog(coming, stop)
        began_s, given_s = self._clock(), 0.0
        read_ahead = filter(None, (backlog.popleft().result() for _ in range(len(backlog))))
        for frames, gap in chain(read_ahead, coming):
            given_s += len(frames) / settings.rate_hz
            early_s = given_s - _LEAD_S - (self._clock() - began_s) * _PACE
            if stop.wait(early_s if is_file else 0):
                return
            channels = (
                Channel(each.name, each.modality, settings.rate_hz, samples, each.kind, each.scale)
                for each, samples in zip(settings.channels, frames.T.copy(), strict=True)
            )
            yield Block(tuple(channels), gap=gap)

    def _read_backlog(self, coming: Iterator[_Frames], stop: Event) -> tuple[deque[_Read], bool]:
        """What was waiting in the pipe, and whether it is a file.

        A DAQ that started before the gateway looks like a file, until its backlog has been read. Given all
        at once, that backlog is dated back from now.
        """
        backlog: deque[_Read] = deque()
        size, read_s, since = 0, 0.0, None
        while read_s < _MOST_BACKLOG_S and size < _MOST_BACKLOG_BYTES and not stop.is_set():
            backlog.append(read := _start_reading(coming))
            if not wait([read], _CATCHING_UP_S if since else None).done:
                return backlog, False
            if read.exception() or not (result := read.result()):
                break
            size, read_s = size + result[0].nbytes, read_s + len(result[0]) / self._settings.rate_hz
            now_s = self._clock()
            since_s, read_before_s = since = since or (now_s, read_s)
            if now_s - since_s >= _CATCHING_UP_S:
                if read_s - read_before_s <= _LIVE_PACE * (now_s - since_s):
                    return backlog, False
                since = now_s, read_s
        return backlog, True

    def _binary(self) -> Iterator[_Frames]:
        dtype, width = np.dtype(self._settings.format).newbyteorder("<"), len(self._settings.channels)
        frame_bytes = dtype.itemsize * width
        while count := len(data := self._stream.read(self._frames * frame_bytes)) // frame_bytes:
            yield np.frombuffer(data, dtype, count * width).reshape(count, width), False

    def _text(self) -> Iterator[_Frames]:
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


def _start_reading(coming: Iterator[_Frames]) -> _Read:
    """In a daemon thread, since a pipe may stay silent for ever."""
    read = _Read()

    def run() -> None:
        try:
            read.set_result(next(coming, None))
        except Exception as error:
            read.set_exception(error)

    Thread(target=run, daemon=True).start()
    return read
