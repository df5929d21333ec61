"""Faults that can be detected in a single window of one channel."""

from functools import lru_cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

from toolwear.core.vocabulary import ChannelFault
from toolwear.signals.channels import Channel

LARGEST_VALUE = 1e12  # in any sensor's unit
LARGEST_SPIKE = 2000  # times the spread of the other samples
SPREAD_SAMPLES, SPREAD_TAIL = 251, 50  # the spread is of so many samples, less one in so many at each end
CLIPPED_SHARE = 0.01
BLOCKS = 8
FEWEST_SAMPLES = 64  # fewer can repeat by chance
FEWEST_LEVEL_SAMPLES = 2000  # a controller holds a level for a while, so it takes more to call it stuck


def fault_of(channel: Channel) -> ChannelFault | None:
    """Why the channel cannot be used in this window, or None."""
    samples = channel.samples
    count = len(samples)
    if count == 0:
        return "dead"
    starts = _block_starts(count)
    lows, highs = np.minimum.reduceat(samples, starts), np.maximum.reduceat(samples, starts)
    low, high = float(lows.min()), float(highs.max())
    if not (abs(low) + abs(high)) * abs(channel.scale) < LARGEST_VALUE:  # also true of NaN
        return "absurd"
    if count < FEWEST_SAMPLES:
        return None
    if low == high:
        return _constant_fault(channel, high)
    if _has_spike(samples, high - low):
        return "absurd"
    if _is_clipped(channel, low, high):
        return "clipped"
    flat = lows == highs
    if channel.kind == "waveform" and channel.modality != "temperature" and np.count_nonzero(flat) >= 2:
        return "stuck" if highs[flat].any() else "dead"
    return None


@lru_cache(64)
def _block_starts(count: int) -> NDArray[np.intp]:
    return np.arange(BLOCKS) * count // BLOCKS


def _constant_fault(channel: Channel, value: float) -> ChannelFault | None:
    if value == 0:
        return "dead"
    if value in _rails(channel.samples):
        return "clipped"
    may_rest = channel.kind == "level" and len(channel.samples) < FEWEST_LEVEL_SAMPLES
    return None if may_rest or channel.modality == "temperature" else "stuck"


def _rails(samples: NDArray[Any]) -> tuple[int, ...]:
    if samples.dtype.kind != "i":
        return ()
    limits = np.iinfo(samples.dtype)
    return limits.min, -limits.max, limits.max


def _has_spike(samples: NDArray[Any], span: float) -> bool:
    some = np.sort(samples[:: max(1, len(samples) // SPREAD_SAMPLES)])
    tail = len(some) // SPREAD_TAIL
    spread = float(some[-1 - tail]) - float(some[tail])
    return 0 < spread < span / LARGEST_SPIKE


def _is_clipped(channel: Channel, low: float, high: float) -> bool:
    """Samples pile up on an extreme, more of them than lie just inside it."""
    samples = channel.samples
    is_level = channel.kind == "level" or channel.modality == "temperature"
    for extreme in (high,) if is_level else (high, low):  # a level may rest on its floor
        on_it = samples == samples.dtype.type(extreme)
        piled = np.count_nonzero(on_it)
        if piled < max(CLIPPED_SHARE * len(samples), 8):
            continue
        if extreme in _rails(samples):
            return True
        distances = np.abs(samples[~on_it].astype(np.float64) - extreme)
        is_held = np.count_nonzero(np.diff(distances)) < 0.5 * (len(distances) - 1)
        # With nothing just inside the extreme, the pile is one step of a coarse converter.
        if not is_held and 0 < np.count_nonzero(distances < 0.05 * (high - low)) < piled:
            return True
    return False
