"""The shapes that a typical wear curve is made of. An age of 1 is the end of a typical life."""

import numpy as np
from scipy.special import expit

from toolwear.life.tracker.terms import Array

# The new edge, slowing, steady and accelerating wear, run-in, a plateau, and the upturn near the end.
POWERS, SETTLING_LIVES = np.array([0.0, 0.5, 1.0, 3.0]), np.array([0.04, 0.5])
UPTURN_AGE, UPTURN_LIVES = 0.8, 0.06
SHAPE_MEANS = np.array([0.1, 0.2, 0.4, 0.05, 0.05, 0.2, 0.1])  # as shares of the wear at the end of a life
SHAPE_SDS = np.array([0.12, 0.5, 0.5, 0.15, 0.2, 0.5, 0.7])
SHAPE_FLOORS = np.array([0.0, 0.0, 0.05, 0.0, 0.0, 0.0, 0.0])  # no tool lasts for ever
STRAIGHT_SHARE = 0.35  # of the oldest tool's wear
SLOW_SHARE = 0.5  # of the mean wear rate
FAR_LIVES = 1000.0


def shapes_at(ages: Array) -> tuple[Array, Array]:
    """The rising shapes, and their slopes in log age."""
    ages = np.maximum(ages, 1e-9)[..., None]
    powers, unsettled = ages**POWERS, np.exp(-ages / SETTLING_LIVES)
    past = (ages - UPTURN_AGE) / UPTURN_LIVES
    shapes = (powers, 1 - unsettled, UPTURN_LIVES * np.logaddexp(0, past))
    slopes = (POWERS * powers, ages * unsettled / SETTLING_LIVES, ages * expit(past))
    return np.concatenate(shapes, axis=-1), np.concatenate(slopes, axis=-1)


AT_END = shapes_at(np.array(1.0))[0]
LATE_RISE = shapes_at(np.array(1.0))[0] - shapes_at(np.array(0.5))[0]


def wear_curve(shape: Array, end_um: float, oldest: float) -> tuple[tuple[float, ...], tuple[float, ...]]:
    """Ages and their wear. Past the oldest tool the curve goes straight on for a while, and then slowly.

    A plateau must not predict life that was never observed, nor a misjudged pace give millimetres of wear.
    """
    shape_um = end_um * shape / (AT_END @ shape)
    ages = np.union1d(oldest * np.linspace(0, 1, 40) ** 2, [min(oldest, 1.0)])
    shapes, slopes = shapes_at(ages)
    wears_um = shapes @ shape_um
    slow_um = SLOW_SHARE * wears_um[-1] / oldest
    straight_um = STRAIGHT_SHARE * wears_um[-1]
    straight_lives = straight_um / max(slopes[-1] @ shape_um / oldest, slow_um)
    ages = np.append(ages, oldest + np.cumsum([straight_lives, FAR_LIVES]))
    wears_um = np.append(wears_um, wears_um[-1] + np.cumsum([straight_um, FAR_LIVES * slow_um]))
    return tuple(ages.tolist()), tuple(wears_um.tolist())
