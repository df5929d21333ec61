"""A simulated machine's messages, made directly: every event, and a sample of the windows."""

import itertools
import math
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import datetime

import msgspec
import numpy as np

from toolwear.core.vocabulary import STREAMS, Context, Stream
from toolwear.messages.builder import MessageBuilder
from toolwear.messages.records import Message, Window
from toolwear.signals.windows import window_s
from toolwear.simulation.machine import Activity, SimulatedMachine
from toolwear.simulation.sensors import STANDARD_SENSORS, Sensor, sensors_of

_LEAST_CUTTING_SHARE = 0.8


@dataclass(frozen=True, slots=True)
class Sampling:
    """Seconds of cutting between windows. 0 gives every window that mostly cuts; None gives none."""

    sensors_every_s: float | None = 60.0  # counted afresh in each stretch, so that each has a window
    sound_every_s: float | None = 600.0  # counted for each tool
    sensors: tuple[Sensor, ...] = STANDARD_SENSORS
    segment_s: float = 60.0  # the most cutting in one stretch


def machine_messages(
    machine: SimulatedMachine, start: datetime, duration_s: float, sampling: Sampling | None = None
) -> Iterator[Message]:
    """As one capture of a gateway, in time order, with the machine's second 0 at `start`."""
    history = _History(machine, start.timestamp(), sampling or Sampling())
    context = Context()
    for visit in itertools.takewhile(lambda visit: visit.start_s < duration_s, machine.visits()):
        yield from history.messages(visit, min(visit.end_s, duration_s))
        context = visit.context
    yield history.book.event("heartbeat", start.timestamp() + duration_s, context)


class _History:
    def __init__(self, machine: SimulatedMachine, epoch_s: float, sampling: Sampling) -> None:
        self.book = MessageBuilder(machine.name, simulated=True, capture_id=f"simulated-{epoch_s:.0f}")
        self._machine, self._epoch_s, self._sampling = machine, epoch_s, sampling
        self._due_s: dict[tuple[Stream, str], float] = {}  # by the tool's cutting time

    def messages(self, visit: Activity, end_s: float) -> Iterator[Message]:
        book, origin_s = self.book, self._epoch_s + visit.start_s
        book.execution, book.part_count = visit.execution, visit.part_count
        yield book.event("replacement" if visit.replaced else "state", origin_s, visit.context)
        path = visit.step.toolpath
        cutting_s = path.cutting_until(end_s - visit.start_s) if visit.cuts else 0.0
        clocks_s = np.linspace(0, cutting_s, math.ceil(cutting_s / self._sampling.segment_s) + 1).tolist()
        for first_s, last_s in itertools.pairwise(clocks_s):
            from_s, to_s = path.time_after(first_s), path.time_after(last_s - 1e-6)
            book.begin(origin_s + from_s, _context(visit, from_s, to_s))
            self._due_s.pop(("sensors", visit.tool.serial), None)
            windows = [w for stream in STREAMS for w in self._windows(visit, stream, from_s, to_s)]
            yield from sorted(windows, key=lambda window: window.header.time)
            book.cut(last_s - first_s)
            yield book.end(origin_s + to_s)

    def _windows(self, visit: Activity, stream: Stream, from_s: float, to_s: float) -> Iterator[Window]:
        """Times are from the start of the visit."""
        every_s = self._sampling.sound_every_s if stream == "sound" else self._sampling.sensors_every_s
        sensors = sensors_of(stream, self._sampling.sensors)
        if every_s is None or not sensors:
            return
        rate_hz, path = max(sensor.rate_hz for sensor in sensors), visit.step.toolpath
        length_s = window_s(stream, rate_hz)
        edges_s = from_s + length_s * np.arange((to_s - from_s) // length_s + 1)
        clocks_s = visit.tool.cutting_min * 60 + np.interp(edges_s, path.edges_s, path.clock_s)
        spans = list(zip(edges_s.tolist(), clocks_s.tolist(), np.diff(clocks_s).tolist(), strict=False))
        # A lone window stands for its whole stretch, so it is taken from the middle, where the cut is warm.
        for start_s, clock_s, cutting_s in spans[
            len(spans) // 2 if every_s >= self._sampling.segment_s else 0 :
        ]:
            share = min(cutting_s / length_s, 1.0)
            if share < _LEAST_CUTTING_SHARE or clock_s < self._due_s.get((stream, visit.tool.serial), 0):
                continue
            self._due_s[stream, visit.tool.serial] = clock_s + every_s
            time_s, context = visit.start_s + start_s, _context(visit, start_s, start_s + length_s)
            header = self.book.header(
                stream, self._epoch_s + time_s, length_s, round(time_s * rate_hz), context, share
            )
            yield Window(header, tuple(self._machine.record(visit, sensors, time_s, length_s)))


def _context(visit: Activity, from_s: float, to_s: float) -> Context:
    feed_share = visit.step.toolpath.mean_feed(from_s, to_s)
    return msgspec.structs.replace(visit.context, conditions=visit.step.operation.conditions(feed_share))
