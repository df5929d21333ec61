"""When a live capture's machine was cutting, and with what, for recordings that arrive afterwards."""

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

_MOST_RANGES = 50_000  # days of a busy machine


@dataclass(slots=True)
class TickRange:
    """Consecutive ticks with one tool, segment and value of `cutting`, which is None where unknown."""

    first: int
    end: int
    cutting: bool | None
    segment_number: int
    context: Context


class CaptureHistory:
    """The capture's thread writes; any thread may read."""

    def __init__(self, capture_id: str, first_tick: int) -> None:
        self.capture_id = capture_id
        self._end = first_tick
        self._ranges: deque[TickRange] = deque(maxlen=_MOST_RANGES)
        self._mutex = threading.Lock()

    def add_tick(self, cutting: bool | None, segment_number: int, context: Context) -> None:
        with self._mutex:
            self._end += 1
            last = self._ranges[-1] if self._ranges else None
            if last and (last.cutting, last.segment_number, last.context.tool) == (
                cutting,
                segment_number,
                context.tool,
            ):
                last.end = self._end
            else:
                self._ranges.append(TickRange(self._end - 1, self._end, cutting, segment_number, context))

    def reaches(self, time_s: float) -> bool:
        return time_s * TICKS_PER_S <= self._end

    def between(self, start_s: float, end_s: float) -> list[TickRange]:
        first, end = round(start_s * TICKS_PER_S), round(end_s * TICKS_PER_S)
        with self._mutex:
            return [
                replace(ticks, first=max(ticks.first, first), end=min(ticks.end, end))
                for ticks in self._ranges
                if ticks.first < end and ticks.end > first
            ]


def decided_s(ranges: Sequence[TickRange]) -> float:
    return sum(ticks.end - ticks.first for ticks in ranges if ticks.cutting is not None) / TICKS_PER_S


def windows_within(
    ranges: Sequence[TickRange], blocks: Iterator[Block], origin_s: float, builder: MessageBuilder
) -> Iterator[Window]:
    """A recording's windows for the segments that were counted live. Its blocks count from `origin_s`."""
    windowers = Windowers()
    read_until_s = origin_s
    for ticks in ranges:
        if ticks.cutting and ticks.segment_number != builder.segment_number:
            yield from windowers.close(builder, builder.context)
            builder.segment_number, builder.context = ticks.segment_number, ticks.context
        for tick in range(ticks.first, ticks.end):
            while read_until_s < tick / TICKS_PER_S + 1 and (block := next(blocks, None)):
                windowers.drop_before(tick)
                start_s = origin_s + (block.time_s or 0.0)
                windowers.add(replace(block, time_s=start_s))
                read_until_s = start_s + max(channel.duration_s for channel in block.channels)
            yield from windowers.step(tick, bool(ticks.cutting), None, None, builder, lambda: builder.context)
    yield from windowers.close(builder, builder.context)
