"""Training segments, arranged by tool."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace

import msgspec
import numpy as np

from toolwear.life.records import LabelledSegment
from toolwear.life.tracker.terms import Array

MOST_SEGMENTS = 64  # of a life. Neighbours add little, and fitting time grows with their number
INDEPENDENT_LABELS = 4  # how many independent labels one tool is worth, however often it was measured


@dataclass(frozen=True, slots=True, eq=False)
class TrainingLife:
    segments: Sequence[LabelledSegment]
    wears_um: Array  # NaN where not measured
    weights: Array  # of each label

    @property
    def group(self) -> str:
        return self.segments[0].group

    @property
    def minutes(self) -> Array:
        return np.array([max(labelled.segment.cutting_min, 0.0) for labelled in self.segments])


def labelled_lives(segments: Sequence[LabelledSegment]) -> list[TrainingLife]:
    """Each tool that has a wear label, up to its last one."""
    by_tool: defaultdict[str, list[LabelledSegment]] = defaultdict(list)
    for labelled in segments:
        by_tool[labelled.tool].append(labelled)
    lives = []
    for whole in by_tool.values():
        label_indices = np.flatnonzero(np.isfinite(_wears_um(whole)))
        if len(label_indices):
            kept = _thinned(whole[: label_indices[-1] + 1], label_indices.tolist())
            wears_um = _wears_um(kept)
            known = np.isfinite(wears_um)
            lives.append(TrainingLife(kept, wears_um, known / (1 + (known.sum() - 1) / INDEPENDENT_LABELS)))
    return lives


def padded(arrays: Sequence[Array], fill: float = 0.0) -> Array:
    """[life, segment, ...], filled up to the longest life."""
    table = np.full((len(arrays), max(len(array) for array in arrays), *arrays[0].shape[1:]), fill)
    for index, array in enumerate(arrays):
        table[index, : len(array)] = array
    return table


def _wears_um(segments: Sequence[LabelledSegment]) -> Array:
    return np.array([labelled.wear_um for labelled in segments], dtype=float)


def _thinned(segments: Sequence[LabelledSegment], label_indices: list[int]) -> Sequence[LabelledSegment]:
    """Evenly spread segments and labels. Each kept one takes over the cutting time of those before it."""
    if len(segments) <= MOST_SEGMENTS:
        return segments
    spread = np.linspace(0, 1, MOST_SEGMENTS)
    kept = {round(place * (len(segments) - 1)) for place in spread}
    kept.update(label_indices[round(place * (len(label_indices) - 1))] for place in spread)
    thinned, minutes = [], 0.0
    for index, labelled in enumerate(segments):
        minutes += labelled.segment.cutting_min
        if index in kept:
            thinned.append(
                replace(labelled, segment=msgspec.structs.replace(labelled.segment, cutting_min=minutes))
            )
            minutes = 0.0
    return thinned
