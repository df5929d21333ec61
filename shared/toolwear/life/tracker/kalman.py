"""A bank of Kalman filters, one for each hypothesis of how fast this tool wears.

Each hypothesis follows the typical wear curve at its own pace. What remains is linear and Gaussian: the
tool's deviation from that curve, and the persistent errors of the two regressions on the signals. Those
errors are states, not noise, so that repeating an observation does not keep narrowing the interval.

Arrays may have leading axes. Fitting uses them to run many tools and settings at once.
"""

import math
from statistics import NormalDist
from typing import Any, NamedTuple

import numpy as np

from toolwear.life.tracker.terms import Array

STATES = 4
DEVIATION, CHANGE_ERROR, CHANGE_GAIN, ABSOLUTE_ERROR = range(STATES)
_UNIT = np.eye(STATES)
GAUGE = _UNIT[DEVIATION]  # a measurement's observation vector: it is the curve plus the deviation
UNSEEN_WEAR = GAUGE - _UNIT[CHANGE_ERROR] - _UNIT[ABSOLUTE_ERROR]  # more wear, with the same signals

OUTLIER_SDS = 3.0
_SCORES = np.linspace(-6, 6, 241)
_NORMAL = np.array([NormalDist().cdf(score) for score in _SCORES])

RATE_STEP = 2.2 / 6
RATE_SDS = np.sinh(RATE_STEP * np.arange(-6, 7))
"""Each hypothesis's log wear rate in standard deviations. They are closer together near the middle."""
_RATE_DENSITY = np.gradient(RATE_SDS) * (1 + RATE_SDS**2 / 8) ** -4.5  # Student's t, for outlying tools
RATE_LOG_WEIGHTS = np.log(_RATE_DENSITY / _RATE_DENSITY.sum())


class Noise(NamedTuple):
    """Standard deviations of log wear, learnt on held-out tools. Floats, or arrays while fitting."""

    gauge: Any
    start: Any  # between new tools
    rate: Any  # of the log wear rate between tools
    deviation: Any  # from the curve, over one life
    reversion: Any  # the deviation's decay rate, per life
    change_drift: Any  # over one life
    change_gain: Any  # relative
    change_scatter: Any  # of a whole life's average
    absolute_bias: Any
    absolute_memory: Any  # that bias's correlation time, in lives
    absolute_scatter: Any  # of a whole life's average
    change_bias: Any = 0.0  # the error of a baseline
    change_reversion: Any = 0.0  # the decay rate of the change regression's error, per life


class Posterior(NamedTuple):
    log_weights: Array  # [..., hypothesis], normalised
    means: Array  # [..., hypothesis, state]
    covariance: Array  # [..., state, state], shared by the hypotheses

    def predicted(self, curve: Array, observation_vector: Array) -> Array:
        """The observation that each hypothesis predicts. `curve` is each one's log wear on the curve."""
        return curve + self.means @ observation_vector

    def average(self, by_hypothesis: Array) -> Array:
        average: Array = (np.exp(self.log_weights) * by_hypothesis).sum(-1)
        return average

    def mean(self, curve: Array) -> Array:
        return self.average(self.predicted(curve, GAUGE))

    def variance(self, curve: Array, noise: Noise) -> Array:
        """The variance of a measurement taken now."""
        between = self.average((self.predicted(curve, GAUGE) - self.mean(curve)[..., None]) ** 2)
        variance: Array = between + self.covariance[..., DEVIATION, DEVIATION] + noise.gauge**2
        return variance


def initial(noise: Noise, log_weights: Array) -> Posterior:
    covariance = np.zeros((*log_weights.shape[:-1], STATES, STATES))
    covariance[..., DEVIATION, DEVIATION] = noise.start**2
    covariance[..., CHANGE_GAIN, CHANGE_GAIN] = noise.change_gain**2
    covariance[..., ABSOLUTE_ERROR, ABSOLUTE_ERROR] = noise.absolute_bias**2
    return Posterior(log_weights, np.zeros((*log_weights.shape, STATES)), covariance)


def predict(posterior: Posterior, noise: Noise, lives: Any, rises: Array) -> Posterior:
    """The prediction step, over `lives` of cutting in which each hypothesis's curve rose by `rises`."""
    deviation_decay = np.exp(-noise.reversion * lives)
    bias_decay = np.exp(-lives / noise.absolute_memory)
    transition = np.broadcast_to(_UNIT, posterior.covariance.shape).copy()
    transition[..., DEVIATION, DEVIATION] = deviation_decay
    transition[..., CHANGE_ERROR, CHANGE_ERROR] = np.exp(-noise.change_reversion * lives)
    transition[..., CHANGE_ERROR, CHANGE_GAIN] = posterior.average(rises)
    transition[..., ABSOLUTE_ERROR, ABSOLUTE_ERROR] = bias_decay
    prediction = _transformed(posterior, transition)
    prediction.covariance[..., DEVIATION, DEVIATION] += (
        noise.deviation**2 * (1 - deviation_decay**2) / (2 * noise.reversion)
    )
    prediction.covariance[..., CHANGE_ERROR, CHANGE_ERROR] += noise.change_drift**2 * lives
    prediction.covariance[..., ABSOLUTE_ERROR, ABSOLUTE_ERROR] += noise.absolute_bias**2 * (1 - bias_decay**2)
    return prediction


def regression_vector(error: int, error_scale: float = 1.0) -> Array:
    """A regression's observation vector. Missing sensors multiply its persistent error by `error_scale`."""
    states: Array = GAUGE + error_scale * _UNIT[error]
    return states


def update_with_change(
    posterior: Posterior,
    noise: Noise,
    curve: Array,
    baseline_log_wears: Array,
    share: Any,
    rise: Any,
    evidence: Any,
    origin: Any,
    error_scale: float = 1.0,
) -> tuple[Posterior, Array]:
    """Update on a rise of log wear since a baseline, or add this segment to that baseline by `share`.

    A baseline gives no information on wear, so the uncertainty at that time is carried forward.
    The rise is that of a typical tool, from the log wear `origin`. Each hypothesis adds as many micrometres
    to its own wear then; with no origin, it adds the rise to its log wear.
    """
    vector = regression_vector(CHANGE_ERROR, error_scale)
    predictions = posterior.predicted(curve, vector)
    share = np.asarray(share)[..., None]
    baseline_log_wears = baseline_log_wears + share * (predictions - baseline_log_wears)
    if share.any():
        cancelling = _UNIT.copy()
        cancelling[CHANGE_ERROR] = -GAUGE / error_scale
        rebased = _transformed(posterior, np.where(share[..., None] > 0, cancelling, _UNIT))
        rebased.covariance[..., CHANGE_ERROR, CHANGE_ERROR] += (share[..., 0] > 0) * noise.change_bias**2
        posterior = posterior._replace(covariance=rebased.covariance)
    precision = (share[..., 0] == 0) * evidence / noise.change_scatter**2
    rises = np.asarray(rise)[..., None]
    if origin is not None:
        risen = np.expm1(rises) * np.exp(np.asarray(origin)[..., None] - baseline_log_wears)
        rises = np.log1p(np.maximum(risen, -0.9))
    innovations = baseline_log_wears + rises - predictions
    return update(posterior, vector, innovations, precision), baseline_log_wears


def update_with_absolute(
    posterior: Posterior, noise: Noise, curve: Array, log_wear: Any, evidence: Any, error_scale: float = 1.0
) -> Posterior:
    """Update on the absolute regression's estimate of log wear."""
    vector = regression_vector(ABSOLUTE_ERROR, error_scale)
    innovations = np.asarray(log_wear)[..., None] - posterior.predicted(curve, vector)
    return update(posterior, vector, innovations, evidence / noise.absolute_scatter**2)


def update(posterior: Posterior, observation_vector: Array, innovations: Array, precision: Any) -> Posterior:
    """The update step. `innovations` is the observation less each hypothesis's prediction of it.

    A precision of 0 changes nothing. Sensors can be far wrong, so a large innovation gets less weight,
    unless it comes from a measurement.
    """
    cross = posterior.covariance @ observation_vector
    variance = cross @ observation_vector
    information = precision / (1 + precision * variance)
    if observation_vector is not GAUGE:
        mean = posterior.average(innovations)
        between = posterior.average((innovations - mean[..., None]) ** 2)
        excess = mean**2 * information / (1 + information * between) / OUTLIER_SDS**2
        information = information / np.maximum(excess, 1.0)
    information = np.asarray(information)[..., None]
    gain = cross * information
    log_weights = posterior.log_weights - 0.5 * information * innovations**2
    log_weights -= log_weights.max(-1, keepdims=True)
    log_weights -= np.log(np.exp(log_weights).sum(-1, keepdims=True))
    means = posterior.means + innovations[..., None] * gain[..., None, :]
    return Posterior(log_weights, means, posterior.covariance - gain[..., :, None] * cross[..., None, :])


def update_with_bounds(posterior: Posterior, lows: Array, highs: Array, sd: float, wrong: float) -> Posterior:
    """Update on a statement that each hypothesis's deviation lies between its bounds, by matching moments.

    The bounds are blurred by `sd`, and the statement is quite wrong with the probability `wrong`.
    """
    cross = posterior.covariance[DEVIATION]
    scale = math.sqrt(cross[DEVIATION] + sd**2)
    scores = ((np.array([lows, highs]) - posterior.means[:, DEVIATION]) / scale).clip(-30, 30)
    densities = np.exp(-(scores**2) / 2) / math.sqrt(math.tau)
    likelihoods = np.diff(normal_cdf(scores), axis=0)[0] + wrong
    shifts = (densities[0] - densities[1]) / likelihoods
    narrowing = shifts**2 + np.diff(scores * densities, axis=0)[0] / likelihoods
    log_weights = posterior.log_weights + np.log(likelihoods)
    log_weights -= np.logaddexp.reduce(log_weights)
    return Posterior(
        log_weights,
        posterior.means + shifts[:, None] * cross / scale,
        posterior.covariance - np.exp(log_weights) @ narrowing * np.outer(cross, cross) / scale**2,
    )


def normal_cdf(scores: Array) -> Array:
    """From a table: importing scipy would double the time that `predict` takes to start."""
    return np.asarray(np.interp(scores, _SCORES, _NORMAL))


def _transformed(posterior: Posterior, transition: Array) -> Posterior:
    transposed = np.swapaxes(transition, -1, -2)
    return Posterior(
        posterior.log_weights, posterior.means @ transposed, transition @ posterior.covariance @ transposed
    )
