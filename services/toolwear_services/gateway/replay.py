"""Replaying a data set as a machine: one segment for each row, with the windows that `predict` makes."""

import logging
import time
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from threading import Event

import msgspec

from toolwear.core.errors import ToolwearError
from toolwear.core.retrying import retry_until_available
from toolwear.core.vocabulary import STREAMS, UNREADABLE, Context, Stream
from toolwear.datasets.dataset import Dataset, DatasetRow
from toolwear.datasets.recordings import row_windows
from toolwear.features.records import Features
from toolwear.life.following import RowClock
from toolwear.messages.builder import MessageBuilder, TimeMapping
from toolwear.messages.records import Message, Window
from toolwear.messages.sink import Sink
from toolwear.plant.file import Plant
from toolwear.signals.windows import RecordingWindow
from toolwear_services.gateway.packing import Packer, batches
from toolwear_services.gateway.state import load_state, machine_folder, save_state

log = logging.getLogger(__name__)

_SHORTEST_ROW_S = 10.0
_UNTIMED_ROW_S = 60.0  # only for time stamps: the recordings have not been read yet
_PAUSE_S = 2.0  # before each row, so that its events have times of their own
_SHORTEST_COMPRESSED_ROW_S = 0.01


class _LastReplay(msgspec.Struct):
    version: int = 1
    ended_s: float = 0.0


@dataclass(slots=True)
class ReplayCounts:
    rows: int = 0
    windows: int = 0
    unreadable_rows: int = 0


def rows_to_replay(dataset: Dataset, tools: Sequence[str]) -> list[DatasetRow]:
    """The rows of these tools; of every tool if none is named."""
    known = list(dict.fromkeys(row.tool for row in dataset.rows))
    for tool in tools:
        if tool not in known:
            raise ToolwearError(f"{dataset.name} has no tool {tool!r}. It has: {', '.join(known[:30])}.")
    return [row for row in dataset.rows if not tools or row.tool in tools]


def replay(
    dataset: Dataset,
    plant: Plant,
    machine: str,
    sink: Sink,
    tools: Sequence[str] = (),
    stop: Event | None = None,
    on_row: Callable[[], object] = lambda: None,
) -> ReplayCounts:
    """Returns when the sink has everything, or after the row during which `stop` was set."""
    stop = stop or Event()
    simulated = plant.machine(machine).is_simulated or dataset.simulated
    rows = rows_to_replay(dataset, tools)
    clock = RowClock()
    spans_s = [_PAUSE_S + max(60 * clock.minutes(row, _UNTIMED_ROW_S), _SHORTEST_ROW_S) for row in rows]
    time_mapping = _reserve_past_time(plant, machine, sum(spans_s), len(rows))
    replayer = _RowReplayer(dataset, MessageBuilder(machine, simulated, time_mapping=time_mapping))

    def messages() -> Iterator[Message]:
        for row, span_s in zip(rows, spans_s, strict=True):
            if stop.is_set():
                break
            yield from replayer.row_messages(row, span_s)
            on_row()
        yield replayer.finish()

    for batch in batches(Packer.of(plant, plant.machine(machine)).pack(messages())):
        retry_until_available(partial(sink.deliver, batch), stop)
    return replayer.counts


def _reserve_past_time(plant: Plant, machine: str, span_s: float, rows: int) -> TimeMapping:
    """Ends now, and begins after the machine's last replay, so that their segments do not interleave."""
    path = machine_folder(plant, machine) / "replay.json"
    free_since_s = min(load_state(path, _LastReplay).ended_s, time.time())
    time.sleep(max(free_since_s + rows * _SHORTEST_COMPRESSED_ROW_S - time.time(), 0))
    now_s = time.time()
    save_state(path, _LastReplay(ended_s=now_s))
    origin_s = max(now_s - span_s, free_since_s)
    return TimeMapping(origin_s, (now_s - origin_s) / (span_s + _PAUSE_S))


class _RowReplayer:
    def __init__(self, dataset: Dataset, builder: MessageBuilder) -> None:
        self.counts = ReplayCounts()
        self._dataset, self._builder = dataset, builder
        self._clock = RowClock()
        self._started_tools: set[str] = set()
        self._samples: Counter[Stream] = Counter()
        self._time_s = 0.0
        builder.execution = "active"

    def row_messages(self, row: DatasetRow, span_s: float) -> Iterator[Message]:
        builder, start_s, end_s = self._builder, self._time_s + _PAUSE_S, self._time_s + span_s
        context = Context(row.tool, row.program or "", row.operation or "", row.conditions)
        if row.tool not in self._started_tools:
            self._started_tools.add(row.tool)
            yield builder.event("replacement", start_s - _PAUSE_S * 2 / 3, context)
        if (context.tool, context.program) != (builder.context.tool, builder.context.program):
            yield builder.event("state", start_s - _PAUSE_S / 3, context)
        builder.begin(start_s, context)
        recorded_s = dict.fromkeys(STREAMS, 0.0)
        try:
            for recorded in row_windows(self._dataset, row):
                recorded_s[recorded.stream] += recorded.duration_s
                # A recording may outlast its row's cutting time.
                yield self._window(recorded, min(start_s + recorded.start_s, end_s - 1))
            if row.values:
                yield self._values(row, end_s - 1, dict(row.values))
        except ToolwearError as error:
            log.warning("%s Its cutting time is still counted.", error)
            self.counts.unreadable_rows += 1
            yield self._values(row, end_s - 1, {}, UNREADABLE)
        builder.cut(60 * self._clock.minutes(row, max(recorded_s.values())))
        yield builder.end(end_s)
        self._time_s = end_s
        self.counts.rows += 1

    def finish(self) -> Message:
        self._builder.execution = "stopped"
        return self._builder.event("state", self._time_s + _PAUSE_S / 2, self._builder.context)

    def _window(self, recorded: RecordingWindow, time_s: float) -> Window:
        header = self._builder.header(
            recorded.stream, time_s, recorded.duration_s, self._samples[recorded.stream]
        )
        self._samples[recorded.stream] += max(len(channel.samples) for channel in recorded.channels)
        self.counts.windows += 1
        return Window(header, recorded.channels)

    def _values(self, row: DatasetRow, time_s: float, values: dict[str, float], *flags: str) -> Window:
        """A row's own values have no samples, so they cover none of the cutting time."""
        header = self._builder.header("sensors", time_s, 1.0, self._samples["sensors"], cutting_share=0.0)
        self._samples["sensors"] += 1
        self.counts.windows += 1
        return Window(
            msgspec.structs.replace(header, flags=flags),
            features=Features("sensors", 0.0, row.conditions, values),
        )
