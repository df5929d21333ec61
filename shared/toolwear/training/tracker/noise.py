"""Learning how far to trust each source, by running the filter over held-out tools."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy.optimize import minimize, minimize_scalar

from toolwear.life.tracker import belief as filtering
from toolwear.life.tracker.belief import GAUGE, Noise
from toolwear.life.tracker.prior import WearPrior
from toolwear.life.tracker.terms import Array
from toolwear.life.tracker.tracker import INTERVAL_SDS, Widening
from toolwear.training.tracker.lives import padded

BELIEFS = Noise(
    gauge=(0.025, 0.4),
    start=(0.1, 0.7),
    rate=(0.25, 0.5),
    wander=(0.2, 0.7),
    reversion=(0.5, 1.0),
    change_drift=(0.2, 1.0),
    change_gain=(0.2, 0.7),
    change_scatter=(0.03, 0.7),
    absolute_bias=(0.2, 1.0),
    absolute_memory=(1.0, 0.7),
    absolute_scatter=(0.03, 0.7),
)
"""Before any tool is seen: each setting's likely size, and the standard deviation of its logarithm."""
USUAL, LOG_SDS = np.array(BELIEFS).T
USUAL_SPREAD = 0.45  # of the levels, for which those sizes hold
UNSCALED = ("rate", "reversion", "change_gain", "absolute_memory")
GAUGINGS = 3  # a life, in the trial with gauge readings
VARIANT_WEIGHTS = (1.0, 0.25, 0.5, 0.5)  # with sensors, by their change alone, without them, with a gauge
TAPER_SD = 0.5
STEP = 1e-4  # of the numerical gradient


class HeldOutLife(NamedTuple):
    """One life as models that never saw it would have met it. Each array has an entry a step."""

    ages: Array
    pace_doubts: Array
    baselines: Array
    shares: Array
    rises: Array  # the change vote's opinion
    rise_leans: Array  # what a full share for its joint regression would add
    rise_evidence: Array
    absolutes: Array  # the absolute vote's
    absolute_leans: Array
    absolute_evidence: Array
    levels: Array  # the labels
    weights: Array
    gauged: Array  # 1 where the filter is told the label, after it has been scored on it

    def sharing(self, change_share: float, absolute_share: float) -> "HeldOutLife":
        return self._replace(
            rises=self.rises + change_share * self.rise_leans,
            absolutes=self.absolutes + absolute_share * self.absolute_leans,
        )


def fit_noise(trials: Sequence[HeldOutLife], priors: Sequence[WearPrior]) -> tuple[Noise, Widening]:
    """The settings under which the labels are most probable, and the widening that covers 90% of them.

    Each life is run with its sensors, as if on a later operation, without sensors, and with an occasional
    gauge reading. The last two teach how tools really differ, on which forecasts rest.
    """
    count = len(trials)
    variants = [
        *trials,
        *map(_by_change_alone, trials),
        *map(_without_sensors, trials),
        *map(_with_gauge, trials),
    ]
    table = HeldOutLife(*(np.nan_to_num(padded(rows)) for rows in zip(*variants, strict=True)))
    table = table._replace(ages=np.maximum.accumulate(table.ages, axis=1))
    weights = table.weights * np.repeat(VARIANT_WEIGHTS, count)[:, None]

    usual = usual_noise(table.levels[table.weights > 0])

    def run(scores: Array) -> tuple[Array, Array]:
        return _run(Noise(*(usual * np.exp(LOG_SDS * scores)).T[..., None]), table, priors)

    def cost(scores: Array) -> tuple[float, Array]:
        nearby = scores + STEP * np.vstack([np.zeros(len(scores)), np.eye(len(scores))])
        means, variances = run(nearby)
        misfits = weights * ((means - table.levels) ** 2 / variances + np.log(variances))
        costs = (misfits.sum((1, 2)) + (nearby**2).sum(1)) / 2
        return costs[0], (costs[1:] - costs[0]) / STEP

    bounds, options = [(-4, 4)] * len(USUAL), {"maxfun": 25, "gtol": 0.2}
    best = minimize(cost, np.zeros(len(USUAL)), jac=True, method="L-BFGS-B", bounds=bounds, options=options).x
    labelled = table.weights[:count] > 0
    means, variances = (part[0, :count][labelled] for part in run(best[None]))
    sds = np.abs(means - table.levels[:count][labelled]) / np.sqrt(variances)
    noise = Noise(*(usual * np.exp(LOG_SDS * best)).tolist())
    return noise, _widening(sds, means, table.weights[:count][labelled], count)


def usual_noise(levels: Array) -> Array:
    """BELIEFS' sizes for labels that are spread like these."""
    scale = np.clip(levels.std() / USUAL_SPREAD, 0.5, 1.5)
    sizes: Array = np.where(np.isin(Noise._fields, UNSCALED), USUAL, USUAL * scale)
    return sizes


def _widening(sds: Array, levels: Array, weights: Array, tools: int) -> Widening:
    """The held-out errors' 90th percentile over the filter's own, drawn towards 1 where tools are few."""
    above = levels - np.average(levels, weights=weights)

    def cost(taper: float) -> float:
        spread = np.average(sds**2 * np.exp(-2 * taper * above), weights=weights)
        return float(weights.sum() * np.log(spread + 1e-6) + (taper / TAPER_SD) ** 2)

    taper = float(minimize_scalar(cost, bounds=(-1.5, 1.5), method="bounded").x)
    ratio = (
        np.quantile(sds * np.exp(-taper * above), 0.9, weights=weights, method="inverted_cdf") / INTERVAL_SDS
    )
    # The held-out errors are those of models with one tool fewer to learn from.
    learning = np.sqrt((1 + 1 / tools) / (1 + 1 / (tools - 1)))
    factor = max(ratio, 0.5) ** (tools / (tools + 2)) * learning * np.exp(taper * above.min())
    return Widening(float(factor), taper, float(levels.min()), float(levels.max()))


def _by_change_alone(trial: HeldOutLife) -> HeldOutLife:
    return trial._replace(absolute_evidence=0 * trial.ages)


def _without_sensors(trial: HeldOutLife) -> HeldOutLife:
    return trial._replace(rise_evidence=0 * trial.ages, absolute_evidence=0 * trial.ages)


def _with_gauge(trial: HeldOutLife) -> HeldOutLife:
    labelled = np.flatnonzero(trial.weights)
    gauged = np.zeros_like(trial.gauged)
    gauged[labelled[np.arange(1, GAUGINGS + 1) * len(labelled) // (GAUGINGS + 1)]] = 1
    return trial._replace(gauged=gauged)


def _run(noise: Noise, table: HeldOutLife, priors: Sequence[WearPrior]) -> tuple[Array, Array]:
    """The filter's mean and variance as [setting, life, step]: the tracker, for all lives at once."""
    count, steps = table.ages.shape
    pace_sds = np.hypot(noise.rate[..., None], table.pace_doubts)
    rates = np.exp(pace_sds[..., None] * filtering.RATE_SDS)  # [setting, life, step, guess]
    used = np.diff(table.ages, prepend=0.0)[..., None] * rates
    ages = np.pad(used.cumsum(2), ((0, 0), (0, 0), (1, 0), (0, 0)))
    curves = np.stack([priors[life % len(priors)].level_at(ages[:, life]) for life in range(count)], 1)
    shape = (len(rates), count, len(filtering.RATE_SDS))
    belief = filtering.initial(noise, np.broadcast_to(filtering.RATE_LOG_WEIGHTS, shape))
    anchors = np.zeros((*shape[:2], int(table.baselines.max()) + 1, shape[-1]))
    means, variances = np.empty((2, len(rates), count, steps))
    for step in range(steps):
        now, levels = HeldOutLife(*(column[:, step] for column in table)), curves[:, :, step + 1]
        belief = filtering.aged(belief, noise, belief.average(used[:, :, step]), levels - curves[:, :, step])
        at = (slice(None), np.arange(count), now.baselines.astype(int))
        if table.rise_evidence.any():
            belief, anchors[at] = filtering.with_change(
                belief, noise, levels, anchors[at], now.shares, now.rises, now.rise_evidence
            )
        if table.absolute_evidence.any():
            belief = filtering.with_absolute(belief, noise, levels, now.absolutes, now.absolute_evidence)
        means[..., step], variances[..., step] = belief.mean(levels), belief.variance(levels, noise)
        if now.gauged.any():
            surprises = now.levels[:, None] - belief.seen(levels, GAUGE)
            belief = filtering.observed(belief, GAUGE, surprises, now.gauged / noise.gauge**2)
    return means, variances
