"""The joint regression on all indicators, and its weight against their mean."""

import numpy as np
from msgspec.structs import replace

from toolwear.life.tracker.regression import JointRegression, WearRegression
from toolwear.life.tracker.terms import Array
from toolwear.training.tracker.preparation import RegressionData

PENALTY = 0.1  # on values scaled to a mean square of one
CLIP_SDS = 4.0
LEAST_RESPONSE = 0.3
SHARES = np.linspace(0, 1, 21)
SHARE_TOOLS = 3.0  # the share is shrunk as if this many more tools had shown no use for it


def with_joint(
    regression: WearRegression, data: RegressionData, shift_penalties: Array, *, centred: bool
) -> WearRegression:
    """Adds a ridge regression, as yet without a share. If `centred`, the last shift is a constant."""
    if not regression.indicators:
        return regression
    values, weights = _completed(regression, data), data.weights / data.weights.sum()
    centres = weights @ values * centred
    scales = np.sqrt(weights @ (values - centres) ** 2) + 1e-6
    lows, highs = centres - CLIP_SDS * scales, centres + CLIP_SDS * scales
    inputs = np.column_stack([values.clip(lows, highs), data.shifts])
    risen_um = np.exp(data.origins + regression.centre) * np.expm1(data.rises)
    copies = np.bincount(regression.indices)[regression.indices]
    penalties = np.concatenate([PENALTY * copies * scales**2, shift_penalties])
    weighted = inputs.T * weights
    slopes = np.linalg.solve(weighted @ inputs + np.diag(penalties), weighted @ risen_um)

    # Ridge regression shrinks towards the mean. That is undone, because the filter does its own shrinking.
    mean_um = weights @ risen_um * centred
    weighted_deviations = weights * (risen_um - mean_um)
    response = max(
        weighted_deviations @ (inputs @ slopes - mean_um) / (weighted_deviations @ (risen_um - mean_um)),
        LEAST_RESPONSE,
    )
    slopes /= response
    slopes[-1] += mean_um * (1 - 1 / response)
    return replace(
        regression, joint=JointRegression(tuple(slopes.tolist()), tuple(lows.tolist()), tuple(highs.tolist()))
    )


def best_share(
    log_wears: Array, residuals: Array, joint_differences: Array, weights: Array, tools: int
) -> float:
    """The share with the least error in micrometres, given held-out tools' residuals without it."""
    errors_um = np.exp(log_wears) * np.expm1(residuals + SHARES[:, None] * joint_differences)
    best = SHARES[(np.nan_to_num(errors_um) ** 2 @ weights).argmin()]
    return float(best * tools / (tools + SHARE_TOOLS))


def _completed(regression: WearRegression, data: RegressionData) -> Array:
    """The indicators' values, with gaps filled as they will be in service."""
    values = data.values[:, regression.indices]
    for index in np.flatnonzero(np.isnan(values).any(1)):
        context = data.origins[index] + regression.centre, data.terms[index], data.shifts[index]
        values[index] = regression.filled(
            values[index], regression.estimate(values[index], *context).rise, *context
        )
    return values
