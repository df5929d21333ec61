"""Breakage: a sudden and lasting step in the peak loads, compared with the same operation just before.

A lost tooth leaves the next one a double chip, and a snapped tool cuts air. Sound is not used.
"""

import math
from collections import defaultdict
from collections.abc import Mapping, Sequence
from datetime import datetime
from statistics import median

from toolwear.core.vocabulary import Conditions
from toolwear.life.segments import channel_of
from toolwear.shop.alerts.records import RecentSegment

_FEWEST_BEFORE, _MOST_BEFORE = 3, 5
_STEADY = 1.5  # the largest peak before the step, over the smallest
_RISE_OVER_MEDIAN, _RISE_OVER_LARGEST = 1.45, 1.3
_FALL = 0.3  # further than a new tool's loads are below a worn one's
_SAME_FEED = 0.25


def breakage_in(recent: Sequence[RecentSegment]) -> tuple[datetime, str] | None:
    """The newest step that two segments in a row show: when it was last seen, and what it looks like."""
    operations: defaultdict[tuple[str, str], list[RecentSegment]] = defaultdict(list)
    observed = [one for one in recent if _peaks(one)]
    comparable = []
    for one in observed:
        if operations and all(program != one.segment.program for program, _ in operations):
            operations.clear()  # by the time a program returns, ordinary wear looks like a step
        earlier = operations[one.segment.program, one.segment.operation]
        alike = [c for c in earlier if _alike(c.segment.conditions, one.segment.conditions)]
        if len(alike) >= _FEWEST_BEFORE:
            comparable.append((one, alike))
        earlier.append(one)
    for place in reversed(range(len(comparable) - 1)):
        (first, before), (second, before_second) = comparable[place : place + 2]
        steps = _steps(first, before)
        if steps and (again := _steps(second, [c for c in before_second if c is not first])):
            lasting = {
                name: step for name, step in again.items() if (steps.get(name, 1) - 1) * (step - 1) > 0
            }
            channels = len(_peaks(second))
            rose = sorted(name for name, step in lasting.items() if step > 1)
            fell = sorted(name for name, step in lasting.items() if step < 1)
            if len(rose) >= min(2, channels):
                return observed[-1].time, f"peak loads jumped on {', '.join(rose)}"
            if len(fell) > channels / 2:
                return observed[-1].time, f"the load dropped almost to zero on {', '.join(fell)}"
    return None


def _peaks(one: RecentSegment) -> Mapping[str, float]:
    return {channel_of(name): peak for name, peak in one.segment.values.items() if name.endswith(".peak")}


def _alike(one: Conditions, other: Conditions) -> bool:
    pairs = (
        (one.spindle_rpm, other.spindle_rpm),
        (one.feed_mm_rev, other.feed_mm_rev),
        (one.depth_mm, other.depth_mm),
    )
    return all(a is None or b is None or math.isclose(a, b, rel_tol=_SAME_FEED) for a, b in pairs)


def _steps(one: RecentSegment, before: Sequence[RecentSegment]) -> dict[str, float]:
    """For each channel that has left a steady level: its peak over that level."""
    steps = {}
    for channel, peak in _peaks(one).items():
        usual = [level for c in before[-_MOST_BEFORE:] if (level := c.segment.values.get(f"{channel}.peak"))]
        if len(usual) < _FEWEST_BEFORE or not 0 < max(usual) <= _STEADY * min(usual):
            continue
        if peak > max(
            _RISE_OVER_MEDIAN * median(usual), _RISE_OVER_LARGEST * max(usual)
        ) or peak < _FALL * min(usual):
            steps[channel] = peak / median(usual)
    return steps
