"""What signals are taken to mean before any have been learnt: loads rise steadily with age."""

from collections.abc import Collection, Iterable
from functools import lru_cache

import msgspec

from toolwear.life.segments import channel_of
from toolwear.life.tracker.baselines import AVERAGING
from toolwear.life.tracker.prior import WearPrior
from toolwear.life.tracker.ranges import ValueRange, ValueRanges
from toolwear.life.tracker.regression import BY_AGE, Indicator, WearRegression, response_curves
from toolwear.life.tracker.signals import Signals
from toolwear.life.tracker.terms import COVARIATES

USUAL_RISE = 0.4  # of a channel's level in one life, as a logarithm. Real drives show 0.1 to 1
FEED_EXPONENT = 0.5  # forces grow with the feed to the power 0.7 or so, vibration and current less
_OFFSETS = (*(FEED_EXPONENT * (name == "feed_mm_rev") for name in COVARIATES), 0.0)
_LARGEST_DEVIATION = 0.15  # of one channel from the others, in log wear: a loose sensor must not decide
_ANY_UNITS = ValueRange("", 1e-12, 0.0, 0.0, 1e9, 1e9)


def level_names(names: Iterable[str], sound_channels: Collection[str]) -> tuple[str, ...]:
    """Each channel's RMS, or else its mean. Sound is left out, as it must not shorten a life on its own."""
    levels = sorted(name for name in names if name.endswith((".mean", ".rms")))
    by_channel = {channel_of(name): name for name in levels}
    return tuple(name for channel, name in by_channel.items() if channel not in sound_channels)


@lru_cache(256)
def usual_signals(prior: WearPrior, names: tuple[str, ...], rises: tuple[float, ...]) -> Signals:
    """`rises` holds each value's rise in one life."""
    gains = (0.0,) * len(prior.exponents)
    indicators = (
        Indicator(
            index, rise, BY_AGE, gains, (*_OFFSETS, rise * AVERAGING.baseline_lives), 1 / len(names), 1.0
        )
        for index, rise in enumerate(rises)
    )
    span = float(prior.log_wear_at(2.0) - prior.log_wear_at(0.0))
    change = WearRegression(
        tuple(indicators), 0.0, -span, span, _LARGEST_DEVIATION, curves=response_curves(prior, 0.0)
    )
    ranges = tuple(msgspec.structs.replace(_ANY_UNITS, name=name) for name in names)
    return Signals(ValueRanges(ranges), change, WearRegression(), averaging=AVERAGING)
