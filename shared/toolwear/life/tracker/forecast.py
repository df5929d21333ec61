"""When a tool's wear will reach a limit, by steady wear or by a chipped edge."""

import math

import msgspec
import numpy as np

from toolwear.life.records import LIFE_LEVELS
from toolwear.life.tracker.ageing import LEAST_PROGRESS, rates_of
from toolwear.life.tracker.kalman import DEVIATION, GAUGE, RATE_STEP, Noise, Posterior, normal_cdf, predict
from toolwear.life.tracker.prior import WearPrior
from toolwear.life.tracker.state import TrackerState
from toolwear.life.tracker.terms import Array

HORIZONS = np.concatenate([[0.0], np.geomspace(0.002, 30.0, 95)])  # in lives
NEARLY_ALL = 0.95
DOUBT = 0.45  # enough to make a tool due, but not to call it worn


class Chipping(msgspec.Struct, frozen=True):
    """Sudden wear, which comes without warning and may not show in the signals."""

    per_life: float = 0.0
    size: float = 0.0  # the mean step in log wear
    is_in_curve: bool = False  # the curve and the deviation were fitted to measurements that include chips


def minutes_to(
    limit: float, state: TrackerState, prior: WearPrior, noise: Noise, widening: float, chipping: Chipping
) -> Array:
    """Cutting minutes until the log wear reaches `limit`, as quantiles at LIFE_LEVELS."""
    now, rates = state.posterior(), rates_of(state, state.pace_sd)
    curve = prior.log_wear_at(state.ages + HORIZONS[:, None] * rates)
    rises, lives = curve - curve[0], HORIZONS * now.average(rates)
    repeated = Posterior(*(np.broadcast_to(part, (len(HORIZONS), *part.shape)) for part in now))
    ahead = predict(repeated, noise, lives, rises)
    mean = ahead.mean(curve)[:, None]
    gaps = mean + widening * (ahead.predicted(curve, GAUGE) - mean) - limit
    # Each hypothesis stands for all the rates between it and its neighbours.
    spacing_sds = RATE_STEP / 2 * np.hypot(1, state.rate_sds) * state.pace_sd * rises
    variances = widening**2 * (
        ahead.covariance[:, DEVIATION, DEVIATION, None] + noise.gauge**2 + spacing_sds**2
    )

    chance, size = -np.expm1(-chipping.per_life * lives)[:, None], chipping.size
    if chipping.is_in_curve:  # they must not count twice
        gaps = gaps - chance * size
        variances = np.maximum(variances - chance * (1 - chance) * size**2, variances / 2)
    whole = normal_cdf(gaps / np.sqrt(variances))
    chipped = normal_cdf((gaps + size) / np.sqrt(variances + size**2 / 4))
    # Wear cannot fall, which the deviation's spread would let it.
    surely = now.average(normal_cdf((gaps[0] + LEAST_PROGRESS * rises) / np.sqrt(variances[0])))
    passed = np.maximum.accumulate(np.maximum(ahead.average(whole + chance * (chipped - whole)), surely))
    passed = np.maximum(passed, _if_signals_fail(limit, state, prior, noise))
    return np.asarray(np.interp(LIFE_LEVELS, passed, HORIZONS) / state.pace)


def _if_signals_fail(limit: float, state: TrackerState, prior: WearPrior, noise: Noise) -> Array:
    """The least probability of having passed the limit, at each horizon.

    A load that hardly rises may be stuck or offset. So signals alone cannot carry a tool past nearly all of
    its kind, nor far on a machine where they are untried. A look can.
    """
    used = (state.age + HORIZONS) * state.seen_rate / max(prior.age_at(prior.wear_um_of(limit)), 1e-6)
    by_time = normal_cdf(np.log(used + 1e-9) / math.hypot(state.pace_sd, noise.deviation / 2))
    return DOUBT * (by_time if state.is_new_machine else np.interp(by_time, (NEARLY_ALL, 1), (0, 1)))
