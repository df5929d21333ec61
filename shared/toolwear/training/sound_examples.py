"""A sound network's training examples: clips with their labels, in batches."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from statistics import NormalDist

import numpy as np
from numpy.typing import NDArray

from toolwear.core.vocabulary import WEAR_CLASSES, ClassLimits
from toolwear.datasets.dataset import DatasetRow
from toolwear.life.following import FeatureRow
from toolwear.models.sound_inputs import Clip, MakeInputs, clip_of
from toolwear.training.loop import Batch
from toolwear.training.splits import group_of

_WEAR_SCATTER = 0.15  # of the logarithm: tools that sound alike differ this much in wear


@dataclass(frozen=True, slots=True, eq=False)
class SoundExamples:
    clips: list[Clip]
    labels: NDArray[np.int64]
    soft_labels: NDArray[np.float32]
    groups: list[str]

    @classmethod
    def of(cls, rows: Sequence[FeatureRow], microphone: str, limits: ClassLimits) -> "SoundExamples":
        clips, labels, soft_labels, groups = [], [], [], []
        for row in rows:
            for window in row.features:
                if row.wear_class and window.stream == "sound" and (clip := clip_of(window, microphone)):
                    clips.append(clip)
                    labels.append(WEAR_CLASSES.index(row.wear_class))
                    soft_labels.append(soft_label(row, limits))
                    groups.append(group_of(row))
        return cls(clips, np.array(labels, np.int64), np.array(soft_labels, np.float32), groups)

    def batches(
        self, inputs: MakeInputs, size: int, order: NDArray[np.int64] | None = None, soft: bool = False
    ) -> Iterator[Batch]:
        """Each batch holds the network's inputs, and then the labels."""
        order = np.arange(len(self.clips)) if order is None else order
        for first in range(0, len(order), size):
            places = order[first : first + size]
            arrays = [inputs(self.clips[place]).values() for place in places]
            yield (
                *map(np.stack, zip(*arrays, strict=True)),
                (self.soft_labels if soft else self.labels)[places],
            )

    def shuffled(self, inputs: MakeInputs, size: int, rng: np.random.Generator) -> Iterator[Batch]:
        """Every clip once, in random order."""
        return self.batches(inputs, size, rng.permutation(len(self.clips)))


def soft_label(row: DatasetRow, limits: ClassLimits) -> list[float]:
    """A share for each class. Where measured wear lies near a limit, the class beyond it gets some."""
    if not row.wear_um or row.wear_um < 0 or limits.classify(row.wear_um) != row.wear_class:
        return [float(name == row.wear_class) for name in WEAR_CLASSES]
    wear = NormalDist(math.log(row.wear_um), _WEAR_SCATTER)
    fresh, unworn = (wear.cdf(math.log(um)) if um > 0 else 0 for um in (limits.moderate_um, limits.worn_um))
    return [0, fresh, unworn - fresh, 1 - unworn]
