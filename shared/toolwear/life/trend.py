"""How far a tool's signals have risen since its first cuts of the same operation.

People are shown this, and a fall suggests a tool change. Remaining life comes from the tracker instead.
Rises are natural logarithms of ratios of levels: a channel's RMS, or else its mean. Each program, operation
and spindle speed has a baseline of its own, which starts from the rise so far.
"""

import math
from collections.abc import Collection
from datetime import datetime
from statistics import fmean, median

import msgspec
from msgspec.structs import replace

from toolwear.life.records import Segment
from toolwear.life.segments import channel_of
from toolwear.life.tracker.usual_signals import FEED_EXPONENT, level_names

BASELINE_SEGMENTS = 3
BASELINE_MIN = 2.5  # of cutting, if that takes fewer segments
MAX_BASELINES = 64  # a jobbing shop's tool meets ever new programs
SAME_SPEED = 0.15
SMOOTHING = 0.3  # the least weight of the newest segment
MEMORY_MIN = 3.0  # of cutting: a long segment weighs more
SHORTEST_S = 0.5  # a shorter cut is all entry and exit
ABSURD_RISE = 3.0
FALL_SEGMENTS = 3
LEAST_FALL = 0.12
FALL_IN_NOISES = 4.0
BROKEN_BELOW = -0.35  # this far under a new tool's level, it is not cutting


class TrendBaseline(msgspec.Struct, frozen=True):
    program: str
    operation: str
    spindle_rpm: float | None
    feed_mm_rev: float | None
    levels: dict[str, tuple[float, ...]] = {}  # by channel: its first segments, less the rise by then
    cutting_min: float = 0.0


class Trend(msgspec.Struct, frozen=True):
    baselines: tuple[TrendBaseline, ...] = ()
    rises: dict[str, float] = {}  # by channel, smoothed
    rise: float | None = None  # of the channels together; sound counts only where there is nothing else
    noise: float = 0.02
    fall: tuple[datetime, ...] = ()  # the latest segments, while they are all far below `fell_from`
    fell_from: float = 0.0
    rises_before_fall: dict[str, float] = {}
    suspected_change_at: datetime | None = None

    @property
    def worn_rises(self) -> dict[str, float]:
        """The rises to show: a fall counts only once somebody has explained it."""
        return self.rises_before_fall if self.fall or self.suspected_change_at else self.rises

    @property
    def has_fallen(self) -> bool:
        """The signals are below where they were, and nobody has said why."""
        return bool(self.fall) and not (self.suspected_change_at and (self.rise or 0.0) >= self.fell_from)


def levels_of(segment: Segment) -> dict[str, float]:
    """Each healthy channel's level, as a logarithm."""
    levels = {channel_of(name): abs(segment.values[name]) for name in level_names(segment.values, ())}
    return {channel: math.log(level) for channel, level in levels.items() if level > 0}


def follow(trend: Trend, segment: Segment, time: datetime, sound: Collection[str], *, was_new: bool) -> Trend:
    levels = levels_of(segment)
    if not levels or 60 * segment.cutting_min < SHORTEST_S:
        return trend
    baseline = _baseline_for(trend, segment)
    feed = segment.conditions.feed_mm_rev
    by_feed = FEED_EXPONENT * math.log(feed / baseline.feed_mm_rev) if feed and baseline.feed_mm_rev else 0.0
    firsts, rises, seen = dict(baseline.levels), dict(trend.rises), {}
    weight = max(SMOOTHING, -math.expm1(-segment.cutting_min / MEMORY_MIN))
    for channel, level in levels.items():
        first, so_far = firsts.get(channel, ()), rises.get(channel, trend.rise or 0.0)
        if len(first) == 1 and abs(level - by_feed - so_far - first[0]) > ABSURD_RISE:
            first = ()  # one of the two recordings is bad, and a lone first one is not worth keeping
        if not first or (len(first) < BASELINE_SEGMENTS and baseline.cutting_min < BASELINE_MIN):
            firsts[channel] = (*first, level - by_feed - so_far)
        else:
            seen[channel] = level - by_feed - median(first)
            rises[channel] = so_far + weight * (seen[channel] - so_far)
    others = [other for other in trend.baselines if other is not baseline][1 - MAX_BASELINES :]
    baseline = replace(baseline, levels=firsts, cutting_min=baseline.cutting_min + segment.cutting_min)
    sensors = [channel for channel in rises if channel not in sound]
    if compared := [channel for channel in sensors or rises if channel in seen]:
        trend = _check_for_fall(trend, _trimmed_mean([seen[channel] for channel in compared]), time, was_new)
        trend = replace(trend, rise=_trimmed_mean([rises[channel] for channel in compared]))
    return replace(trend, baselines=(*others, baseline), rises=rises)


def rebaseline(trend: Trend) -> Trend:
    return replace(trend, baselines=(), fall=())


def without_suspicion(trend: Trend) -> Trend:
    """The tool was not changed, so the signals fell for another cause: the rise before the fall is kept."""
    if trend.suspected_change_at is None:
        return trend
    return Trend(rises=trend.rises_before_fall, rise=trend.fell_from, noise=trend.noise)


def _trimmed_mean(rises: list[float]) -> float:
    """The mean without the two extremes, so that one loose sensor does not decide."""
    return fmean(sorted(rises)[1:-1] or rises)


def _baseline_for(trend: Trend, segment: Segment) -> TrendBaseline:
    rpm = segment.conditions.spindle_rpm
    for baseline in trend.baselines:
        same_speed = not (rpm and baseline.spindle_rpm) or abs(rpm / baseline.spindle_rpm - 1) <= SAME_SPEED
        if same_speed and (baseline.program, baseline.operation) == (segment.program, segment.operation):
            return baseline
    return TrendBaseline(segment.program, segment.operation, rpm, segment.conditions.feed_mm_rev)


def _check_for_fall(trend: Trend, seen: float, time: datetime, was_new: bool) -> Trend:
    """Signals that drop to a new tool's level, and stay there, suggest a change that nobody entered."""
    if trend.rise is None or trend.suspected_change_at:
        return trend
    before = trend.fell_from if trend.fall else trend.rise
    far = before - seen >= max(LEAST_FALL, FALL_IN_NOISES * trend.noise)
    # A tool that was found part-worn has no new level to return to: any such fall counts.
    if far and seen < 0.4 * before and (not was_new or (seen > BROKEN_BELOW and before >= LEAST_FALL)):
        fall = (*trend.fall, time)
        suspected = fall[0] if len(fall) >= FALL_SEGMENTS else None
        return replace(
            trend,
            fall=fall,
            fell_from=before,
            rises_before_fall=trend.worn_rises,
            suspected_change_at=suspected,
        )
    return replace(trend, fall=(), noise=trend.noise + 0.15 * (abs(seen - before) - trend.noise))
