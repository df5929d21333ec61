"""Training steps, arranged by tool."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace

import msgspec
import numpy as np

from toolwear.life.records import LabelledSegment
from toolwear.life.tracker.terms import Array

MOST_STEPS = 64  # of a life. Neighbouring cuts say the same, and fitting time grows with their number
INDEPENDENT_LABELS = 4  # how many independent labels one tool is worth, however often it was measured


@dataclass(frozen=True, slots=True, eq=False)
class TrainingLife:
    steps: Sequence[LabelledSegment]
    wears_um: Array  # NaN where not measured
    weights: Array  # of each label

    @property
    def group(self) -> str:
        return self.steps[0].group

    @property
    def minutes(self) -> Array:
        return np.array([max(step.segment.cutting_min, 0.0) for step in self.steps])


def labelled_lives(steps: Sequence[LabelledSegment]) -> list[TrainingLife]:
    """Each tool that has a wear label, up to its last one."""
    by_tool: defaultdict[str, list[LabelledSegment]] = defaultdict(list)
    for step in steps:
        by_tool[step.tool].append(step)
    lives = []
    for whole in by_tool.values():
        labelled = np.flatnonzero(np.isfinite(_wears_um(whole)))
        if len(labelled):
            kept = _thinned(whole[: labelled[-1] + 1], labelled.tolist())
            wears_um = _wears_um(kept)
            known = np.isfinite(wears_um)
            lives.append(TrainingLife(kept, wears_um, known / (1 + (known.sum() - 1) / INDEPENDENT_LABELS)))
    return lives


def padded(rows: Sequence[Array], fill: float = 0.0) -> Array:
    """[life, step, ...], filled up to the longest life."""
    table = np.full((len(rows), max(len(row) for row in rows), *rows[0].shape[1:]), fill)
    for index, row in enumerate(rows):
        table[index, : len(row)] = row
    return table


def _wears_um(steps: Sequence[LabelledSegment]) -> Array:
    return np.array([step.wear_um for step in steps], dtype=float)


def _thinned(steps: Sequence[LabelledSegment], labelled: list[int]) -> Sequence[LabelledSegment]:
    """Evenly spread steps and labels. Each kept step takes over the cutting time of those before it."""
    if len(steps) <= MOST_STEPS:
        return steps
    spread = np.linspace(0, 1, MOST_STEPS)
    kept = {round(place * (len(steps) - 1)) for place in spread}
    kept.update(labelled[round(place * (len(labelled) - 1))] for place in spread)
    thinned, minutes = [], 0.0
    for index, step in enumerate(steps):
        minutes += step.segment.cutting_min
        if index in kept:
            thinned.append(replace(step, segment=msgspec.structs.replace(step.segment, cutting_min=minutes)))
            minutes = 0.0
    return thinned
