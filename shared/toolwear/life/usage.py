"""What a program asks of each tool, learnt from the segments that it has cut."""

from collections import defaultdict
from collections.abc import Sequence
from datetime import datetime
from itertools import pairwise, zip_longest

import msgspec

STANDING_MIN = 10.0  # a longer pause between cuts is not part of the program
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


def learn_usage(cuts: Sequence[SegmentTimes], program: str) -> Usage | None:
    """From a machine's cuts in order. Goes by whole parts where the part count shows any."""
    timed = [(cut, _running_min(cut, following)) for cut, following in zip_longest(cuts, cuts[1:])]
    counted = [n for n, (a, b) in enumerate(pairwise(cuts), 1) if a.part_count != b.part_count]
    whole, parts = [], 0
    for start, end in pairwise(counted):
        before, after = cuts[start].part_count, cuts[end].part_count
        made = 0 if before is None or after is None else after - before
        if 0 < made <= _MOST_PARTS_AT_ONCE and all(cut.program == program for cut in cuts[start:end]):
            whole += timed[start:end]
            parts += made
    timed = whole or [(cut, minutes) for cut, minutes in timed if cut.program == program]
    running_min = sum(minutes for _, minutes in timed)
    if running_min <= 0:
        return None
    shares: defaultdict[str, float] = defaultdict(float)
    for cut, _ in timed:
        shares[cut.pocket] += cut.cutting_min / running_min
    return Usage(dict(shares), running_min / parts if parts else None)


def _running_min(cut: SegmentTimes, following: SegmentTimes | None) -> float:
    pause_min = (following.time - cut.end_time).total_seconds() / 60 if following else 0.0
    own_min = (cut.end_time - cut.time).total_seconds() / 60
    return max(own_min + (pause_min if pause_min <= STANDING_MIN else 0.0), cut.cutting_min)
