"""From a window's features to a sensor network's inputs, for training and serving alike."""

from collections.abc import Sequence

import msgspec
import numpy as np
from numpy.typing import NDArray

from toolwear.core.vocabulary import Modality
from toolwear.features.records import FRAME_STATISTICS, SUB_FRAMES, Features
from toolwear.models.condition_ranges import ConditionRanges

# A channel is unfamiliar when so many statistics lie so many half-ranges outside the training range.
_UNFAMILIAR_STATISTICS, _UNFAMILIAR_HALF_RANGES = 3, 1.0
_INPUT_LIMIT = 3.0  # inputs are clipped here, so that the network extrapolates no further

_BANDS = ("band_1", "band_2", "band_3", "band_4")
STATISTICS = (*FRAME_STATISTICS, *_BANDS)
"""MM-DL's seven for each sub-frame, and how the whole window's spectral energy is spread."""
GAIN_POWERS = dict.fromkeys(STATISTICS, 1) | {
    "kurtosis": 0,
    "skewness": 0,
    "variance": 2,
    "spectral_energy": 2,
}

Floats = NDArray[np.float32]


class ChannelRange(msgspec.Struct, frozen=True):
    """One number for each statistic. `low` and `high` bound asinh(statistic / knee) in the training set.

    Above its knee a statistic is in effect on a log scale, so that one spike does not take the whole range.
    """

    name: str
    modality: Modality
    knee: tuple[float, ...]
    low: tuple[float, ...]
    high: tuple[float, ...]


class InputRanges(msgspec.Struct, frozen=True):
    """What the training set spanned."""

    channels: tuple[ChannelRange, ...]
    conditions: ConditionRanges


def statistics_of(window: Features, channel: str, out: Floats) -> None:
    """Fills `[sub-frames, STATISTICS]`. A band that the window was too short for is NaN."""
    out[:, : len(FRAME_STATISTICS)] = window.frames[channel]
    out[:, len(FRAME_STATISTICS) :] = [window.values.get(f"{channel}.{band}", np.nan) for band in _BANDS]


class Scaler:
    """Min-max scaling by the training set's range. A window's own range would erase the wear in it."""

    def __init__(self, ranges: InputRanges) -> None:
        self.ranges = ranges
        knee, low, high = (
            np.array([getattr(channel, part) for channel in ranges.channels])[:, np.newaxis]
            for part in ("knee", "low", "high")
        )
        self._per_knee = (1 / knee).astype(np.float32)
        self._middle = ((low + high) / 2).astype(np.float32)
        self._per_half_range = (2 / (high - low)).astype(np.float32)

    def inputs(self, windows: Sequence[Features]) -> tuple[Floats, Floats, NDArray[np.bool_]]:
        """Three arrays, each with a row for each window.

        `[channels, sub-frames, statistics]`, with the training range at -1 to 1 and a missing channel at 0;
        the context (1 for each channel present, then the conditions); and whether it is unfamiliar.
        """
        shape = len(windows), len(self.ranges.channels)
        frames = np.zeros((*shape, SUB_FRAMES, len(STATISTICS)), np.float32)
        present = np.zeros(shape, np.float32)
        for row, window in enumerate(windows):
            for column, channel in enumerate(self.ranges.channels):
                if channel.name in window.frames:
                    statistics_of(window, channel.name, frames[row, column])
                    present[row, column] = 1
        with np.errstate(over="ignore"):
            frames *= self._per_knee
        np.arcsinh(frames, out=frames)
        frames -= self._middle
        frames *= self._per_half_range
        np.clip(frames, -_INPUT_LIMIT, _INPUT_LIMIT, out=frames)
        frames[np.isnan(frames)] = 0
        frames *= present[:, :, np.newaxis, np.newaxis]
        outside = np.abs(np.einsum("wcts->wcs", frames)) > (1 + _UNFAMILIAR_HALF_RANGES) * SUB_FRAMES
        unfamiliar = (outside.sum(axis=2) >= _UNFAMILIAR_STATISTICS).any(axis=1)
        unfamiliar |= [self.ranges.conditions.are_unfamiliar(window.conditions) for window in windows]
        conditions = np.array(
            [self.ranges.conditions.inputs(window.conditions) for window in windows], np.float32
        )
        return frames, np.concatenate([present, conditions], axis=1), unfamiliar

    def gain_shifts(self, frames: Floats, gains: NDArray[np.float64]) -> Floats:
        """What multiplying each `[window, channel]` by its gain would add to its scaled frames.

        Exact well above a statistic's knee, and right to first order below it.
        """
        levels = np.einsum("wcts->wcs", frames)[:, :, np.newaxis] / SUB_FRAMES
        log_factors = np.log(gains)[:, :, np.newaxis, np.newaxis] * list(GAIN_POWERS.values())
        slopes = np.tanh(levels / self._per_half_range + self._middle)
        return np.asarray(slopes * log_factors * self._per_half_range, np.float32)
