"""Moving a tool along the wear curve as it cuts."""

import math

import numpy as np
from msgspec.structs import replace

from toolwear.life.tracker import kalman
from toolwear.life.tracker.kalman import Noise
from toolwear.life.tracker.prior import WearPrior
from toolwear.life.tracker.state import TrackerState
from toolwear.life.tracker.terms import Array

CUTTING_TIME = "cutting_time"
LEAST_PROGRESS = 0.8  # of the expected rise in wear, which signals cannot deny after a look
UNOBSERVED_PACE_SD = 0.2  # unobserved cutting may have been another mix of operations
PACE_MEMORY = 0.25  # lives over which the mix of operations is averaged


def with_pace(
    prior: WearPrior, state: TrackerState, minutes: float, pace: float, pace_sd: float
) -> TrackerState:
    """Average in this cutting's pace. A tool found part-worn probably cut like this before, too."""
    recent_min = state.paced_min * math.exp(-minutes * pace / PACE_MEMORY)
    share = minutes / (recent_min + minutes) if recent_min else 1.0
    updated = replace(
        state,
        pace=state.pace + share * (pace - state.pace),
        pace_sd=state.pace_sd + share * (pace_sd - state.pace_sd),
        paced_min=recent_min + minutes,
    )
    if not state.unobserved_min:
        return updated
    before, after = (
        state.unobserved_min * one.pace * rates_of(one, unobserved_sd(one)) for one in (state, updated)
    )
    ages, older = state.ages + after - before, state.unobserved_min * (updated.pace - state.pace)
    rises = prior.log_wear_at(ages) - prior.log_wear_at(state.ages)
    baselines = tuple(
        replace(
            one,
            since_age=one.since_age + older,
            until_age=one.until_age + older,
            log_wears=tuple((one.log_wears + rises).tolist()),
        )
        for one in state.baselines
    )
    is_settled = (state.cutting_min - state.unobserved_min) * updated.pace > PACE_MEMORY
    unobserved_min = 0.0 if is_settled else state.unobserved_min
    return replace(
        updated,
        ages=tuple(ages.tolist()),
        age=state.age + older,
        baselines=baselines,
        unobserved_min=unobserved_min,
    )


def aged(
    prior: WearPrior, noise: Noise, state: TrackerState, minutes: float, pace: float, pace_sd: float
) -> TrackerState:
    posterior, used = state.posterior(), minutes * pace * rates_of(state, pace_sd)
    ages = state.ages + used
    curve = prior.log_wear_at(ages)
    rises = curve - prior.log_wear_at(state.ages)
    posterior = kalman.predict(posterior, noise, posterior.average(used), rises)
    least = state.least_log_wear
    return replace(
        state.with_posterior(posterior, curve, {CUTTING_TIME: 1.0}),
        least_log_wear=least and least + LEAST_PROGRESS * float(posterior.average(rises)),
        ages=tuple(ages.tolist()),
        age=state.age + minutes * pace,
        cutting_min=state.cutting_min + minutes,
    )


def not_lowered(state: TrackerState, curve: Array) -> TrackerState:
    """Wear goes on after a look, whatever the signals do. Where they say otherwise, the error is theirs."""
    if state.least_log_wear is None or state.log_wear >= state.least_log_wear:
        return state
    posterior = state.posterior()
    means = posterior.means + (state.least_log_wear - state.log_wear) * kalman.UNSEEN_WEAR
    return state.with_posterior(posterior._replace(means=means), curve, {})


def unobserved_sd(state: TrackerState) -> float:
    return math.hypot(state.pace_sd, UNOBSERVED_PACE_SD)


def rates_of(state: TrackerState, pace_sd: float) -> Array:
    """Each hypothesis's pace over a typical tool's."""
    rates: Array = np.exp(pace_sd * np.array(state.rate_sds))
    return rates
