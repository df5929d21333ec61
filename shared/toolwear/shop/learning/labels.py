"""Which of a life's segments each measurement and operator's label belongs to."""

from bisect import bisect_left
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import timedelta

from toolwear.core.register import RegisterEntry
from toolwear.core.vocabulary import ChipForm, ClassLimits, Verdict, WearClass
from toolwear.store.learning import LifeSegment

CHIPS_SEEN_WITHIN = timedelta(minutes=30)  # chips noted later may be another tool's


@dataclass(slots=True)
class SegmentLabels:
    wear_um: float | None = None
    wear_class: WearClass | None = None
    chip: ChipForm | None = None
    verdict: Verdict | None = None


def labels_of(
    segments: Sequence[LifeSegment], entries: Sequence[RegisterEntry], limits: ClassLimits | None
) -> list[SegmentLabels]:
    """One for each segment. An entry labels the last segment before it, and overrides earlier entries.

    Wear in micrometres is never interpolated. A class is, where that is certain because wear only grows:
    before a fresh edge, after a worn one, and between two of the same class.
    """
    labels = [SegmentLabels() for _ in segments]
    for entry in entries:
        if after := bisect_left(segments, entry.time, key=lambda segment: segment.time):
            own, is_recent = labels[after - 1], entry.time - segments[after - 1].end_time <= CHIPS_SEEN_WITHIN
            own.wear_um = own.wear_um if entry.wear_um is None else entry.wear_um
            own.wear_class = entry.wear_class or own.wear_class
            own.verdict = entry.verdict or own.verdict
            own.chip = (entry.chip if is_recent else None) or own.chip
    for own in labels:
        if limits and own.wear_um is not None:
            own.wear_class = limits.classify(own.wear_um)
    known: list[tuple[int, WearClass]] = [(-1, "fresh")]
    known += [(place, own.wear_class) for place, own in enumerate(labels) if own.wear_class]
    for (start, before), (end, then) in zip(known, [*known[1:], (len(segments), "worn")], strict=True):
        if before == then:
            for own in labels[start + 1 : end]:
                own.wear_class = before
    return labels
