"""From a window's features to each sound network's inputs, for training and serving alike."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from toolwear.core.vocabulary import Conditions
from toolwear.features.records import Features
from toolwear.models.condition_ranges import ConditionRanges

PAPER_FRAMES = 1000
COMPACT_STEPS = 20
_TOLD_CONDITIONS = ("spindle_rpm", "feed_mm_rev", "teeth")  # more only help it tell the training tools apart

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


def paper_inputs(clip: Clip) -> Inputs:
    mfcc = np.zeros((1, len(clip.mfcc), PAPER_FRAMES), np.float32)
    mfcc[0, :, : clip.mfcc.shape[1]] = clip.mfcc
    return {"mfcc": mfcc}


def compact_inputs(clip: Clip, ranges: ConditionRanges) -> Inputs:
    steps = len(clip.bands)
    bands = np.zeros((COMPACT_STEPS, *clip.bands.shape[1:]), np.float32)
    bands[:steps] = clip.bands
    mask = (np.arange(COMPACT_STEPS) < steps).astype(np.float32)
    told = ConditionRanges({name: span for name, span in ranges.numbers.items() if name in _TOLD_CONDITIONS})
    conditions = np.array(told.inputs(clip.conditions) or [0], np.float32)  # ONNX takes no empty input
    return {"bands": bands, "mask": mask, "conditions": conditions}


def inputs_for(kind: str, ranges: ConditionRanges) -> MakeInputs:
    return paper_inputs if kind == "paper-cnn" else partial(compact_inputs, ranges=ranges)


def as_batch(inputs: Inputs) -> Inputs:
    return {name: array[np.newaxis] for name, array in inputs.items()}
