"""The one way from samples to features, for training, gateways and agents."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np

from toolwear.core.vocabulary import Conditions, Stream
from toolwear.features.health import fault_of
from toolwear.features.records import Features
from toolwear.signals.channels import Channel


def extract(stream: Stream, channels: Sequence[Channel], conditions: Conditions) -> Features:
    """Features of one window. Bad samples give faults, never an error."""
    # Imported here, so that a process loads only the code of the streams that it handles.
    if stream == "sound":
        from toolwear.features.sound import sound_features

        return sound_features(channels, conditions)
    from toolwear.features.sensors import sensor_features

    return sensor_features(channels, conditions)


def extract_at(
    rates_hz: Mapping[str, float], stream: Stream, channels: Sequence[Channel], conditions: Conditions
) -> Features:
    """Resamples the named channels first, because the spectral bands are shares of the sample rate."""
    return extract(
        stream, [_at_rate(one, rates_hz.get(one.name, one.rate_hz)) for one in channels], conditions
    )


def _at_rate(channel: Channel, rate_hz: float) -> Channel:
    """A faulty channel stays as it is: resampling would hide its fault."""
    if math.isclose(channel.rate_hz, rate_hz, rel_tol=0.02) or fault_of(channel):
        return channel
    import soxr

    values = channel.values()
    level = np.float32(values.mean())  # the filter would ring at the step from silence to an offset
    samples = soxr.resample(values - level, channel.rate_hz, rate_hz) + level
    return replace(channel, rate_hz=rate_hz, samples=samples, scale=1.0)
