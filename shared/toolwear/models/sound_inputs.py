"""The inputs that a sound network can take, made from a window's features, for training and serving alike."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from toolwear.core.vocabulary import Conditions
from toolwear.features.records import Features
from toolwear.models.condition_ranges import ConditionRanges

MFCC_FRAMES = 1000
BAND_STEPS = 20  # half seconds
_INPUT_CONDITIONS = ("spindle_rpm", "feed_mm_rev", "teeth")  # more would only identify the training tools

Inputs = dict[str, NDArray[np.float32]]
MakeInputs = Callable[["Clip"], Inputs]


@dataclass(frozen=True, slots=True, eq=False)
class Clip:
    """One microphone's part of a window's features."""

    mfcc: NDArray[Any]
    bands: NDArray[Any]
    conditions: Conditions


def clip_of(features: Features, microphone: str) -> Clip | None:
    """Of the named microphone or, in a window without that name, of its first. None if it is faulty."""
    healthy = [name.removesuffix(".bands") for name in features.frames if name.endswith(".bands")]
    if not healthy or microphone in features.faults:
        return None
    name = microphone if microphone in healthy else healthy[0]
    return Clip(features.frames[f"{name}.mfcc"], features.frames[f"{name}.bands"], features.conditions)


def _mfcc(clip: Clip, _: ConditionRanges) -> NDArray[np.float32]:
    """`[1, coefficient, MFCC_FRAMES]`, padded with zeros."""
    mfcc = np.zeros((1, len(clip.mfcc), MFCC_FRAMES), np.float32)
    mfcc[0, :, : clip.mfcc.shape[1]] = clip.mfcc
    return mfcc


def _bands(clip: Clip, _: ConditionRanges) -> NDArray[np.float32]:
    """`[BAND_STEPS, plane, band]`, padded with zeros."""
    bands = np.zeros((BAND_STEPS, *clip.bands.shape[1:]), np.float32)
    bands[: len(clip.bands)] = clip.bands
    return bands


def _mask(clip: Clip, _: ConditionRanges) -> NDArray[np.float32]:
    """`[BAND_STEPS]`: 1 where `bands` holds sound, and 0 where it is padding."""
    return (np.arange(BAND_STEPS) < len(clip.bands)).astype(np.float32)


def _conditions(clip: Clip, ranges: ConditionRanges) -> NDArray[np.float32]:
    """Speed, feed and teeth, scaled by their training ranges. Its length depends on the training set."""
    used = ConditionRanges({name: span for name, span in ranges.numbers.items() if name in _INPUT_CONDITIONS})
    return np.array(used.inputs(clip.conditions) or [0], np.float32)  # ONNX takes no empty input


# Stored graphs ask for their inputs by these names, so a name never changes its meaning.
INPUTS = {"mfcc": _mfcc, "bands": _bands, "mask": _mask, "conditions": _conditions}


def inputs_of(names: Iterable[str], ranges: ConditionRanges, clip: Clip) -> Inputs:
    return {name: INPUTS[name](clip, ranges) for name in names}


def as_batch(inputs: Inputs) -> Inputs:
    return {name: array[np.newaxis] for name, array in inputs.items()}
