"""What a live capture saw, for recordings that arrive afterwards."""

import threading
from collections import deque
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

from toolwear.core.vocabulary import Context
from toolwear.messages.builder import MessageBuilder
from toolwear.messages.records import Window
from toolwear_services.gateway.cutting import TICKS_PER_S
from toolwear_services.gateway.inputs import Block
from toolwear_services.gateway.windowing import Windowers

_MOST_RUNS = 50_000  # days of a busy machine


@dataclass(slots=True)
class Run:
    """Ticks that are alike. `cutting` is None where nothing told."""

    first: int
    end: int
    cutting: bool | None
    stretch: int
    context: Context


class CaptureHistory:
    """The capture's thread writes; any thread may read."""

    def __init__(self, capture_id: str, first_tick: int) -> None:
        self.capture_id = capture_id
        self._end = first_tick
        self._runs: deque[Run] = deque(maxlen=_MOST_RUNS)
        self._mutex = threading.Lock()

    def note(self, cutting: bool | None, stretch: int, context: Context) -> None:
        """Once for each tick."""
        with self._mutex:
            self._end += 1
            last = self._runs[-1] if self._runs else None
            if last and (last.cutting, last.stretch, last.context.tool) == (cutting, stretch, context.tool):
                last.end = self._end
            else:
                self._runs.append(Run(self._end - 1, self._end, cutting, stretch, context))

    def reaches(self, time_s: float) -> bool:
        return time_s * TICKS_PER_S <= self._end

    def between(self, start_s: float, end_s: float) -> list[Run]:
        first, end = round(start_s * TICKS_PER_S), round(end_s * TICKS_PER_S)
        with self._mutex:
            return [
                replace(run, first=max(run.first, first), end=min(run.end, end))
                for run in self._runs
                if run.first < end and run.end > first
            ]


def judged_s(runs: Sequence[Run]) -> float:
    return sum(run.end - run.first for run in runs if run.cutting is not None) / TICKS_PER_S


def windows_within(
    runs: Sequence[Run], blocks: Iterator[Block], origin_s: float, book: MessageBuilder
) -> Iterator[Window]:
    """A recording's windows for the stretches that were counted live. Its blocks count from `origin_s`."""
    windowers = Windowers()
    read_until_s = origin_s
    for run in runs:
        if run.cutting and run.stretch != book.stretch:
            yield from windowers.close(book, book.context)
            book.stretch, book.context = run.stretch, run.context
        for tick in range(run.first, run.end):
            while read_until_s < tick / TICKS_PER_S + 1 and (block := next(blocks, None)):
                windowers.forget(tick)
                start_s = origin_s + (block.time_s or 0.0)
                windowers.add(replace(block, time_s=start_s))
                read_until_s = start_s + max(channel.duration_s for channel in block.channels)
            yield from windowers.step(tick, bool(run.cutting), None, None, book, lambda: book.context)
    yield from windowers.close(book, book.context)
