"""A vote's joint regression, and its share of that vote."""

import numpy as np
from msgspec.structs import replace

from toolwear.life.tracker.regression import Joint, WearRegression
from toolwear.life.tracker.terms import Array
from toolwear.training.tracker.preparation import RegressionData

PENALTY = 0.1  # on values scaled to a mean square of one
REACH_SDS = 4.0
LEAST_RESPONSE = 0.3
SHARES = np.linspace(0, 1, 21)
SHARE_TOOLS = 3.0  # the share is shrunk as if this many more tools had shown no use for it


def with_joint(
    vote: WearRegression, table: RegressionData, shift_penalties: Array, *, centred: bool
) -> WearRegression:
    """Adds a ridge regression, as yet without a share. If `centred`, the last shift is a constant."""
    if not vote.indicators:
        return vote
    values, weights = _completed(vote, table), table.weights / table.weights.sum()
    middles = weights @ values * centred
    sizes = np.sqrt(weights @ (values - middles) ** 2) + 1e-6
    lows, highs = middles - REACH_SDS * sizes, middles + REACH_SDS * sizes
    inputs = np.column_stack([values.clip(lows, highs), table.shifts])
    risen_um = np.exp(table.origins + vote.centre) * np.expm1(table.rises)
    copies = np.bincount(vote.indices)[vote.indices]
    penalties = np.concatenate([PENALTY * copies * sizes**2, shift_penalties])
    weighted = inputs.T * weights
    slopes = np.linalg.solve(weighted @ inputs + np.diag(penalties), weighted @ risen_um)

    # A ridge leans towards the mean. The filter does its own leaning, so that is undone.
    mean_um = weights @ risen_um * centred
    pulls = weights * (risen_um - mean_um)
    response = max(pulls @ (inputs @ slopes - mean_um) / (pulls @ (risen_um - mean_um)), LEAST_RESPONSE)
    slopes /= response
    slopes[-1] += mean_um * (1 - 1 / response)
    return replace(vote, joint=Joint(tuple(slopes.tolist()), tuple(lows.tolist()), tuple(highs.tolist())))


def best_share(levels: Array, misses: Array, leans: Array, weights: Array, tools: int) -> float:
    """The share with the least error in micrometres, given held-out tools' misses without it."""
    errors_um = np.exp(levels) * np.expm1(misses + SHARES[:, None] * leans)
    best = SHARES[(np.nan_to_num(errors_um) ** 2 @ weights).argmin()]
    return float(best * tools / (tools + SHARE_TOOLS))


def _completed(vote: WearRegression, table: RegressionData) -> Array:
    """The indicators' values, with gaps filled as they will be in service."""
    values = table.values[:, vote.indices]
    for row in np.flatnonzero(np.isnan(values).any(1)):
        context = table.origins[row] + vote.centre, table.terms[row], table.shifts[row]
        values[row] = vote.filled(values[row], vote.opinion(values[row], *context).rise, *context)
    return values
