"""Finding the steady cuts between the idling, entries and exits in a run of samples."""

from collections.abc import Sequence
from itertools import pairwise

import numpy as np
from numpy.typing import NDArray

from toolwear.signals.channels import Channel

SHORTEST_BLOCK_S = 0.1
FEWEST_BLOCKS, MOST_BLOCKS = 10, 200
SAMPLES_PER_BLOCK = 500  # enough to judge a block's load, however long the recording
PAUSE_SHARE, IDLE_SHARE, STEADY_SHARE = 0.45, 0.55, 0.88  # of the load while cutting
LONGEST_RETRACT_S = 1.0  # a longer pause ends a cut


def steady_spans_s(
    channels: Sequence[Channel], total_s: float, trims_start: bool = True, trims_end: bool = True
) -> list[tuple[float, float]]:
    """Start and end of each cut. An end at which most channels do not show idling is left as it is."""
    blocks = min(int(total_s / SHORTEST_BLOCK_S), MOST_BLOCKS)
    share = _share_of_cutting_load(channels, total_s, blocks)
    steady = np.flatnonzero(share >= STEADY_SHARE).tolist()
    if not steady:
        return [(0.0, total_s)]
    edges = [steady[0] if trims_start and (share[: steady[0]] < IDLE_SHARE).any() else 0]
    for before, after in pairwise(steady):
        if (share[before:after] < PAUSE_SHARE).sum() * total_s / blocks > LONGEST_RETRACT_S:
            edges += [before + 1, after]
    edges.append(steady[-1] + 1 if trims_end and (share[steady[-1] :] < IDLE_SHARE).any() else blocks)
    edges_s = [total_s if edge == blocks else total_s * edge / blocks for edge in edges]
    return list(zip(edges_s[::2], edges_s[1::2], strict=True))


def _share_of_cutting_load(channels: Sequence[Channel], total_s: float, blocks: int) -> NDArray[np.float64]:
    """For each block, the median over the channels. Empty where no channel can show it."""
    loads = [
        _load(channel, blocks)
        for channel in channels
        if blocks >= FEWEST_BLOCKS
        and channel.modality != "temperature"  # heat lags the cut
        and channel.duration_s > 0.99 * total_s
        and len(channel.samples) >= blocks * (1 if channel.kind == "level" else 8)
    ]
    shares = [load / cutting for load in loads if (cutting := np.quantile(load, 0.8)) > 0]
    return np.median(shares, axis=0) if shares else np.empty(0)


def _load(channel: Channel, blocks: int) -> NDArray[np.float64]:
    """Each block's mean magnitude for a level, or its standard deviation for a waveform."""
    count = len(channel.samples)
    stride = max(1, count // (blocks * SAMPLES_PER_BLOCK))
    starts = np.arange(blocks) * count // blocks
    picked = channel.samples[starts[:, None] + np.arange(0, count // blocks, stride)].astype(np.float64)
    picked = np.clip(np.nan_to_num(picked), -1e30, 1e30)
    load: NDArray[np.float64] = np.abs(picked).mean(axis=1) if channel.kind == "level" else picked.std(axis=1)
    return load
