"""Features of one window of force, vibration, acoustic emission, current and temperature."""

import math
from collections.abc import Sequence
from functools import lru_cache

import numpy as np

from toolwear.core.vocabulary import Conditions
from toolwear.features.records import FRAME_STATISTICS, SUB_FRAMES, Features
from toolwear.features.screening import screened_fault_of
from toolwear.features.statistics import BANDS, channel_statistics
from toolwear.signals.channels import Channel

WINDOW_STATISTICS = (
    *("mean", "rms", "sd", "peak", "skewness", "kurtosis"),
    *(f"band_{band + 1}" for band in range(BANDS)),  # two octaves each, down from half the sample rate
)


def sensor_features(channels: Sequence[Channel], conditions: Conditions) -> Features:
    """A faulty channel is named in `faults` and left out of `values` and `frames`."""
    features = Features(
        "sensors", max((channel.duration_s for channel in channels), default=0.0), conditions, {}
    )
    summary = np.empty(len(WINDOW_STATISTICS))
    for channel in channels:
        if fault := screened_fault_of(channel):
            features.faults[channel.name] = fault
            continue
        frames = np.empty((SUB_FRAMES, len(FRAME_STATISTICS)), np.float32)
        known = channel_statistics(channel.values(), frames, summary)
        values = summary[:known].tolist()
        if not math.isfinite(sum(values) + frames.sum()):
            features.faults[channel.name] = "absurd"
            continue
        features.frames[channel.name] = frames
        features.values.update(zip(_value_names(channel.name), values, strict=False))
    return features


@lru_cache(1024)
def _value_names(channel: str) -> tuple[str, ...]:
    return tuple(f"{channel}.{statistic}" for statistic in WINDOW_STATISTICS)
