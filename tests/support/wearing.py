"""Made-up tools with a known wear and plain per-cut values, for the tracker's tests."""

from functools import cache

import numpy as np

from toolwear.core.vocabulary import Conditions
from toolwear.life.following import follow
from toolwear.life.records import LabelledSegment, Segment
from toolwear.training.tracker import fit_tracker

LIFE_MIN = 60.0
LIMIT_UM = 280.0
FEED = 0.2


def wear_um_at(age_min, rate=1.0):
    used = rate * age_min / LIFE_MIN
    return 20 + 60 * used**0.5 + 200 * used


def values_at(wear_um, rng, load=1.0, feed=FEED):
    """Force and current follow wear and the load. Vibration is noise."""
    size = load * (feed / FEED) ** 0.75
    clean = {
        "force.rms": size * (100 + 0.5 * wear_um),
        "force.peak": size * (300 + 1.2 * wear_um),
        "current.rms": size * (5 + 0.015 * wear_um),
        "vibration.rms": 2.0,
    }
    return {name: value * float(np.exp(rng.normal(0, 0.015))) for name, value in clean.items()}


def tool_segments(tool, rate, seed=0, count=20, load=1.0, feed_sd=0.0, life_min=None):
    rng = np.random.default_rng(seed)
    minutes = (life_min or 1.15 * LIFE_MIN / rate) / count
    segments = []
    for index in range(count):
        wear_um, feed = wear_um_at(minutes * (index + 1), rate), FEED * float(np.exp(rng.normal(0, feed_sd)))
        conditions = Conditions(spindle_rpm=2000, feed_mm_rev=feed, material="steel")
        segment = Segment(
            minutes, conditions=conditions, observed_s=10, values=values_at(wear_um, rng, load, feed)
        )
        segments.append(LabelledSegment(tool, tool, segment, None, wear_um + rng.normal(0, 4)))
    return segments


def fleet_segments(tools, seed=0, **options):
    rng = np.random.default_rng(seed)
    return [
        labelled
        for number in range(tools)
        for labelled in tool_segments(
            f"t{number}", rng.lognormal(0, 0.3), seed * 1000 + number, load=rng.lognormal(0, 0.05), **options
        )
    ]


@cache
def fitted_tracker(**options):
    return fit_tracker(fleet_segments(20, seed=1, feed_sd=0.1), **options)


def estimates_of(tracker, segments):
    return [tracker.estimate(state) for state in follow(tracker, segments)]


def rmse_um(tracker, segments):
    errors = [
        one.wear_um - labelled.wear_um
        for one, labelled in zip(estimates_of(tracker, segments), segments, strict=True)
    ]
    return float(np.sqrt(np.mean(np.square(errors))))
