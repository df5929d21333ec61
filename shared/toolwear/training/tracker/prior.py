"""Fitting the typical wear curve and Taylor's law."""

from collections import Counter
from collections.abc import Sequence
from statistics import geometric_mean

import numpy as np
from scipy.optimize import minimize

from toolwear.life.tracker.baselines import baseline_key
from toolwear.life.tracker.prior import WearPrior
from toolwear.life.tracker.terms import (
    NUMBERS,
    OPERATION,
    Array,
    CategoricalCondition,
    ConditionTerms,
    NumericCondition,
    categories_of,
    log_numbers,
)
from toolwear.training.tracker.lives import TrainingLife, padded

# The prior of each exponent, as (mean, standard deviation). A few tools outweigh it.
EXPONENTS = {
    "spindle_rpm": (2.5, 1.5),
    "feed_mm_rev": (0.8, 1.0),
    "depth_mm": (0.4, 0.7),
    "diameter_mm": (0.0, 1.0),
    "teeth": (0.0, 0.5),
    "material": (0.0, 0.7),
    "coolant": (0.0, 0.35),
    OPERATION: (0.0, 0.15),
}
CHOSEN, GIVEN = ("spindle_rpm", "feed_mm_rev", "depth_mm"), ("diameter_mm", "material")
ADJUSTMENT_PENALTY = 0.05  # only keeps cutters and materials that always go together apart
# The curve is a sum of these: the new edge, slowing, steady and accelerating wear, run-in, and a plateau.
POWERS, SETTLING_LIVES = np.array([0.0, 0.5, 1.0, 3.0]), np.array([0.05, 0.5])
SHAPE_MEANS = np.array([0.1, 0.2, 0.4, 0.05, 0.0, 0.3])  # as shares of the wear at the end of a life
SHAPE_SDS = np.array([0.12, 0.5, 0.5, 0.15, 0.15, 0.5])
SHAPE_FLOORS = np.array([0.0, 0.0, 0.05, 0.0, 0.0, 0.0])  # no tool lasts for ever
TOOL_SD = 0.25  # of the log wear rate
# Tools are removed when worn, so across tools wear seems not to grow with age. A wider prior on each
# tool's rate, and on the exponents, leaves the curve's shape to what happens within tools.
PRIOR_WIDENING = 1.5
ERROR_SDS = 0.08, 0.2  # least and most, of a label about its tool's curve, as shares of the mean wear
OPTIMISM = 1.5  # errors on the labels that were fitted understate that
LOSS_OFFSET = 3.0  # errors are weighed on log(wear + this many mean wears): nearly in micrometres
USUAL_LIFE_MIN = 60.0  # where no label has any cutting before it
MOST_CATEGORIES = 24
STRAIGHT_SHARE = 0.4  # of the oldest tool's wear
SLOW_SHARE = 0.5  # of the mean wear rate
FAR_LIVES = 1000.0


def fit_terms(lives: Sequence[TrainingLife]) -> ConditionTerms:
    """Each life counts alike, however many segments it has."""
    segments = [labelled.segment for life in lives for labelled in life.segments]
    weights = np.array([1 / len(life.segments) / len(lives) for life in lives for _ in life.segments])
    known = [log_numbers(segment.conditions) for segment in segments]
    keys = [
        f"{labelled.tool} {baseline_key(labelled.segment)}" for life in lives for labelled in life.segments
    ]
    runs = np.unique(keys, return_inverse=True)[1]
    numbers = []
    for name in NUMBERS:
        column = np.array([one.get(name) for one in known], dtype=float)
        if (present := np.isfinite(column)).any():
            column, weight, run = column[present], weights[present], runs[present]
            centre = np.average(column, weights=weight)
            run_means = np.bincount(run, column) / np.maximum(np.bincount(run), 1)
            sd, within_sd = (
                np.average((column - mean) ** 2, weights=weight) ** 0.5 for mean in (centre, run_means[run])
            )
            numbers.append(
                NumericCondition(name, *map(float, (centre, sd, column.min(), column.max(), within_sd)))
            )
    shares: dict[tuple[str, str], float] = {}
    for segment, share in zip(segments, weights.tolist(), strict=True):
        for category in categories_of(segment).items():
            shares[category] = shares.get(category, 0.0) + share
    operations = Counter({category: share for category, share in shares.items() if category[0] == OPERATION})
    rare = {category for category, _ in operations.most_common()[MOST_CATEGORIES:]}
    kept = [
        CategoricalCondition(*category, share)
        for category, share in sorted(shares.items())
        if category not in rare
    ]
    terms = ConditionTerms(tuple(numbers), tuple(kept))
    design = np.array([terms.of(segment) for segment in segments])
    return ConditionTerms(
        terms.numbers, terms.categories, tuple(map(tuple, ((design.T * weights) @ design).tolist()))
    )


def fit_prior(
    lives: Sequence[TrainingLife], designs: Sequence[Array], terms: ConditionTerms, offset_um: float
) -> WearPrior:
    """The most probable curve and exponents. `designs` holds each life's terms by segment."""
    minutes = padded([life.minutes for life in lives])
    adjustment = _setup_adjustment(padded(designs), minutes, terms)
    design = padded(designs) @ adjustment
    wears_um = np.maximum(np.nan_to_num(padded([life.wears_um for life in lives])), 0)
    weights = padded([life.weights for life in lives])
    mean_um = max(float(np.average(wears_um, weights=weights)), 1.0)
    final_um = max(float(np.mean([life.wears_um[-1] for life in lives])), 1.0)
    targets = np.log(wears_um + LOSS_OFFSET * mean_um)
    lengths_min = minutes.sum(1)
    typical_pace = 1 / geometric_mean(lengths_min[lengths_min > 0].tolist() or [USUAL_LIFE_MIN])
    exponent_means, exponent_sds = np.array([EXPONENTS[kind] for kind in terms.kinds]).reshape(-1, 2).T
    means = np.concatenate([SHAPE_MEANS, exponent_means, np.zeros(len(lives))])
    sds = np.concatenate(
        [SHAPE_SDS, PRIOR_WIDENING * exponent_sds, np.full(len(lives), PRIOR_WIDENING * TOOL_SD)]
    )

    def unpacked(scores: Array) -> tuple[Array, Array, Array]:
        shape, exponents, rates = np.split(means + sds * scores, [len(SHAPE_MEANS), -len(lives)])
        used = typical_pace * minutes * np.exp(np.minimum(design @ exponents + rates[:, None], 20))
        return shape * final_um, exponents, used

    def cost(scores: Array, error_sd: float) -> tuple[float, Array]:
        shape_um, _, used = unpacked(scores)
        basis, slopes = _basis_functions(used.cumsum(1))
        shifted_um = basis @ shape_um + LOSS_OFFSET * mean_um
        errors = np.log(shifted_um) - targets
        precisions = weights * ((1 + LOSS_OFFSET) / error_sd) ** 2
        error_gradients = precisions * errors / shifted_um
        by_segment = (error_gradients * (slopes @ shape_um))[:, ::-1].cumsum(1)[:, ::-1] * used
        gradient = [
            np.tensordot(error_gradients, basis) * final_um,
            np.tensordot(by_segment, design),
            by_segment.sum(1),
        ]
        return ((precisions * errors**2).sum() + scores @ scores) / 2, np.concatenate(gradient) * sds + scores

    bounds = [(floor, np.inf) for floor in (SHAPE_FLOORS - SHAPE_MEANS) / SHAPE_SDS]
    bounds += [(-np.inf, np.inf)] * (len(means) - len(bounds))

    def solved(start: Array, error_sd: float) -> Array:
        best = minimize(cost, start, (error_sd,), "L-BFGS-B", jac=True, bounds=bounds, options={"ftol": 1e-6})
        return np.array(best.x)

    scores = solved(np.zeros(len(means)), ERROR_SDS[1])
    if (spare := np.count_nonzero(weights) - 2 * len(lives)) > 0:  # enough labels to estimate their scatter
        misfit = 2 * cost(scores, 1.0)[0] - scores @ scores
        error_sd = OPTIMISM * np.sqrt(misfit / weights.sum() * np.count_nonzero(weights) / spare)
        scores = solved(scores, np.clip(error_sd, *ERROR_SDS))
    shape_um, exponents, used = unpacked(scores)

    ages, curve_um = _curve(shape_um, max(float(used.sum(1).max()), 0.1))
    usual = _tool_means(design, used)  # each tool is one observation of the pace
    covariance = np.linalg.inv(usual.T @ usual / TOOL_SD**2 + np.diag(exponent_sds**-2))
    stored_covariance = tuple(map(tuple, (adjustment @ covariance @ adjustment.T).tolist()))
    return WearPrior(
        offset_um, ages, curve_um, typical_pace, tuple((adjustment @ exponents).tolist()), stored_covariance
    )


def _setup_adjustment(design: Array, minutes: Array, terms: ConditionTerms) -> Array:
    """The matrix that measures speed, feed and depth from those usual for the cutter and material.

    Programmers choose them to suit: a small cutter in iron turns fast without wearing fast.
    """
    usual = _tool_means(design, minutes)
    chosen, given = (np.flatnonzero(np.isin(terms.kinds, kinds)) for kinds in (CHOSEN, GIVEN))
    setups = usual[:, given] - usual[:, given].mean(0)
    adjustment = np.eye(len(terms.kinds))
    gram = setups.T @ setups + ADJUSTMENT_PENALTY * np.eye(len(given))
    adjustment[np.ix_(given, chosen)] = -np.linalg.solve(gram, setups.T @ usual[:, chosen])
    return adjustment


def _tool_means(design: Array, weights: Array) -> Array:
    means: Array = (design * weights[..., None]).sum(1) / np.maximum(weights.sum(1), 1e-9)[:, None]
    return means


def _curve(shape_um: Array, oldest: float) -> tuple[tuple[float, ...], tuple[float, ...]]:
    """Ages and their wear. Past the oldest tool the curve goes straight on for a while, and then slowly.

    A plateau must not predict life that was never observed, nor a misjudged pace give millimetres of wear.
    """
    ages = oldest * np.linspace(0, 1, 40) ** 2
    basis, slopes = _basis_functions(ages)
    wears_um = basis @ shape_um
    slow_um = SLOW_SHARE * wears_um[-1] / oldest
    straight_um = STRAIGHT_SHARE * wears_um[-1]
    straight_lives = straight_um / max(slopes[-1] @ shape_um, slow_um)
    ages = np.append(ages, oldest + np.cumsum([straight_lives, FAR_LIVES]))
    wears_um = np.append(wears_um, wears_um[-1] + np.cumsum([straight_um, FAR_LIVES * slow_um]))
    return tuple(ages.tolist()), tuple(wears_um.tolist())


def _basis_functions(ages: Array) -> tuple[Array, Array]:
    """The rising shapes that a wear curve is a sum of, and their slopes."""
    ages = np.maximum(ages, 1e-9)[..., None]
    powers, unsettled = ages**POWERS, np.exp(-ages / SETTLING_LIVES)
    shapes, slopes = (powers, 1 - unsettled), (POWERS * powers / ages, unsettled / SETTLING_LIVES)
    return np.concatenate(shapes, axis=-1), np.concatenate(slopes, axis=-1)
