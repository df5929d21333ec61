"""Breakage: a sudden and lasting step in the peak loads, compared with the same operation just before.

A lost tooth leaves the next one a double chip, and a snapped tool cuts air. Sound is not used.
"""

import math
from collections.abc import Sequence
from datetime import datetime
from itertools import islice, takewhile
from statistics import median

from toolwear.core.vocabulary import Conditions
from toolwear.shop.alerts.records import RecentSegment

_FEWEST_BEFORE, _MOST_BEFORE = 3, 5
_STEADY = 1.5  # the largest peak before the step, over the smallest
_RISE_OVER_MEDIAN, _RISE_OVER_LARGEST = 1.45, 1.3
_FALL = 0.3  # further than a new tool's loads are below a worn one's
_SAME_FEED = 0.25


def breakage_in(recent: Sequence[RecentSegment]) -> tuple[datetime, str] | None:
    """A step that the newest segment shows for the second time in a row: when, and what it looks like."""
    if not recent or not (second := recent[-1]).peaks:
        return None
    observed = (one for one in reversed(recent) if one.peaks)
    # By the time a program returns, ordinary wear looks like a step.
    _, *earlier = takewhile(lambda one: one.segment.program == second.segment.program, observed)
    for place, first in enumerate(earlier):
        if len(before := _same_cuts(first, earlier[place + 1 :])) >= _FEWEST_BEFORE:
            break
    else:
        return None
    if not (steps := _steps(first, before)):
        return None
    again = _steps(second, _same_cuts(second, [one for one in earlier if one is not first]))
    lasting = {name: step for name, step in again.items() if (steps.get(name, 1) - 1) * (step - 1) > 0}
    rose = sorted(name for name, step in lasting.items() if step > 1)
    fell = sorted(name for name, step in lasting.items() if step < 1)
    if len(rose) >= min(2, len(second.peaks)):
        return second.time, f"peak loads jumped on {', '.join(rose)}"
    if len(fell) > len(second.peaks) / 2:
        return second.time, f"the load dropped almost to zero on {', '.join(fell)}"
    return None


def _same_cuts(one: RecentSegment, newest_first: Sequence[RecentSegment]) -> list[RecentSegment]:
    same = (
        other
        for other in newest_first
        if other.segment.operation == one.segment.operation
        and _alike(other.segment.conditions, one.segment.conditions)
    )
    return list(islice(same, _MOST_BEFORE))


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
    for channel, peak in one.peaks.items():
        usual = [level for c in before if (level := c.peaks.get(channel))]
        if len(usual) < _FEWEST_BEFORE or not 0 < max(usual) <= _STEADY * min(usual):
            continue
        if peak > max(
            _RISE_OVER_MEDIAN * median(usual), _RISE_OVER_LARGEST * max(usual)
        ) or peak < _FALL * min(usual):
            steps[channel] = peak / median(usual)
    return steps
