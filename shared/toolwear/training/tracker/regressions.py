"""Finding the values that follow wear, and the weight of each."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy.optimize import nnls

from toolwear.life.tracker.prior import WearPrior
from toolwear.life.tracker.regression import (
    BY_AGE,
    Indicator,
    ResponseCurves,
    WearRegression,
    gain_factors,
    response_curves,
)
from toolwear.life.tracker.terms import COVARIATES, OPERATION, Array, ConditionTerms
from toolwear.training.tracker.joint import with_joint
from toolwear.training.tracker.preparation import PreparedLife, RegressionData

MOST_INDICATORS = 48
CURVATURES = (1.0, 0.6, 0.3, BY_AGE)
WORST_ERROR = 4.0  # times the variance of log wear: such a value is still of some use among many
LEAST_COVERAGE = 0.3  # of the training segments
DIVERSITY_TOOLS = 3.0  # with this few tools, indicators can hardly be ranked, so they share the weight
EVEN_SHARE = 0.25  # of the weight goes by each indicator's own error, so that any modality can stand in
LARGEST_DEVIATION_SDS = 2.0
CONDITION_TOOLS = 0.6  # a condition's effect is shrunk as if this many more tools had shown none
COVARIATE_TOOLS = 0.005  # likewise, where the unit is a change of e times in speed or feed
BASELINE_PENALTIES = 0.02, 0.005  # on the run-in and the lag, which often go together
FREE, IGNORED = 1e-6, 1e9  # penalties


class Candidates(NamedTuple):
    """A regression for each value, as in `Indicator`. Each array's first axis is the value."""

    slopes: Array
    curvatures: Array
    gains: Array
    offsets: Array
    errors: Array
    residuals: Array  # in each training segment


def fit_regressions(
    lives: Sequence[PreparedLife], channels: Sequence[str], terms: ConditionTerms, prior: WearPrior
) -> tuple[WearRegression, WearRegression]:
    """The change regression and the absolute regression.

    Each value is fitted twice: with the conditions' effect on it, and without. With few tools the
    plainer one is often the better.
    """
    if not channels:
        return WearRegression(), WearRegression()
    joined, tools = PreparedLife(*map(np.concatenate, zip(*lives, strict=True))), len(lives)
    centre = float(np.average(joined.log_wears, weights=joined.weights))
    curves = response_curves(prior, centre)
    spreads = np.average(joined.terms**2, axis=0, weights=joined.weights) + 1e-3
    # What speed and feed can explain is left to them, since they carry over to a new program.
    shrunk = CONDITION_TOOLS / tools * spreads * [5 if kind == OPERATION else 1 for kind in terms.kinds]
    ignored = np.full_like(shrunk, IGNORED)
    shift_penalties = np.append(np.full(len(COVARIATES), COVARIATE_TOOLS / tools), BASELINE_PENALTIES)

    changes = RegressionData(
        joined.changes, joined.origins - centre, joined.rises, joined.terms, joined.shifts, joined.weights
    )
    changes = RegressionData(*(column[np.isfinite(joined.rises)] for column in changes))
    shifts = np.column_stack([joined.terms, np.ones_like(joined.log_wears)])
    absolutes = RegressionData(
        joined.values, 0 * joined.log_wears, joined.log_wears - centre, joined.terms, shifts, joined.weights
    )
    change = _fit_regression(
        changes, [(gains, shift_penalties) for gains in (shrunk, ignored)], centre, curves, channels, tools
    )
    absolute = _fit_regression(
        absolutes,
        [(ignored, np.append(one, FREE)) for one in (shrunk, ignored)],
        centre,
        curves,
        channels,
        tools,
    )
    return (
        with_joint(change, changes, shift_penalties, centred=False),
        with_joint(absolute, absolutes, np.append(shrunk, FREE), centred=True),
    )


def _fit_regression(
    data: RegressionData,
    penalties: Sequence[tuple[Array, Array]],
    centre: float,
    curves: ResponseCurves,
    channels: Sequence[str],
    tools: int,
) -> WearRegression:
    """Choose and weight the candidates so that their errors cancel."""
    if len(data.rises) < 2 or (span := np.ptp(data.rises)) < 1e-6:
        return WearRegression()
    limits = float(data.rises.min() - span / 2), float(data.rises.max() + span / 2)
    variants = [
        _best([_regressed(data, curves, curvature, *pair, limits) for curvature in CURVATURES])
        for pair in penalties
    ]
    found = Candidates(*map(np.concatenate, zip(*variants, strict=True)))
    worst = WORST_ERROR * np.cov(data.rises, aweights=data.weights, ddof=0)
    ranked = [index for index in np.argsort(found.errors).tolist() if found.errors[index] < worst]
    ranked_channels = [channels[index % len(channels)] for index in ranked]
    ranks_in_channel = [
        ranked_channels[:place].count(channel) for place, channel in enumerate(ranked_channels)
    ]  # each channel's best in turn
    chosen = [ranked[place] for place in np.argsort(ranks_in_channel, kind="stable")[:MOST_INDICATORS]]
    if not chosen:
        return WearRegression()
    slopes, curvatures, gains, offsets, errors, residuals = (column[chosen] for column in found)
    shares = _shares(residuals, data.weights, errors, tools)
    indicators = map(
        Indicator,
        [index % len(channels) for index in chosen],
        slopes.tolist(),
        curvatures.tolist(),
        map(tuple, gains.tolist()),
        map(tuple, offsets.tolist()),
        shares.tolist(),
        errors.tolist(),
    )
    return WearRegression(
        tuple(indicators),
        centre,
        *limits,
        LARGEST_DEVIATION_SDS * float(np.sqrt(shares @ errors)),
        curves=curves,
    )


def _regressed(
    data: RegressionData,
    curves: ResponseCurves,
    curvature: float,
    gain_penalties: Array,
    offset_penalties: Array,
    limits: tuple[float, float],
) -> Candidates:
    """Ridge regressions of each value on the wear, each over the segments in which it is known."""
    values, origins, rises, terms, shifts, weights = data
    starts, shares, known = curves.at(origins, curvature), weights / weights.sum(), np.isfinite(values)
    risen = curves.at(origins + rises, curvature) - starts
    inputs = np.column_stack([risen, risen[:, None] * terms, shifts])
    penalties = np.concatenate([[FREE], gain_penalties * (shares @ risen**2), offset_penalties])
    weighted = inputs.T * shares
    whole = weighted @ inputs + np.diag(penalties)
    grams = np.array(
        [whole if present.all() else whole - weighted[:, ~present] @ inputs[~present] for present in known.T]
    )
    solved = np.linalg.solve(grams, (weighted @ np.nan_to_num(values)).T[..., None])[..., 0]
    slopes, gains, offsets = np.split(solved, [1, 1 + terms.shape[1]], axis=1)
    coverage = shares @ known
    usable = (np.abs(slopes[:, 0]) > 1e-6) & (coverage > LEAST_COVERAGE)
    slopes[~usable] = 1.0
    gains = gains / slopes

    estimates = (np.nan_to_num(values.T) - offsets @ shifts.T) / (slopes * gain_factors(gains @ terms.T))
    residuals = ((curves.inverse(starts + estimates, curvature) - origins).clip(*limits) - rises) * known.T
    prior_error = np.cov(rises, aweights=weights, ddof=0) / 2  # keeps few labels from giving a small error
    errors = np.where(usable, (residuals**2 @ weights + prior_error) / (weights @ known + 0.5), np.inf)
    residuals /= np.sqrt(np.maximum(coverage, LEAST_COVERAGE))[:, None]
    return Candidates(slopes[:, 0], np.full(len(errors), curvature), gains, offsets, errors, residuals)


def _best(alternatives: Sequence[Candidates]) -> Candidates:
    """Each value's regression with the least error."""
    best = np.argmin([one.errors for one in alternatives], axis=0)
    return Candidates(
        *(np.array(column)[best, np.arange(len(best))] for column in zip(*alternatives, strict=True))
    )


def _shares(residuals: Array, weights: Array, errors: Array, tools: int) -> Array:
    """Weights that are not negative, sum to one and give nearly the least squared error."""
    covariance = (residuals * weights) @ residuals.T / weights.sum() + DIVERSITY_TOOLS / tools * np.diag(
        errors
    )
    root = np.linalg.cholesky(covariance)
    best = nnls(root.T, np.linalg.solve(root, np.ones(len(errors))), maxiter=100 * len(errors))[0]
    accuracy = (errors.min() / errors) ** 2
    shares: Array = (1 - EVEN_SHARE) * best / best.sum() + EVEN_SHARE * accuracy / accuracy.sum()
    return shares
