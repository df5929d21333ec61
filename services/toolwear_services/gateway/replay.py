"""Playing a data set as a machine: one stretch for each row, cut as `predict` cuts it."""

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
from toolwear.datasets.recordings import row_excerpts
from toolwear.features.records import Features
from toolwear.life.following import RowClock
from toolwear.messages.builder import MessageBuilder, TimeMapping
from toolwear.messages.records import Message, Window
from toolwear.messages.sink import Sink
from toolwear.plant.file import Plant
from toolwear.signals.windows import Excerpt
from toolwear_services.gateway.packing import Packer, batches
from toolwear_services.gateway.state import load_state, machine_folder, save_state

log = logging.getLogger(__name__)

_SHORTEST_ROW_S = 10.0
_UNTIMED_ROW_S = 60.0  # for dating alone: the recordings have not been read yet
_PAUSE_S = 2.0  # before each row, so that its events have times of their own
_SHORTEST_SQUEEZED_ROW_S = 0.01


class _LastReplay(msgspec.Struct):
    version: int = 1
    ended_s: float = 0.0


@dataclass(slots=True)
class Played:
    rows: int = 0
    windows: int = 0
    unreadable_rows: int = 0


def rows_to_replay(dataset: Dataset, tools: Sequence[str]) -> list[DatasetRow]:
    """The rows of these tools; of every tool if none is named."""
    known = list(dict.fromkeys(cut.tool for cut in dataset.rows))
    for tool in tools:
        if tool not in known:
            raise ToolwearError(f"{dataset.name} has no tool {tool!r}. It has: {', '.join(known[:30])}.")
    return [cut for cut in dataset.rows if not tools or cut.tool in tools]


def replay(
    dataset: Dataset,
    plant: Plant,
    machine: str,
    sink: Sink,
    tools: Sequence[str] = (),
    stop: Event | None = None,
    on_row: Callable[[], object] = lambda: None,
) -> Played:
    """Returns when the sink has everything, or after the row during which `stop` was set."""
    stop = stop or Event()
    simulated = plant.machine(machine).is_simulated or dataset.simulated
    cuts = rows_to_replay(dataset, tools)
    clock = RowClock()
    slots_s = [_PAUSE_S + max(60 * clock.minutes(cut, _UNTIMED_ROW_S), _SHORTEST_ROW_S) for cut in cuts]
    dating = _claim_the_past(plant, machine, sum(slots_s), len(cuts))
    player = _Player(dataset, MessageBuilder(machine, simulated, dating=dating))

    def messages() -> Iterator[Message]:
        for cut, slot_s in zip(cuts, slots_s, strict=True):
            if stop.is_set():
                break
            yield from player.play(cut, slot_s)
            on_row()
        yield player.finish()

    for batch in batches(Packer(plant.gateway).pack(messages())):
        retry_until_available(partial(sink.deliver, batch), stop)
    return player.played


def _claim_the_past(plant: Plant, machine: str, span_s: float, rows: int) -> TimeMapping:
    """Ends now. Begins after the machine's last replay, or the two would be folded into one another."""
    path = machine_folder(plant, machine) / "replay.json"
    free_since_s = min(load_state(path, _LastReplay).ended_s, time.time())
    time.sleep(max(free_since_s + rows * _SHORTEST_SQUEEZED_ROW_S - time.time(), 0))
    now_s = time.time()
    save_state(path, _LastReplay(ended_s=now_s))
    origin_s = max(now_s - span_s, free_since_s)
    return TimeMapping(origin_s, (now_s - origin_s) / (span_s + _PAUSE_S))


class _Player:
    def __init__(self, dataset: Dataset, book: MessageBuilder) -> None:
        self.played = Played()
        self._dataset, self._book = dataset, book
        self._clock = RowClock()
        self._announced: set[str] = set()
        self._samples: Counter[Stream] = Counter()
        self._time_s = 0.0
        book.execution = "active"

    def play(self, cut: DatasetRow, slot_s: float) -> Iterator[Message]:
        book, start_s, end_s = self._book, self._time_s + _PAUSE_S, self._time_s + slot_s
        context = Context(cut.tool, cut.program or "", cut.operation or "", cut.conditions)
        if cut.tool not in self._announced:
            self._announced.add(cut.tool)
            yield book.event("replacement", start_s - _PAUSE_S * 2 / 3, context)
        if (context.tool, context.program) != (book.context.tool, book.context.program):
            yield book.event("state", start_s - _PAUSE_S / 3, context)
        book.begin(start_s, context)
        recorded_s = dict.fromkeys(STREAMS, 0.0)
        try:
            for excerpt in row_excerpts(self._dataset, cut):
                recorded_s[excerpt.stream] += excerpt.duration_s
                # A recording may outlast its row's cutting time.
                yield self._window(excerpt, min(start_s + excerpt.start_s, end_s - 1))
            if cut.values:
                yield self._values(cut, end_s - 1, dict(cut.values))
        except ToolwearError as error:
            log.warning("%s Its cutting time is counted all the same.", error)
            self.played.unreadable_rows += 1
            yield self._values(cut, end_s - 1, {}, UNREADABLE)
        book.cut(60 * self._clock.minutes(cut, max(recorded_s.values())))
        yield book.end(end_s)
        self._time_s = end_s
        self.played.rows += 1

    def finish(self) -> Message:
        self._book.execution = "stopped"
        return self._book.event("state", self._time_s + _PAUSE_S / 2, self._book.context)

    def _window(self, excerpt: Excerpt, time_s: float) -> Window:
        header = self._book.header(excerpt.stream, time_s, excerpt.duration_s, self._samples[excerpt.stream])
        self._samples[excerpt.stream] += max(len(channel.samples) for channel in excerpt.channels)
        self.played.windows += 1
        return Window(header, excerpt.channels)

    def _values(self, cut: DatasetRow, time_s: float, values: dict[str, float], *flags: str) -> Window:
        """No samples stand behind per-cut values, so they cover none of the cutting."""
        header = self._book.header("sensors", time_s, 1.0, self._samples["sensors"], cutting_share=0.0)
        self._samples["sensors"] += 1
        self.played.windows += 1
        return Window(
            msgspec.structs.replace(header, flags=flags),
            features=Features("sensors", 0.0, cut.conditions, values),
        )
