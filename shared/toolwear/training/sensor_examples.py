"""A sensor network's training examples: their ranges, labels and batches."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from toolwear.core.vocabulary import CHIP_FORMS, MODALITIES, WEAR_CLASSES
from toolwear.datasets.dataset import Dataset
from toolwear.features.records import SUB_FRAMES, Features
from toolwear.life.following import FeatureRow
from toolwear.models.condition_ranges import ConditionRanges
from toolwear.models.heads import WearHead
from toolwear.models.sensor_inputs import (
    GAIN_POWERS,
    STATISTICS,
    ChannelRange,
    InputRanges,
    Scaler,
    statistics_of,
)
from toolwear.training.rows import windows_of
from toolwear.training.sensor_recipe import SensorRecipe

NO_CLASS = -1

_MEMORY_BYTES = 256 << 20  # beyond it, windows are thinned evenly
_RANGE_WINDOWS = 2000
_RANGE_PERCENTILES = 0.5, 99.5
_BATCHES_AN_EPOCH = 8, 48  # least and most
_VALIDATION_WINDOWS = 384
_CONDITION_DROPOUT = 0.15


def evenly_spaced(count: int, most: int) -> NDArray[np.intp]:
    """At most `most` places, evenly over `count`."""
    return np.linspace(0, count - 1, min(count, most)).round().astype(np.intp)


def fit_ranges(dataset: Dataset, windows: Sequence[Features], conditions: bool) -> InputRanges:
    channels = []
    for channel in dataset.channels:
        found = [window for window in windows if channel.name in window.frames]
        if not found:
            continue
        sample = np.empty((min(len(found), _RANGE_WINDOWS), SUB_FRAMES, len(STATISTICS)), np.float32)
        for place, out in zip(evenly_spaced(len(found), _RANGE_WINDOWS), sample, strict=True):
            statistics_of(found[place], channel.name, out)
        frames = sample.reshape(-1, len(STATISTICS)).astype(np.float64)
        frames[:, np.isnan(frames).all(axis=0)] = 0
        typical = dict(zip(STATISTICS, np.maximum(np.nanmedian(np.abs(frames), axis=0), 1e-30), strict=True))
        # Magnitudes stay logarithmic to well below their usual value. Signed statistics are linear near 0.
        knees = {name: size / 30 ** GAIN_POWERS[name] for name, size in typical.items()}
        knees |= {"mean": typical["rms"], "skewness": 1.0, "kurtosis": 1.0}
        knee = np.array(list(knees.values()))
        low, high = np.nanpercentile(np.arcsinh(frames / knee), _RANGE_PERCENTILES, axis=0)
        margin = np.maximum(0.1 - (high - low), 0) / 2
        parts = (tuple(part.tolist()) for part in (knee, low - margin, high + margin))
        channels.append(ChannelRange(channel.name, channel.modality, *parts))
    return InputRanges(
        tuple(channels), ConditionRanges.of(window.conditions for window in windows if conditions)
    )


class SensorExamples:
    """The labelled windows, scaled. Every row weighs the same, however long its recording."""

    def __init__(self, dataset: Dataset, rows: Sequence[FeatureRow], recipe: SensorRecipe) -> None:
        pairs = [(row, window) for row in rows for window in windows_of(row, "sensors")]
        self.scaler = Scaler(fit_ranges(dataset, [window for _, window in pairs], recipe.conditions))
        window_bytes = self.inputs([pairs[0][1]])[0].nbytes
        pairs = [pairs[place] for place in evenly_spaced(len(pairs), _MEMORY_BYTES // window_bytes)]
        self._recipe = recipe
        self._rows = [row for row, _ in pairs]
        self.frames, self.context = self.inputs([window for _, window in pairs])
        numbers = {row: number for number, row in enumerate(rows)}
        self.row_of = np.array([numbers[row] for row in self._rows])
        self.weights = 1 / np.bincount(self.row_of)[self.row_of]

        wear_um = np.array([row.wear_um for row in self._rows], np.float64)
        measured = wear_um[~np.isnan(wear_um)]
        self.wear_head = (
            WearHead(float(measured.mean()), max(float(measured.std()), 1)) if len(measured) else None
        )
        if self.wear_head:
            wear_um = (wear_um - self.wear_head.mean_um) / self.wear_head.sd_um
        self.wear = wear_um.astype(np.float32)
        self.chip = _places([row.chip for row in self._rows], CHIP_FORMS)
        # Measured wear gives the class too, so this head is only for sets without it.
        classes = [None if self.wear_head else row.wear_class for row in self._rows]
        self.wear_class = _places(classes, WEAR_CLASSES)

    def inputs(self, windows: Sequence[Features]) -> tuple[NDArray[np.float32], NDArray[np.float32]]:
        frames, context, _ = self.scaler.inputs(windows)
        return frames, context

    def places_of(self, rows: Sequence[FeatureRow]) -> NDArray[np.intp]:
        wanted = set(rows)
        return np.flatnonzero([row in wanted for row in self._rows])

    def batch(self, places: NDArray[np.intp]) -> tuple[NDArray[Any], ...]:
        return tuple(
            part[places] for part in (self.frames, self.context, self.wear, self.chip, self.wear_class)
        )

    def validation_batch(self, places: NDArray[np.intp]) -> tuple[NDArray[Any], ...]:
        return self.batch(places[evenly_spaced(len(places), _VALIDATION_WINDOWS)])

    def epoch(
        self, places: NDArray[np.intp], generator: np.random.Generator
    ) -> Iterator[tuple[NDArray[Any], ...]]:
        chances = self.weights[places] / self.weights[places].sum()
        count = int(np.clip(len(places) // self._recipe.batch, *_BATCHES_AN_EPOCH))
        for chosen in generator.choice(places, (count, self._recipe.batch), p=chances):
            frames, context, *labels = self.batch(chosen)
            gains = generator.lognormal(0, self._recipe.gain_jitter, frames.shape[:2])
            shifts = self.scaler.gain_shifts(frames, gains)
            frames += shifts + self._recipe.offset_jitter * generator.standard_normal(
                shifts.shape, np.float32
            )
            self._drop_inputs(frames, context, generator)
            yield frames, context, *labels

    def _drop_inputs(
        self, frames: NDArray[Any], context: NDArray[Any], generator: np.random.Generator
    ) -> None:
        """Removes whole modalities, single channels and the conditions, since a machine may lack any."""
        size, channels = frames.shape[:2]
        modality_of = [MODALITIES.index(channel.modality) for channel in self.scaler.ranges.channels]
        rate = self._recipe.modality_dropout
        kept = (generator.random((size, len(MODALITIES))) >= rate)[:, modality_of]
        kept &= generator.random((size, channels)) >= rate / 3
        kept[~(kept * context[:, :channels]).any(axis=1)] = True
        context[:, :channels] *= kept
        frames *= context[:, :channels, np.newaxis, np.newaxis]
        context[:, channels:] *= generator.random((size, 1)) >= _CONDITION_DROPOUT


def _places(labels: Sequence[str | None], classes: Sequence[str]) -> NDArray[np.int64]:
    return np.array([NO_CLASS if label is None else classes.index(label) for label in labels], np.int64)
