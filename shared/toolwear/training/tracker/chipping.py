"""How often an edge chips, from the steps between its measurements and from breakages early in a life."""

from collections.abc import Sequence

import numpy as np

from toolwear.core.register import SUDDEN_REASONS
from toolwear.life.tracker.forecast import Chipping
from toolwear.life.tracker.prior import WearPrior
from toolwear.life.tracker.terms import Array
from toolwear.training.tracker.lives import ACCIDENTS, TrainingLife

USUAL_SIZE = 0.3  # in log wear
USUAL_LIVES = 8.0  # the usual rate and size count as this many lives
LEAST_STEP = 0.15  # beyond the curve's rise
LONGEST_GAP = 0.3  # in lives: a rise over a longer time need not have been sudden
RUN_IN = 0.1
EARLY = 0.5  # of a typical life


def fit_chipping(lives: Sequence[TrainingLife], ages: Sequence[Array], prior: WearPrior) -> Chipping:
    """`ages` holds a typical tool's age after each of each life's segments."""
    sizes: list[float] = []
    watched = 0.0
    for life, age in zip(lives, ages, strict=True):
        at, log_wears = age[life.weights > 0], prior.log_wear_of(life.wears_um[life.weights > 0])
        close = (np.diff(at) < LONGEST_GAP) & (at[:-1] > RUN_IN) & (log_wears[:-1] < prior.log_wear_at(1.0))
        steps = np.diff(log_wears - prior.log_wear_at(at))[close]
        sizes += steps[steps > LEAST_STEP].tolist()
        watched += np.diff(at)[close].sum() if close.any() else min(age[-1], EARLY)
        if life.segments[-1].ended in SUDDEN_REASONS and age[-1] < EARLY:
            sizes.append(float(np.diff(prior.log_wear_at([age[-1], 1.0]))[0]))
    is_measured = any(life.is_measured for life in lives)
    if not (sizes or is_measured):
        return Chipping()  # lives that only ended cannot tell a chip from fast wear
    usual = ACCIDENTS * USUAL_LIVES
    count = len(sizes) + usual
    return Chipping(
        count / (float(watched) + USUAL_LIVES), (sum(sizes) + usual * USUAL_SIZE) / count, is_measured
    )
