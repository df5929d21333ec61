"""Finding the steady cut between the idling, entry and exit of a finished recording."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from toolwear.signals.channels import Channel

SHORTEST_BLOCK_S = 0.1
FEWEST_BLOCKS, MOST_BLOCKS = 10, 200
SAMPLES_PER_BLOCK = 500  # enough to judge a block's load, however long the recording
IDLE_SHARE, STEADY_SHARE = 0.55, 0.88  # of the load while cutting


def cutting_span_s(channels: Sequence[Channel]) -> tuple[float, float]:
    """Start and end of the cut. An end at which most channels do not show idling is left as it is."""
    total_s = max(channel.duration_s for channel in channels)
    blocks = min(int(total_s / SHORTEST_BLOCK_S), MOST_BLOCKS)
    if blocks < FEWEST_BLOCKS:
        return 0.0, total_s
    loads = [
        _load(channel, blocks)
        for channel in channels
        if channel.modality != "temperature"  # heat lags the cut
        and channel.duration_s > 0.99 * total_s
        and len(channel.samples) >= blocks * (1 if channel.kind == "level" else 8)
    ]
    shares = [load / cutting for load in loads if (cutting := np.quantile(load, 0.8)) > 0]
    if not shares:
        return 0.0, total_s
    share = np.median(shares, axis=0)
    steady = np.flatnonzero(share >= STEADY_SHARE)
    if len(steady) == 0:
        return 0.0, total_s
    first, last = int(steady[0]), int(steady[-1]) + 1
    start_s = total_s * first / blocks if (share[:first] < IDLE_SHARE).any() else 0.0
    end_s = total_s * last / blocks if (share[last:] < IDLE_SHARE).any() else total_s
    return start_s, end_s


def _load(channel: Channel, blocks: int) -> NDArray[np.float64]:
    """Each block's mean magnitude for a level, or its standard deviation for a waveform."""
    count = len(channel.samples)
    stride = max(1, count // (blocks * SAMPLES_PER_BLOCK))
    starts = np.arange(blocks) * count // blocks
    picked = channel.samples[starts[:, None] + np.arange(0, count // blocks, stride)].astype(np.float64)
    picked = np.clip(np.nan_to_num(picked), -1e30, 1e30)
    load: NDArray[np.float64] = np.abs(picked).mean(axis=1) if channel.kind == "level" else picked.std(axis=1)
    return load
