"""A life's segments and entries, folded in the order in which they happened."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta

import msgspec
from msgspec.structs import replace

from toolwear.core.register import RegisterEntry, ToolLife
from toolwear.core.vocabulary import NO_SIGNALS, ChannelFault, ChipForm, WearClass
from toolwear.life import trend
from toolwear.life.condition import Basis, CurvePoint, MachineSegment
from toolwear.life.records import Segment, WearEstimate
from toolwear.life.tracker import Tracker, TrackerState
from toolwear.life.trend import Trend

TOOL_STATE_VERSION = 1  # a checkpoint of another version is worked out again from the segments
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
    """All that a fold depends on besides its segments and entries."""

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
    terms: StateKey
    start_age_min: float | None
    tracked: TrackerState | None
    until: datetime = BEGINNING  # all that is dated before this has been folded
    seen_min: float = 0.0
    last_cut: datetime | None = None
    trend: Trend = Trend()
    silent_segments: int = 0  # the latest ones, in which no sensor gave a level
    sensors: tuple[str, ...] = ()  # the channels that have given a level, microphones aside
    gauge: Measurement | None = None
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
        """Sound alone shortens no life."""
        return {channel: rise for channel, rise in self.trend.worn_rises.items() if channel in self.sensors}

    @property
    def sensors_down(self) -> bool:
        """One silent segment may be a cut too short for a window."""
        return self.silent_segments >= (1 if self.faults else 3)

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


def state_key_of(life: ToolLife, method: LifeModels) -> StateKey:
    told = life.told_age_min, life.told_at
    return StateKey(TOOL_STATE_VERSION, life.started_at, *told, method.versions, method.counted_only)


def resumable(checkpoint: bytes, terms: StateKey, changed_since: datetime) -> ToolState | None:
    """The checkpoint, if nothing that it has taken in has changed."""
    try:
        fold = msgspec.msgpack.decode(checkpoint, type=ToolState)
    except msgspec.DecodeError:
        return None
    # The age at the start is worked back from the told one, over all the cutting before that.
    age_settled = terms.told_at in (None, terms.started_at) or fold.until >= (terms.told_at or BEGINNING)
    return fold if fold.terms == terms and fold.until <= changed_since and age_settled else None


def update_state(
    life: ToolLife,
    method: LifeModels,
    segments: Sequence[MachineSegment],
    entries: Iterable[RegisterEntry],
    settled: datetime,
    checkpoint: ToolState | None = None,
) -> StateUpdate:
    """Goes on from `checkpoint`, given the segments from its `until`; else from the start, given all."""
    fold = checkpoint = checkpoint or _start(life, method, segments)
    since = sorted((entry for entry in entries if entry.time >= fold.until), key=lambda entry: entry.id)
    steps: list[RegisterEntry | MachineSegment] = [*since, *segments]
    steps.sort(key=lambda step: step.time)
    curve, settling = [], True
    for position, step in enumerate(steps):
        if isinstance(step, RegisterEntry):
            fold = _after_entry(fold, method, step)
        else:
            fold, point = _after_segment(fold, method, step, life.id)
            curve.append(point)
        settling = settling and (step.time if isinstance(step, RegisterEntry) else step.end_time) < settled
        if settling and (position + 1 == len(steps) or steps[position + 1].time > step.time):
            checkpoint = replace(fold, until=step.time + timedelta(microseconds=1))
    return StateUpdate(fold, checkpoint, curve)


def _start(life: ToolLife, method: LifeModels, segments: Sequence[MachineSegment]) -> ToolState:
    age_min = life.told_age_min
    if age_min is not None and life.told_at:
        before = (s.summary.cutting_min + s.unseen_min for s in segments if s.time < life.told_at)
        age_min = max(age_min - sum(before), 0.0)
    return ToolState(
        state_key_of(life, method), age_min, method.tracker.start(age_min) if method.tracker else None
    )


def _after_entry(fold: ToolState, method: LifeModels, entry: RegisterEntry) -> ToolState:
    tracker, tracked = method.tracker, fold.tracked
    if entry.wear_um is not None:
        tracked = tracker.measure(tracked, entry.wear_um) if tracker and tracked else None
        return replace(fold, tracked=tracked, gauge=Measurement(entry.time, fold.seen_min, entry.wear_um))
    if entry.kind == "rebaseline":
        tracked = tracker.rebaseline(tracked) if tracker and tracked else None
        return replace(fold, tracked=tracked, trend=trend.rebaseline(fold.trend), rebaselined_at=entry.time)
    if entry.kind == "reject":
        tracked = tracker.rebaseline(tracked) if tracker and tracked else None
        return replace(fold, tracked=tracked, trend=trend.without_suspicion(fold.trend))
    return replace(fold, chip=entry.chip) if entry.chip else fold


def _after_segment(
    fold: ToolState, method: LifeModels, placed: MachineSegment, life_id: int
) -> tuple[ToolState, CurvePoint]:
    segment, tracked, estimate = placed.summary, fold.tracked, None
    if method.counted_only:
        segment = Segment(segment.cutting_min, segment.program, segment.operation)
    if method.tracker and tracked:
        if placed.unseen_min:
            unseen = Segment(placed.unseen_min, segment.program, segment.operation, segment.conditions)
            tracked = method.tracker.advance(tracked, unseen)
        tracked = method.tracker.advance(
            tracked, segment, segment.inferences.get(method.tracker_version or "")
        )
        estimate = method.tracker.estimate(tracked)
    inferences = [segment.inferences[version] for version in method.versions if version in segment.inferences]
    sound_class = next((inference.wear_class for inference in inferences if inference.wear_class), None)
    chip = next((inference.chip for inference in inferences if inference.chip), None)
    levels = trend.levels_of(segment).keys()
    sensors = levels - {*placed.sound_channels}
    was_new = fold.start_age_min == 0
    fold = replace(
        fold,
        tracked=tracked,
        seen_min=fold.seen_min + placed.unseen_min + segment.cutting_min,
        last_cut=placed.end_time,
        trend=trend.follow(fold.trend, segment, placed.time, placed.sound_channels, was_new=was_new),
        silent_segments=0 if sensors or (levels and not fold.sensors) else fold.silent_segments + 1,
        sensors=tuple(sorted({*fold.sensors, *sensors})),
        sound_class=sound_class or fold.sound_class,
        chip=chip or fold.chip,
        faults=segment.faults,
        flags=tuple(
            sorted({*segment.flags, *(flag for inference in inferences for flag in inference.flags)})
        ),
    )
    rises = fold.trend.rises
    return fold, CurvePoint(
        life_id=life_id,
        time=placed.time,
        machine=placed.machine,
        pocket=placed.pocket,
        program=segment.program,
        operation=segment.operation,
        cutting_min=fold.cutting_min,
        basis=fold.basis(estimate),
        wear_um=estimate.wear_um if estimate else None,
        wear_low_um=estimate.wear_low_um if estimate else None,
        wear_high_um=estimate.wear_high_um if estimate else None,
        trend=math.exp(fold.trend.rise) if levels and fold.trend.rise is not None else None,
        trends={channel: round(math.exp(rises[channel]), 3) for channel in levels if channel in rises},
        sound_class=sound_class,
        chip=chip,
        flags=tuple(sorted({*fold.flags, *(estimate.flags if estimate else ())})),
    )
