"""Cutting time for a data set's rows that state none. A recording is often only a sample of its cut."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from statistics import fmean

from toolwear.core.vocabulary import UNREADABLE
from toolwear.life.following import FeatureRow, labelled_segments
from toolwear.life.records import LabelledSegment

ASSUMED_CUTTING_TIME = "assumed_cutting_time"  # a flag


def usual_unrecorded_min(segments: Iterable[LabelledSegment]) -> float:
    """How much longer a row cuts than its recording lasts, on average."""
    readable = (labelled.segment for labelled in segments if UNREADABLE not in labelled.segment.flags)
    minutes = [segment.cutting_min - segment.observed_s / 60 for segment in readable]
    return max(round(fmean(minutes or [0]), 4), 0.0)


def with_cutting_times(rows: Iterable[FeatureRow], unrecorded_min: float) -> Iterator[FeatureRow]:
    totals_min: dict[str, float] = {}
    for row in rows:
        so_far_min, total_min = totals_min.get(row.tool, 0.0), row.cutting_min
        if total_min is None:
            total_min = so_far_min + next(labelled_segments([row])).segment.observed_s / 60 + unrecorded_min
            flags = (*row.flags, ASSUMED_CUTTING_TIME) if unrecorded_min else row.flags
            row = replace(row, cutting_min=total_min, flags=flags)
        totals_min[row.tool] = max(total_min, so_far_min)
        yield row
