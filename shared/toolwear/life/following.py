"""Following a data set's tools as they would be followed live. Every offline command comes this way."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, fields

import msgspec

from toolwear.core.errors import ToolwearError
from toolwear.core.inference import Inference
from toolwear.core.vocabulary import STREAMS, UNREADABLE, Conditions, Context, Stream
from toolwear.datasets.dataset import Dataset, DatasetRow
from toolwear.datasets.recordings import row_excerpts
from toolwear.features.extract import extract
from toolwear.features.records import Features
from toolwear.life.records import LabelledSegment
from toolwear.life.segments import summarise, window_values_of
from toolwear.life.tracker import Tracker, TrackerState
from toolwear.signals.channels import Channel

Extract = Callable[[Stream, Sequence[Channel], Conditions], Features]
Infer = Callable[[Sequence[Features]], Sequence[Inference]]
NOMINAL_ROW_MIN = 1.0  # for a row with neither a cutting time nor a recording: cuts are then counted


@dataclass(frozen=True, slots=True, eq=False)
class FeatureRow(DatasetRow):
    """A data set's row with the features of its windows."""

    features: tuple[Features, ...] = ()
    flags: tuple[str, ...] = ()
    problem: str = ""  # why its recording could not be read

    @classmethod
    def of(
        cls, row: DatasetRow, features: tuple[Features, ...], flags: tuple[str, ...] = (), problem: str = ""
    ) -> "FeatureRow":
        given = {field.name: getattr(row, field.name) for field in fields(DatasetRow)}
        return cls(**given, features=features, flags=flags, problem=problem)


class RowClock:
    """Turns the rows' running totals of cutting time into each row's own minutes."""

    def __init__(self) -> None:
        self._totals_min: dict[str, float] = {}
        self._recorded_min: dict[str, float] = {}

    def minutes(self, cut: DatasetRow, recorded_s: float) -> float:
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


def read_row(dataset: Dataset, cut: DatasetRow, extract: Extract = extract) -> FeatureRow:
    """A recording that cannot be read gives a flagged row without features, not an error."""
    try:
        features = [
            extract(part.stream, part.channels, cut.conditions) for part in row_excerpts(dataset, cut)
        ]
    except ToolwearError as error:
        return FeatureRow.of(cut, (), (UNREADABLE,), str(error))
    if cut.values:
        features.append(Features("sensors", 0.0, cut.conditions, dict(cut.values)))
    return FeatureRow.of(cut, tuple(features))


def labelled_segments(rows: Iterable[FeatureRow], read: Infer | None = None) -> Iterator[LabelledSegment]:
    """One step for each row, in order. `read` gives the networks' readings, as `Bundle.read` does."""
    clock = RowClock()
    for row in rows:
        cut = row
        inferences = [{"": one} for one in read(row.features)] if read and row.features else None
        observations = [
            window_values_of(features, inferences[index] if inferences else {})
            for index, features in enumerate(row.features)
        ]
        recorded_s = max(sum(one.duration_s for one in row.features if one.stream == s) for s in STREAMS)
        context = Context(cut.tool, cut.program or "", cut.operation or "", cut.conditions)
        whole = summarise(observations, clock.minutes(cut, recorded_s), context)
        # A stated value stands for the whole cut, of which the recording may be a sample.
        values, flags = whole.values | cut.values, whole.flags + row.flags
        segment = msgspec.structs.replace(whole, values=values, inferences={}, flags=flags)
        yield LabelledSegment(cut.tool, cut.group or cut.tool, segment, whole.inferences.get(""), cut.wear_um)


def follow(tracker: Tracker, steps: Iterable[LabelledSegment]) -> Iterator[TrackerState]:
    """Each step's tool's state after it. Labels are not read."""
    states: dict[str, TrackerState] = {}
    for step in steps:
        state = states.get(step.tool) or tracker.start()
        states[step.tool] = tracker.advance(state, step.segment, step.inference)
        yield states[step.tool]
