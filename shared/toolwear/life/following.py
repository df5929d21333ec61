"""Following a data set's tools as they would be followed live. Every offline command comes this way."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass

import msgspec

from toolwear.core.errors import ToolwearError
from toolwear.core.inference import Reading
from toolwear.core.vocabulary import STREAMS, UNREADABLE, Conditions, Context, Stream
from toolwear.datasets.dataset import Cut, Dataset
from toolwear.datasets.recordings import cut_excerpts
from toolwear.features.extract import extract
from toolwear.features.records import Features
from toolwear.life.records import Step
from toolwear.life.segments import observation_of, summarise
from toolwear.life.tracker import Tracker, TrackerState
from toolwear.signals.channels import Channel

Extract = Callable[[Stream, Sequence[Channel], Conditions], Features]
Read = Callable[[Sequence[Features]], Sequence[Reading]]
NOMINAL_ROW_MIN = 1.0  # for a row with neither a cutting time nor a recording: cuts are then counted


@dataclass(frozen=True, slots=True, eq=False)
class Row:
    """A data set's row with the features of its windows."""

    cut: Cut
    features: tuple[Features, ...]
    flags: tuple[str, ...] = ()
    problem: str = ""  # why its recording could not be read


class RowClock:
    """Turns the rows' running totals of cutting time into each row's own minutes."""

    def __init__(self) -> None:
        self._totals_min: dict[str, float] = {}
        self._recorded_min: dict[str, float] = {}

    def minutes(self, cut: Cut, recorded_s: float) -> float:
        """Without `cutting_min`, a row counts for as long as its recording, or else the tool's last one."""
        so_far_min = self._totals_min.get(cut.tool, 0.0)
        if recorded_s:
            self._recorded_min[cut.tool] = recorded_s / 60
        if cut.cutting_min is None:
            minutes = self._recorded_min.get(cut.tool, 0.0 if cut.has_recording else NOMINAL_ROW_MIN)
        else:
            minutes = max(cut.cutting_min - so_far_min, 0.0)
        self._totals_min[cut.tool] = so_far_min + minutes
        return minutes


def read_row(dataset: Dataset, cut: Cut, extract: Extract = extract) -> Row:
    """A recording that cannot be read gives a flagged row without features, not an error."""
    try:
        features = [
            extract(part.stream, part.channels, cut.conditions) for part in cut_excerpts(dataset, cut)
        ]
    except ToolwearError as error:
        return Row(cut, (), (UNREADABLE,), str(error))
    if cut.values:
        features.append(Features("sensors", 0.0, cut.conditions, dict(cut.values)))
    return Row(cut, tuple(features))


def steps_of(rows: Iterable[Row], read: Read | None = None) -> Iterator[Step]:
    """One step for each row, in order. `read` gives the networks' readings, as `Bundle.read` does."""
    clock = RowClock()
    for row in rows:
        cut = row.cut
        readings = [{"": one} for one in read(row.features)] if read and row.features else None
        observations = [
            observation_of(features, readings[index] if readings else {})
            for index, features in enumerate(row.features)
        ]
        recorded_s = max(sum(one.duration_s for one in row.features if one.stream == s) for s in STREAMS)
        context = Context(cut.tool, cut.program or "", cut.operation or "", cut.conditions)
        whole = summarise(observations, clock.minutes(cut, recorded_s), context)
        # A stated value stands for the whole cut, of which the recording may be a sample.
        values, flags = whole.values | cut.values, whole.flags + row.flags
        segment = msgspec.structs.replace(whole, values=values, readings={}, flags=flags)
        yield Step(cut.tool, cut.group or cut.tool, segment, whole.readings.get(""), cut.wear_um)


def follow(tracker: Tracker, steps: Iterable[Step]) -> Iterator[TrackerState]:
    """Each step's tool's state after it. Labels are not read."""
    states: dict[str, TrackerState] = {}
    for step in steps:
        state = states.get(step.tool) or tracker.start()
        states[step.tool] = tracker.advance(state, step.segment, step.reading)
        yield states[step.tool]
