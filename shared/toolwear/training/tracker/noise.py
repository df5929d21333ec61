"""Learning the noise of each source, by running the filter over held-out tools."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy.optimize import minimize_scalar

from toolwear.life.tracker import kalman
from toolwear.life.tracker.kalman import GAUGE, Noise
from toolwear.life.tracker.prior import WearPrior
from toolwear.life.tracker.terms import Array
from toolwear.life.tracker.tracker import INTERVAL_SDS, Widening
from toolwear.training.tracker.lives import padded

NOISE_PRIOR = Noise(
    gauge=(0.025, 0.4),
    start=(0.1, 0.7),
    rate=(0.25, 0.5),
    deviation=(0.2, 0.7),
    reversion=(0.5, 1.0),
    change_drift=(0.2, 1.0),
    change_gain=(0.2, 0.7),
    change_scatter=(0.03, 0.7),
    absolute_bias=(0.2, 1.0),
    absolute_memory=(1.0, 0.7),
    absolute_scatter=(0.03, 0.7),
    change_bias=(0.05, 0.7),
    change_reversion=(1.0, 1.0),
)
"""Before any tool is seen: each setting's likely size, and the standard deviation of its logarithm."""
USUAL, LOG_SDS = np.array(NOISE_PRIOR).T
USUAL_SPREAD = 0.45  # of the log wears, for which those sizes hold
UNSCALED = ("rate", "reversion", "change_gain", "absolute_memory", "change_reversion")
MEASUREMENTS_PER_LIFE = 3  # in the variant that has measurements
VARIANT_WEIGHTS = (1.0, 0.5, 0.5, 0.5)  # with sensors, by their change alone, without them, with a gauge
LATE_EMPHASIS = 1.0
MISJUDGED_PACE_SD = 0.3
TAPER_SD = 0.5
GRADIENT_STEP = 1e-4
MOST_STEPS, LEAST_STEP, DAMPING = 5, 0.2, 0.3


class HeldOutLife(NamedTuple):
    """One life as estimated by models that were fitted without it. Arrays are by segment."""

    ages: Array
    pace_errors: Array
    baselines: Array
    shares: Array
    origins: Array
    rises: Array  # the change regression's estimates
    rise_joint_differences: Array  # what a full share for its joint regression would add
    rise_evidence: Array
    absolutes: Array  # the absolute regression's estimates
    absolute_joint_differences: Array
    absolute_evidence: Array
    log_wears: Array  # the labels
    weights: Array
    measured: Array  # 1 where the filter is given the label, after it has been scored on it

    def with_joint_share(self, change_share: float, absolute_share: float) -> "HeldOutLife":
        return self._replace(
            rises=self.rises + change_share * self.rise_joint_differences,
            absolutes=self.absolutes + absolute_share * self.absolute_joint_differences,
        )


def fit_noise(
    lives: Sequence[HeldOutLife], priors: Sequence[WearPrior], rate_sd: float
) -> tuple[Noise, Widening]:
    """The settings under which the labels are most probable, and the widening that covers 90% of them.

    Each life is run with its sensors, as if on a new machine, without sensors, and with an occasional
    measurement. The last two show how much tools differ, which forecasts depend on.
    """
    count = len(lives)
    variants = [
        *lives,
        *(_by_change_alone(life, (-1) ** place) for place, life in enumerate(lives)),
        *map(_without_sensors, lives),
        *map(_with_measurements, lives),
    ]
    table = HeldOutLife(*(np.nan_to_num(padded(arrays)) for arrays in zip(*variants, strict=True)))
    table = table._replace(ages=np.maximum.accumulate(table.ages, axis=1))
    weights = table.weights * np.repeat(VARIANT_WEIGHTS, count)[:, None]
    # Decisions are made late in a life, and errors count in micrometres.
    emphasis = np.exp(LATE_EMPHASIS * table.log_wears)
    weights *= emphasis / np.average(emphasis, weights=weights)

    usual = usual_noise(table.log_wears[table.weights > 0], rate_sd)

    def run(scores: Array) -> tuple[Array, Array]:
        return _run(Noise(*(usual * np.exp(LOG_SDS * scores)).T[..., None]), table, priors)

    # Fisher scoring, which needs a quarter of the runs that a general optimiser does.
    best, scored = np.zeros(len(USUAL)), weights > 0
    for _ in range(MOST_STEPS):
        nearby = best + GRADIENT_STEP * np.vstack([np.zeros(len(best)), np.eye(len(best))])
        means, variances = (part[:, scored] for part in run(nearby))
        errors = (table.log_wears[scored] - means[0]) / np.sqrt(variances[0])
        by_mean = (means[1:] - means[0]) / np.sqrt(variances[0]) / GRADIENT_STEP
        by_sd = np.log(variances[1:] / variances[0]) / 2 / GRADIENT_STEP
        gradient = (by_mean * errors + by_sd * (errors**2 - 1)) @ weights[scored] - best
        information = (by_mean * weights[scored]) @ by_mean.T + 2 * (by_sd * weights[scored]) @ by_sd.T
        step = np.linalg.solve(information + (1 + DAMPING) * np.eye(len(best)), gradient)
        best = (best + step / max(np.abs(step).max(), 1)).clip(-4, 4)
        if np.abs(step).max() < LEAST_STEP:
            break
    has_label = table.weights[:count] > 0
    means, variances = (part[0, :count][has_label] for part in run(best[None]))
    sds = np.abs(means - table.log_wears[:count][has_label]) / np.sqrt(variances)
    noise = Noise(*(usual * np.exp(LOG_SDS * best)).tolist())
    return noise, _widening(sds, means, table.weights[:count][has_label], count)


def usual_noise(log_wears: Array, rate_sd: float) -> Array:
    """NOISE_PRIOR's sizes for labels that are spread like these."""
    scale = np.clip(log_wears.std() / USUAL_SPREAD, 0.5, 1.5)
    sizes: Array = np.where(np.isin(Noise._fields, UNSCALED), USUAL, USUAL * scale)
    sizes[Noise._fields.index("rate")] = rate_sd
    return sizes


def _widening(sds: Array, log_wears: Array, weights: Array, tools: int) -> Widening:
    """The held-out errors' 90th percentile over the filter's own, shrunk towards 1 where tools are few."""
    above = log_wears - np.average(log_wears, weights=weights)

    def cost(taper: float) -> float:
        spread = np.average(sds**2 * np.exp(-2 * taper * above), weights=weights)
        return float(weights.sum() * np.log(spread + 1e-6) + (taper / TAPER_SD) ** 2)

    taper = float(minimize_scalar(cost, bounds=(-1.5, 1.5), method="bounded").x)
    ratio = (
        np.quantile(sds * np.exp(-taper * above), 0.9, weights=weights, method="inverted_cdf") / INTERVAL_SDS
    )
    factor = max(ratio, 0.5) ** (tools / (tools + 2)) * np.exp(taper * above.min())
    return Widening(float(factor), taper, float(log_wears.min()), float(log_wears.max()))


def _by_change_alone(life: HeldOutLife, direction: int) -> HeldOutLife:
    """With a misjudged pace. Where cutting time alone predicts well, nothing else would test the signals."""
    return life._replace(
        absolute_evidence=0 * life.ages,
        ages=life.ages * np.exp(direction * MISJUDGED_PACE_SD),
        pace_errors=np.hypot(life.pace_errors, MISJUDGED_PACE_SD),
    )


def _without_sensors(life: HeldOutLife) -> HeldOutLife:
    return life._replace(rise_evidence=0 * life.ages, absolute_evidence=0 * life.ages)


def _with_measurements(life: HeldOutLife) -> HeldOutLife:
    label_indices = np.flatnonzero(life.weights)
    measured = np.zeros_like(life.measured)
    evenly = np.arange(1, MEASUREMENTS_PER_LIFE + 1) * len(label_indices) // (MEASUREMENTS_PER_LIFE + 1)
    measured[label_indices[evenly]] = 1
    return life._replace(measured=measured)


def _run(noise: Noise, table: HeldOutLife, priors: Sequence[WearPrior]) -> tuple[Array, Array]:
    """The filter's mean and variance as [setting, life, segment]: the tracker, for all lives at once."""
    count, length = table.ages.shape
    pace_sds = np.hypot(noise.rate[..., None], table.pace_errors)
    rates = np.exp(pace_sds[..., None] * kalman.RATE_SDS)  # [setting, life, segment, hypothesis]
    used = np.diff(table.ages, prepend=0.0)[..., None] * rates
    ages = np.pad(used.cumsum(2), ((0, 0), (0, 0), (1, 0), (0, 0)))
    curves = np.stack([priors[life % len(priors)].log_wear_at(ages[:, life]) for life in range(count)], 1)
    shape = (len(rates), count, len(kalman.RATE_SDS))
    posterior = kalman.initial(noise, np.broadcast_to(kalman.RATE_LOG_WEIGHTS, shape))
    baseline_log_wears = np.zeros((*shape[:2], int(table.baselines.max()) + 1, shape[-1]))
    means, variances = np.empty((2, len(rates), count, length))
    for index in range(length):
        now, curve = HeldOutLife(*(column[:, index] for column in table)), curves[:, :, index + 1]
        posterior = kalman.predict(
            posterior, noise, posterior.average(used[:, :, index]), curve - curves[:, :, index]
        )
        at = (slice(None), np.arange(count), now.baselines.astype(int))
        if table.rise_evidence.any():
            posterior, baseline_log_wears[at] = kalman.update_with_change(
                posterior,
                noise,
                curve,
                baseline_log_wears[at],
                now.shares,
                now.rises,
                now.rise_evidence,
                now.origins,
            )
        if table.absolute_evidence.any():
            posterior = kalman.update_with_absolute(
                posterior, noise, curve, now.absolutes, now.absolute_evidence
            )
        means[..., index], variances[..., index] = posterior.mean(curve), posterior.variance(curve, noise)
        if now.measured.any():
            innovations = now.log_wears[:, None] - posterior.predicted(curve, GAUGE)
            posterior = kalman.update(posterior, GAUGE, innovations, now.measured / noise.gauge**2)
    return means, variances
