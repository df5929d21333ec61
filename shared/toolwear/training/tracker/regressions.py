"""Finding the values that follow wear, and how much to listen to each."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy.optimize import nnls

from toolwear.life.tracker.regression import (
    Indicator,
    WearRegression,
    gain_factors,
    inverse_response_curve,
    response_curve,
)
from toolwear.life.tracker.terms import OPERATION, Array, ConditionTerms
from toolwear.training.tracker.joint import with_joint
from toolwear.training.tracker.preparation import PreparedLife, RegressionData

MOST_INDICATORS = 48
BENDS = (1.0, 0.6, 0.3)
WORST_ERROR = 4.0  # times the variance of the levels: such a value is still of some use in a crowd
LEAST_COVERAGE = 0.3  # of the training rows
DIVERSITY_TOOLS = 3.0  # with this few tools, indicators can hardly be told apart and share the weight
EVEN_SHARE = 0.25  # of the weight goes by each indicator's own merit, so that any modality can stand in
DISAGREEMENT_SDS = 2.0
CONDITION_TOOLS = 0.6  # a condition's effect is shrunk as if this many more tools had shown none
COVARIATE_TOOLS = 0.005  # likewise, where the unit is a change of e times in speed or feed
FREE, IGNORED = 1e-6, 1e9  # penalties


class Candidates(NamedTuple):
    """A regression for each value, as in `Indicator`. Each array has a row a value."""

    slopes: Array
    bends: Array
    gains: Array
    offsets: Array
    errors: Array
    misses: Array  # in each training row


def fit_regressions(
    walks: Sequence[PreparedLife], channels: Sequence[str], terms: ConditionTerms
) -> tuple[WearRegression, WearRegression]:
    """The change vote and the absolute vote.

    Each value stands twice: with the conditions' effect on it, and without. With few tools the
    plainer one is often the better.
    """
    if not channels:
        return WearRegression(), WearRegression()
    rows, tools = PreparedLife(*map(np.concatenate, zip(*walks, strict=True))), len(walks)
    centre = float(np.average(rows.levels, weights=rows.weights))
    spreads = np.average(rows.terms**2, axis=0, weights=rows.weights) + 1e-3
    # What speed and feed can explain is left to them, since they carry over to a new program.
    shrunk = CONDITION_TOOLS / tools * spreads * [5 if kind == OPERATION else 1 for kind in terms.kinds]
    ignored = np.full_like(shrunk, IGNORED)
    steady = np.append(np.full(rows.shifts.shape[1] - 1, COVARIATE_TOOLS / tools), 1e-3)

    changes = RegressionData(
        rows.changes, rows.origins - centre, rows.rises, rows.terms, rows.shifts, rows.weights
    )
    changes = RegressionData(*(column[np.isfinite(rows.rises)] for column in changes))
    shifts = np.column_stack([rows.terms, np.ones_like(rows.levels)])
    sizes = RegressionData(
        rows.values, 0 * rows.levels, rows.levels - centre, rows.terms, shifts, rows.weights
    )
    change = _vote(changes, [(gains, steady) for gains in (shrunk, ignored)], centre, channels, tools)
    absolute = _vote(
        sizes, [(ignored, np.append(one, FREE)) for one in (shrunk, ignored)], centre, channels, tools
    )
    return (
        with_joint(change, changes, steady, centred=False),
        with_joint(absolute, sizes, np.append(shrunk, FREE), centred=True),
    )


def _vote(
    table: RegressionData,
    penalties: Sequence[tuple[Array, Array]],
    centre: float,
    channels: Sequence[str],
    tools: int,
) -> WearRegression:
    """Weigh the candidates so that their errors cancel."""
    if len(table.rises) < 2 or (span := np.ptp(table.rises)) < 1e-6:
        return WearRegression()
    limits = float(table.rises.min() - span / 2), float(table.rises.max() + span / 2)
    variants = [_best([_regressed(table, bend, *pair, limits) for bend in BENDS]) for pair in penalties]
    found = Candidates(*map(np.concatenate, zip(*variants, strict=True)))
    worst = WORST_ERROR * np.cov(table.rises, aweights=table.weights, ddof=0)
    ranked = [index for index in np.argsort(found.errors).tolist() if found.errors[index] < worst]
    owners = [channels[index % len(channels)] for index in ranked]
    turns = [owners[:place].count(owner) for place, owner in enumerate(owners)]  # each channel's best in turn
    chosen = [ranked[place] for place in np.argsort(turns, kind="stable")[:MOST_INDICATORS]]
    if not chosen:
        return WearRegression()
    slopes, bends, gains, offsets, errors, misses = (column[chosen] for column in found)
    shares = _shares(misses, table.weights, errors, tools)
    indicators = map(
        Indicator,
        [index % len(channels) for index in chosen],
        slopes.tolist(),
        bends.tolist(),
        map(tuple, gains.tolist()),
        map(tuple, offsets.tolist()),
        shares.tolist(),
        errors.tolist(),
    )
    return WearRegression(
        tuple(indicators), centre, *limits, DISAGREEMENT_SDS * float(np.sqrt(shares @ errors))
    )


def _regressed(
    table: RegressionData,
    bend: float,
    gain_penalties: Array,
    offset_penalties: Array,
    limits: tuple[float, float],
) -> Candidates:
    """Ridge regressions of each value on the wear, each over the rows in which it is known."""
    values, origins, rises, terms, shifts, weights = table
    starts, shares, known = response_curve(origins, bend), weights / weights.sum(), np.isfinite(values)
    risen = response_curve(origins + rises, bend) - starts
    inputs = np.column_stack([risen, risen[:, None] * terms, shifts])
    penalties = np.concatenate([[FREE], gain_penalties * (shares @ risen**2), offset_penalties])
    weighted = inputs.T * shares
    whole = weighted @ inputs + np.diag(penalties)
    grams = np.array([whole if met.all() else whole - weighted[:, ~met] @ inputs[~met] for met in known.T])
    solved = np.linalg.solve(grams, (weighted @ np.nan_to_num(values)).T[..., None])[..., 0]
    slopes, gains, offsets = np.split(solved, [1, 1 + terms.shape[1]], axis=1)
    coverage = shares @ known
    usable = (np.abs(slopes[:, 0]) > 1e-6) & (coverage > LEAST_COVERAGE)
    slopes[~usable] = 1.0
    gains = gains / slopes

    opinions = (np.nan_to_num(values.T) - offsets @ shifts.T) / (slopes * gain_factors(gains @ terms.T))
    misses = ((inverse_response_curve(starts + opinions, bend) - origins).clip(*limits) - rises) * known.T
    doubt = np.cov(rises, aweights=weights, ddof=0) / 2  # few labels prove little
    errors = np.where(usable, (misses**2 @ weights + doubt) / (weights @ known + 0.5), np.inf)
    misses /= np.sqrt(np.maximum(coverage, LEAST_COVERAGE))[:, None]
    return Candidates(slopes[:, 0], np.full(len(errors), bend), gains, offsets, errors, misses)


def _best(alternatives: Sequence[Candidates]) -> Candidates:
    """Each value's regression with the least error."""
    best = np.argmin([one.errors for one in alternatives], axis=0)
    return Candidates(
        *(np.array(column)[best, np.arange(len(best))] for column in zip(*alternatives, strict=True))
    )


def _shares(misses: Array, weights: Array, errors: Array, tools: int) -> Array:
    """Weights that are not negative, sum to one and give nearly the least squared error."""
    covariance = (misses * weights) @ misses.T / weights.sum() + DIVERSITY_TOOLS / tools * np.diag(errors)
    root = np.linalg.cholesky(covariance)
    best = nnls(root.T, np.linalg.solve(root, np.ones(len(errors))), maxiter=100 * len(errors))[0]
    merit = (errors.min() / errors) ** 2
    shares: Array = (1 - EVEN_SHARE) * best / best.sum() + EVEN_SHARE * merit / merit.sum()
    return shares
