"""A tool's state, updated by its life's segments and entries in the order in which they happened."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta

import msgspec
from msgspec.structs import replace

from toolwear.core.register import RegisterEntry, ToolLife
from toolwear.core.vocabulary import NO_SIGNALS, ChannelFault, ChipForm, Verdict, WearClass
from toolwear.life import trend
from toolwear.life.condition import Basis, CurvePoint, MachineSegment
from toolwear.life.records import Segment, WearEstimate
from toolwear.life.tracker import Tracker, TrackerState
from toolwear.life.trend import Trend

TOOL_STATE_VERSION = 2  # a checkpoint of another version is worked out again from the segments
BEGINNING = datetime(1970, 1, 1, tzinfo=UTC)


@dataclass(frozen=True)
class LifeModels:
    """What a life is followed with."""

    versions: tuple[str, ...] = ()  # of its bundles, the sound one first
    tracker: Tracker | None = None
    tracker_version: str | None = None
    wear_limit_um: float | None = None  # of the tracker's bundle
    counted_only: bool = False


class StateKey(msgspec.Struct, frozen=True):
    """All that a tool state depends on besides its segments and entries."""

    version: int
    started_at: datetime
    told_age_min: float | None
    told_at: datetime | None
    versions: tuple[str, ...]
    counted_only: bool


class Measurement(msgspec.Struct, frozen=True):
    time: datetime
    seen_min: float
    wear_um: float


class ToolState(msgspec.Struct, frozen=True):
    key: StateKey = msgspec.field(name="terms")
    start_age_min: float | None
    tracker_state: TrackerState | None = msgspec.field(name="tracked")
    until: datetime = BEGINNING  # all that is dated before this has been applied
    seen_min: float = 0.0
    last_cut: datetime | None = None
    trend: Trend = Trend()
    # How many of the latest segments in a row had no sensor level.
    segments_without_signals: int = msgspec.field(default=0, name="silent_segments")
    sensors: tuple[str, ...] = ()  # the channels that have given a level, microphones aside
    gauge: Measurement | None = None
    verdict: Verdict | None = None
    looked_at_min: float | None = None  # its cutting time at its last measurement or verdict
    rebaselined_at: datetime | None = None
    sound_class: WearClass | None = None
    chip: ChipForm | None = None
    faults: dict[str, ChannelFault] = {}
    flags: tuple[str, ...] = ()

    @property
    def cutting_min(self) -> float:
        return (self.start_age_min or 0.0) + self.seen_min

    @property
    def sensor_rises(self) -> dict[str, float]:
        """The rises without those of microphones, so that sound alone never shortens a life."""
        return {channel: rise for channel, rise in self.trend.worn_rises.items() if channel in self.sensors}

    @property
    def sensors_down(self) -> bool:
        """One segment without signals may only be a cut that was too short for a window."""
        return self.segments_without_signals >= (1 if self.faults else 3)

    def basis(self, estimate: WearEstimate | None) -> Basis:
        if estimate:
            return "counter" if NO_SIGNALS in estimate.flags else "model"
        usable = self.sensor_rises and not self.sensors_down
        return "counter_and_trend" if usable else "counter"


@dataclass(frozen=True)
class StateUpdate:
    latest: ToolState
    checkpoint: ToolState  # before the segments that may still change
    curve: list[CurvePoint]


def state_key_of(life: ToolLife, models: LifeModels) -> StateKey:
    entered = life.told_age_min, life.told_at
    return StateKey(TOOL_STATE_VERSION, life.started_at, *entered, models.versions, models.counted_only)


def resumable(checkpoint: bytes, key: StateKey, changed_since: datetime) -> ToolState | None:
    """The checkpoint, if nothing that went into it has changed."""
    try:
        state = msgspec.msgpack.decode(checkpoint, type=ToolState)
    except msgspec.DecodeError:
        return None
    # The age at the start is worked back from the entered one, over all the cutting before that.
    age_settled = key.told_at in (None, key.started_at) or state.until >= (key.told_at or BEGINNING)
    return state if state.key == key and state.until <= changed_since and age_settled else None


def update_state(
    life: ToolLife,
    models: LifeModels,
    segments: Sequence[MachineSegment],
    entries: Iterable[RegisterEntry],
    settled: datetime,
    checkpoint: ToolState | None = None,
) -> StateUpdate:
    """Goes on from `checkpoint`, given the segments from its `until`; else from the start, given all."""
    state = checkpoint = checkpoint or _start(life, models, segments)
    since = sorted((entry for entry in entries if entry.time >= state.until), key=lambda entry: entry.id)
    events: list[RegisterEntry | MachineSegment] = [*since, *segments]
    events.sort(key=lambda event: event.time)
    curve, settling = [], True
    for position, event in enumerate(events):
        if isinstance(event, RegisterEntry):
            state = _after_entry(state, models, event)
        else:
            state, point = _after_segment(state, models, event, life.id)
            curve.append(point)
        settling = settling and (event.time if isinstance(event, RegisterEntry) else event.end_time) < settled
        if settling and (position + 1 == len(events) or events[position + 1].time > event.time):
            checkpoint = replace(state, until=event.time + timedelta(microseconds=1))
    return StateUpdate(state, checkpoint, curve)


def _start(life: ToolLife, models: LifeModels, segments: Sequence[MachineSegment]) -> ToolState:
    age_min = life.told_age_min
    if age_min is not None and life.told_at:
        before = (s.summary.cutting_min + s.unseen_min for s in segments if s.time < life.told_at)
        age_min = max(age_min - sum(before), 0.0)
    return ToolState(
        state_key_of(life, models), age_min, models.tracker.start(age_min) if models.tracker else None
    )


def _after_entry(state: ToolState, models: LifeModels, entry: RegisterEntry) -> ToolState:
    tracker, tracker_state = models.tracker, state.tracker_state
    if entry.verdict or entry.wear_um is not None:
        state = replace(state, verdict=entry.verdict or state.verdict, looked_at_min=state.cutting_min)
    if entry.wear_um is not None:
        tracker_state = tracker.measure(tracker_state, entry.wear_um) if tracker and tracker_state else None
        return replace(
            state, tracker_state=tracker_state, gauge=Measurement(entry.time, state.seen_min, entry.wear_um)
        )
    if entry.kind == "rebaseline":
        tracker_state = tracker.rebaseline(tracker_state) if tracker and tracker_state else None
        return replace(
            state, tracker_state=tracker_state, trend=trend.rebaseline(state.trend), rebaselined_at=entry.time
        )
    if entry.kind == "reject":
        tracker_state = tracker.rebaseline(tracker_state) if tracker and tracker_state else None
        return replace(state, tracker_state=tracker_state, trend=trend.without_suspicion(state.trend))
    return replace(state, chip=entry.chip) if entry.chip else state


def _after_segment(
    state: ToolState, models: LifeModels, located: MachineSegment, life_id: int
) -> tuple[ToolState, CurvePoint]:
    segment, tracker_state, estimate = located.summary, state.tracker_state, None
    if models.counted_only:
        segment = Segment(segment.cutting_min, segment.program, segment.operation)
    if models.tracker and tracker_state:
        if located.unseen_min:
            unseen = Segment(located.unseen_min, segment.program, segment.operation, segment.conditions)
            tracker_state = models.tracker.advance(tracker_state, unseen)
        tracker_state = models.tracker.advance(
            tracker_state, segment, segment.inferences.get(models.tracker_version or "")
        )
        estimate = models.tracker.estimate(tracker_state)
    inferences = [segment.inferences[version] for version in models.versions if version in segment.inferences]
    sound_class = next((inference.wear_class for inference in inferences if inference.wear_class), None)
    chip = next((inference.chip for inference in inferences if inference.chip), None)
    levels = trend.levels_of(segment).keys()
    sensors = levels - {*located.sound_channels}
    was_new = state.start_age_min == 0
    state = replace(
        state,
        tracker_state=tracker_state,
        seen_min=state.seen_min + located.unseen_min + segment.cutting_min,
        last_cut=located.end_time,
        trend=trend.follow(state.trend, segment, located.time, located.sound_channels, was_new=was_new),
        segments_without_signals=0
        if sensors or (levels and not state.sensors)
        else state.segments_without_signals + 1,
        sensors=tuple(sorted({*state.sensors, *sensors})),
        sound_class=sound_class or state.sound_class,
        chip=chip or state.chip,
        faults=segment.faults,
        flags=tuple(
            sorted({*segment.flags, *(flag for inference in inferences for flag in inference.flags)})
        ),
    )
    rises = state.trend.rises
    return state, CurvePoint(
        life_id=life_id,
        time=located.time,
        machine=located.machine,
        pocket=located.pocket,
        program=segment.program,
        operation=segment.operation,
        cutting_min=state.cutting_min,
        basis=state.basis(estimate),
        wear_um=estimate.wear_um if estimate else None,
        wear_low_um=estimate.wear_low_um if estimate else None,
        wear_high_um=estimate.wear_high_um if estimate else None,
        trend=math.exp(state.trend.rise) if levels and state.trend.rise is not None else None,
        trends={channel: round(math.exp(rises[channel]), 3) for channel in levels if channel in rises},
        sound_class=sound_class,
        chip=chip,
        flags=tuple(sorted({*state.flags, *(estimate.flags if estimate else ())})),
    )
