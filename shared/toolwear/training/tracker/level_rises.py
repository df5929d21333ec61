"""How fast a type's loads rise. Any life shows that, even one that came out long before its end."""

from collections import defaultdict
from collections.abc import Collection, Sequence

import numpy as np

from toolwear.life.tracker.baselines import baseline_key
from toolwear.life.tracker.terms import Array
from toolwear.life.tracker.usual_signals import USUAL_RISE, level_names
from toolwear.training.tracker.lives import TrainingLife

USUAL_WEIGHT = 0.005  # the usual rise counts as much as one operation followed for a quarter of a life
LEAST_RISE = 0.15  # a level that hardly rises must not turn its noise into wear


def fit_level_rises(
    lives: Sequence[TrainingLife], ages: Sequence[Array], sound_channels: Collection[str]
) -> dict[str, float]:
    """Each level's slope against age, within one operation of one tool."""
    sums: defaultdict[str, Array] = defaultdict(lambda: USUAL_WEIGHT * np.array([USUAL_RISE, 1.0]))
    for life, life_ages in zip(lives, ages, strict=True):
        points: defaultdict[tuple[str, str], list[tuple[float, float]]] = defaultdict(list)
        for labelled, age in zip(life.segments, life_ages.tolist(), strict=True):
            values = labelled.segment.values
            for name in level_names(values, sound_channels):
                if 0 < abs(values[name]) < np.inf:
                    points[name, baseline_key(labelled.segment)].append((age, np.log(abs(values[name]))))
        for (name, _), pairs in points.items():
            by_age, by_level = (np.array(pairs) - np.mean(pairs, axis=0)).T
            sums[name] += np.array([by_age @ by_level, by_age @ by_age]) / len(life.segments)
    return {name: max(float(product / square), LEAST_RISE) for name, (product, square) in sums.items()}
