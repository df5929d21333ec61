"""Training segments, arranged by tool, with all that is known of each life."""

import math
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace
from statistics import fmean
from typing import NamedTuple

import msgspec
import numpy as np
from numpy.typing import NDArray

from toolwear.core.register import END_OF_LIFE_REASONS, SUDDEN_REASONS
from toolwear.life.records import LabelledSegment
from toolwear.life.tracker.baselines import baseline_key
from toolwear.life.tracker.terms import Array
from toolwear.life.tracker.verdicts import SHARES_USED, VERDICT_SD, VERDICT_WRONG

MOST_SEGMENTS = 32  # of a life. Neighbours add little, and fitting time grows with their number
INDEPENDENT_LABELS = 4  # how many independent labels one tool is worth, however often it was measured
END_SD = 0.06  # of the log share of its life that a tool has used when it is found worn out
ACCIDENTS = 0.05  # the share of tools that break or chip for a cause other than wear, at any age
FOUND_BY = 1.4
_FIRST_PLACES = np.arange(0.01, 0.12, 0.012)
_CENSORING = ("scheduled", "setup")  # a tool that came out for no stated reason may have been worn out


class Statement(NamedTuple):
    """That a tool had used a share of its life between `low` and `high`, after one of its segments."""

    segment: int
    low: float
    high: float
    sd: float  # of each bound's logarithm
    wrong: float  # the likelihood that remains where it does not hold


@dataclass(frozen=True, slots=True, eq=False)
class TrainingLife:
    segments: Sequence[LabelledSegment]
    wears_um: Array  # NaN where not measured
    weights: Array  # of each label
    statements: Sequence[Statement]  # from its verdicts and its end

    @property
    def group(self) -> str:
        return self.segments[0].group

    @property
    def minutes(self) -> Array:
        return np.array([max(labelled.segment.cutting_min, 0.0) for labelled in self.segments])

    @property
    def is_measured(self) -> bool:
        return bool(self.weights.any())

    @property
    def shows_its_end(self) -> bool:
        """It was seen worn out or nearly so, and not only to have lasted."""
        return any(statement.low > 0 for statement in self.statements)


def training_lives(segments: Sequence[LabelledSegment]) -> list[TrainingLife]:
    """Each tool of which something is known, up to the last segment of which it is."""
    by_tool: defaultdict[str, list[LabelledSegment]] = defaultdict(list)
    for labelled in segments:
        by_tool[labelled.tool].append(labelled)
    lives = []
    for whole in by_tool.values():
        is_measured = np.isfinite(_wears_um(whole))
        stated = {statement.segment for statement in _statements(whole)}
        if known := sorted({*np.flatnonzero(is_measured).tolist(), *stated}):
            kept = _thinned(whole[: known[-1] + 1], known)
            wears_um = _wears_um(kept)
            lives.append(
                TrainingLife(kept, wears_um, label_weights(np.isfinite(wears_um)), _statements(kept))
            )
    return lives


def label_weights(is_known: NDArray[np.bool_]) -> Array:
    weights: Array = is_known / (1 + (is_known.sum() - 1) / INDEPENDENT_LABELS)
    return weights


def padded(arrays: Sequence[Array], fill: float = 0.0) -> Array:
    """[life, segment, ...], filled up to the longest life."""
    table = np.full((len(arrays), max(len(array) for array in arrays), *arrays[0].shape[1:]), fill)
    for index, array in enumerate(arrays):
        table[index, : len(array)] = array
    return table


def _wears_um(segments: Sequence[LabelledSegment]) -> Array:
    return np.array([one.gauge_um if one.wear_um is None else one.wear_um for one in segments], dtype=float)


def _statements(segments: Sequence[LabelledSegment]) -> list[Statement]:
    """A measurement outranks a verdict or a reason given with it."""
    statements, cut_min = [], 0.0
    for index, (labelled, wear_um) in enumerate(zip(segments, _wears_um(segments), strict=True)):
        cut_min += max(labelled.segment.cutting_min, 0.0)
        if not cut_min or not math.isnan(wear_um):
            continue
        if (
            labelled.ended in END_OF_LIFE_REASONS
            and labelled.verdict == "spent"
            and labelled.ended not in SUDDEN_REASONS
        ):
            # A look finds a tool some time after it has worn out.
            statements.append(Statement(index, 1.0, FOUND_BY, VERDICT_SD, VERDICT_WRONG))
        elif labelled.ended in END_OF_LIFE_REASONS:
            wrong = ACCIDENTS if labelled.ended in SUDDEN_REASONS else VERDICT_WRONG
            statements.append(Statement(index, 0.95, 1.05, END_SD, wrong / 20))
        elif labelled.verdict:
            statements.append(Statement(index, *SHARES_USED[labelled.verdict], VERDICT_SD, VERDICT_WRONG))
        elif labelled.ended in _CENSORING:
            statements.append(Statement(index, 0.0, 1.0, VERDICT_SD, ACCIDENTS))
    return statements


def _thinned(segments: Sequence[LabelledSegment], known: list[int]) -> Sequence[LabelledSegment]:
    """Evenly spread segments and labels.

    Each kept one takes over the cutting time of those before it, and is averaged with those of its operation.
    """
    if len(segments) <= MOST_SEGMENTS:
        return segments
    spread = np.linspace(0, 1, MOST_SEGMENTS)
    kept = {round(place * (len(segments) - 1)) for place in spread}
    if len(known) < MOST_SEGMENTS:
        kept.update(known)
    else:
        kept = {known[np.abs(np.array(known) - index).argmin()] for index in kept} | {0}
    # More in the first cuts, so that a baseline holds the same cutting as it will in service.
    firsts = {round(place * (len(segments) - 1)) for place in _FIRST_PLACES} - kept
    segments = [replace(one, wear_um=None) if index in firsts else one for index, one in enumerate(segments)]
    ends = sorted(kept | firsts)
    starts = [0, *(end + 1 for end in ends)]
    return [_merged(segments[start : end + 1]) for start, end in zip(starts, ends, strict=False)]


def _merged(segments: Sequence[LabelledSegment]) -> LabelledSegment:
    last = segments[-1].segment
    alike = [one.segment.values for one in segments if baseline_key(one.segment) == baseline_key(last)]
    values = {name: fmean(one[name] for one in alike if name in one) for name in last.values}
    minutes = sum(one.segment.cutting_min for one in segments)
    return replace(segments[-1], segment=msgspec.structs.replace(last, cutting_min=minutes, values=values))
