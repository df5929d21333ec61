"""The paths' inputs: a window's frames summed up over its sub-frames, and then its context."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from toolwear.features.records import FRAME_STATISTICS
from toolwear.models.sensor_inputs import STATISTICS, InputRanges

_LAG = 3  # sub-frames: nearer ones share samples, through the smoothing
_LEAST_ROUGHNESS = 1e-3
_USUAL_SHARE = 0.9  # of the training windows have an input, for a path to need it

Columns = NDArray[np.intp]


def summaries_of(frames: Tensor, context: Tensor) -> Tensor:
    """Each statistic's level, and its roughness: how much it moves between sub-frames, on a log scale."""
    varying = frames[..., : len(FRAME_STATISTICS)]
    roughness = (varying[:, :, _LAG:] - varying[:, :, :-_LAG]).abs().mean(dim=2) + _LEAST_ROUGHNESS
    return torch.cat([frames.mean(dim=2).flatten(1), roughness.log().flatten(1), context], dim=1)


@dataclass(frozen=True, slots=True, eq=False)
class Needs:
    """The inputs that a path cannot do without. Each is known where one of its columns is 1."""

    columns: Columns
    count: int

    def are_met(self, summaries: Tensor) -> Tensor:
        """`[windows, 1]`, of 0 and 1."""
        known = summaries[:, torch.tensor(self.columns)].sum(dim=1, keepdim=True)
        return (known > self.count - 0.5).float()


class SummaryLayout:
    """Which column of the summaries is which."""

    def __init__(self, ranges: InputRanges, summaries: Tensor) -> None:
        self.ranges, self._table, channels = ranges, summaries.numpy(), len(ranges.channels)
        sizes = channels * len(STATISTICS), channels * len(FRAME_STATISTICS), channels
        levels, roughness, self.present, self.conditions = np.split(
            np.arange(summaries.shape[1]), np.cumsum(sizes)
        )
        self.levels, self.roughness = levels.reshape(channels, -1), roughness.reshape(channels, -1)

    def needs(self, channel: int | None = None, all_channels: bool = False, conditions: bool = True) -> Needs:
        """One channel for certain. Of all channels and of the conditions, those that training mostly had."""
        usual = [self.present[[place]] for place in range(len(self.present)) if all_channels]
        usual += [self.conditions[known] for known in self.ranges.conditions.known_inputs() if conditions]
        inputs = [one for one in usual if self._table[:, one].sum(axis=1).mean() >= _USUAL_SHARE]
        inputs += [] if channel is None else [self.present[[channel]]]
        return Needs(np.array([column for one in inputs for column in one], np.intp), len(inputs))


def joined(*parts: Iterable[int]) -> Columns:
    return np.array([column for part in parts for column in part], np.intp)
