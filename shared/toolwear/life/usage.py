"""How much each tool cuts in a program, learnt from the segments that it has cut."""

from collections import defaultdict
from collections.abc import Sequence
from datetime import datetime
from itertools import pairwise, zip_longest

import msgspec

SEGMENTS_TO_LEARN_FROM = 600
LONGEST_PAUSE_MIN = 10.0  # a longer pause between cuts is not part of the program
_MOST_PARTS_AT_ONCE = 100  # a larger jump of the part count is somebody setting it


class SegmentTimes(msgspec.Struct, frozen=True):
    time: datetime
    end_time: datetime
    pocket: str
    program: str
    cutting_min: float
    part_count: int | None


class Usage(msgspec.Struct, frozen=True):
    shares: dict[str, float]  # by pocket: minutes cut in each minute that the program runs
    minutes_per_part: float | None


def learn_usage(segments: Sequence[SegmentTimes], program: str | None) -> Usage | None:
    """From a machine's segments in order. Goes by whole parts where the part count shows any.

    A program of None stands for all of them together.
    """
    timed = [
        (segment, _running_min(segment, following))
        for segment, following in zip_longest(segments, segments[1:])
    ]
    counted = [n for n, (a, b) in enumerate(pairwise(segments), 1) if a.part_count != b.part_count]
    whole, parts = [], 0
    for start, end in pairwise(counted):
        before, after = segments[start].part_count, segments[end].part_count
        made = 0 if before is None or after is None else after - before
        if 0 < made <= _MOST_PARTS_AT_ONCE and all(
            program in (None, segment.program) for segment in segments[start:end]
        ):
            whole += timed[start:end]
            parts += made
    timed = whole or [(segment, minutes) for segment, minutes in timed if program in (None, segment.program)]
    running_min = sum(minutes for _, minutes in timed)
    if running_min <= 0:
        return None
    shares: defaultdict[str, float] = defaultdict(float)
    for segment, _ in timed:
        shares[segment.pocket] += segment.cutting_min / running_min
    return Usage(dict(shares), running_min / parts if parts else None)


def _running_min(segment: SegmentTimes, following: SegmentTimes | None) -> float:
    pause_min = (following.time - segment.end_time).total_seconds() / 60 if following else 0.0
    own_min = (segment.end_time - segment.time).total_seconds() / 60
    return max(own_min + (pause_min if pause_min <= LONGEST_PAUSE_MIN else 0.0), segment.cutting_min)
