"""The chip head's paths. Chip form is taken as two questions, each with its own mixture.

Does the chip break? Then it is discontinuous, and its cracks make a signal rough. If it holds, how far does
its shear gather into bands? That grows from continuous through segmented to serrated.
"""

from dataclasses import replace
from functools import partial

import numpy as np
import torch
from numpy.typing import NDArray
from sklearn.linear_model import LogisticRegression
from torch import Tensor

from toolwear.core.vocabulary import CHIP_FORMS, Conditions
from toolwear.training.paths.mixture import (
    LinearPath,
    Mask,
    Mixture,
    PathCandidate,
    PathWindows,
    Table,
    fit_mixtures,
)
from toolwear.training.paths.summaries import SummaryLayout
from toolwear.training.sensor_examples import NO_CLASS

_FORMS = "discontinuous", "continuous", "segmented", "serrated"
_PLACES = [CHIP_FORMS.index(form) for form in _FORMS]
_LEAST_PROBABILITY = 1e-4
_PENALTY = 1e-4  # for each window

# The conditions' terms. A larger term gets a large weight more easily.
_SPEED = {"spindle_rpm": 1, "diameter_mm": 1}
_FEED = {"feed_mm_rev": 1, "teeth": -1, "diameter_mm": -1}  # for each tooth, and for the cutter's size
_NAME_SIZES = {"material": 2.0, "coolant": 0.3}
_MINOR_SIZE, _WEAR_SIZE, _ROUGHNESS_SIZE, _LIMIT_SIZE = 0.3, 0.2, 0.5, 10.0


def answers_of(logits: Tensor) -> tuple[Tensor, Tensor]:
    """The chance that the chip breaks; and if it holds, that it is at least segmented, and serrated."""
    held = logits[:, _PLACES[1:]].softmax(dim=1)
    return logits.softmax(dim=1)[:, _PLACES[:1]], torch.cat([1 - held[:, :1], held[:, 2:]], dim=1)


def logits_of(breaks: Tensor, bands: Tensor) -> Tensor:
    """The inverse of `answers_of`."""
    segmented, serrated = bands[:, :1], bands[:, 1:]
    chances = [breaks, *((1 - breaks) * held for held in (1 - segmented, segmented - serrated, serrated))]
    ordered = torch.cat([chances[_FORMS.index(form)] for form in CHIP_FORMS], dim=1)
    return ordered.clamp(min=_LEAST_PROBABILITY).log()


def with_wear(summaries: Tensor, wear: Tensor) -> Tensor:
    """The chip paths' inputs: a blunt edge heats the chip, so they end with the wear head's output."""
    return torch.cat([summaries, wear], dim=1)


def chip_mixtures(
    windows: PathWindows, layout: SummaryLayout, wear: Tensor, chip: NDArray[np.int64], logits: Tensor
) -> tuple[list[Mixture], ...]:
    """Those for breaking by the conditions, for breaking by the signals, and for the bands.

    The signals do not compete with the conditions, which often sort a few training tools without an error
    and then fail on a new one. `wear` and `logits` are held-out outputs.
    """
    windows = replace(windows, summaries=with_wear(windows.summaries, wear.nan_to_num()))
    form = np.where(chip == NO_CLASS, np.nan, np.argsort(_PLACES)[chip])[:, np.newaxis]
    breaks = np.where(np.isnan(form), np.nan, form == 0)
    bands = np.where(form >= 1, form >= [2, 3], np.nan)
    columns = np.eye(windows.summaries.shape[1])

    def by_conditions(labels: Table) -> list[PathCandidate]:
        fit = partial(_logistic, windows, labels, _condition_terms(layout, columns))
        return [PathCandidate(layout.needs(), fit)] if len(layout.conditions) else []

    by_roughness = [
        PathCandidate(
            layout.needs(channel, conditions=False),
            partial(_logistic, windows, breaks, _ROUGHNESS_SIZE * columns[roughness]),
        )
        for channel, roughness in enumerate(layout.roughness)
    ]
    of_breaks, of_bands = (answer.double().numpy() for answer in answers_of(logits))
    return (
        fit_mixtures(windows, breaks, of_breaks, by_conditions(breaks)),
        fit_mixtures(windows, breaks, of_breaks, by_roughness),
        fit_mixtures(windows, bands, of_bands, by_conditions(bands)),
    )


def _condition_terms(layout: SummaryLayout, columns: Table) -> Table:
    """Speed, feed, wear and dry cutting all heat the chip. Their sum is the main term."""
    ranges, conditions, wear = layout.ranges.conditions, columns[layout.conditions], _WEAR_SIZE * columns[-1]
    speed, feed, size = (
        ranges.log_product(powers) @ conditions for powers in (_SPEED, _FEED, {"diameter_mm": 1})
    )
    names = [_NAME_SIZES[field] * conditions[places] for field, places in ranges.name_inputs().items()]
    dry = np.array(ranges.inputs(Conditions(coolant="dry"))) @ conditions
    heat = speed + feed + wear + _MINOR_SIZE * dry
    return np.vstack([heat, _MINOR_SIZE * np.array([speed, feed, wear, _MINOR_SIZE * size]), *names])


def _logistic(windows: PathWindows, labels: Table, terms: Table, chosen: Mask) -> LinearPath:
    """Each column of `labels` has its own limit on one shared score.

    One added window of each answer, at the mean, keeps a limit finite where an answer was never seen.
    """
    table, limits = windows.summaries.numpy()[chosen] @ terms.T, labels.shape[1]
    centre = table.mean(axis=0)
    table = np.vstack([table - centre, np.zeros((2, len(centre)))])
    answers = np.vstack([labels[chosen], np.zeros(limits), np.ones(limits)])
    weights = np.append(windows.weights[chosen] / windows.weights[chosen].mean(), [0.1, 0.1])
    stacked = np.hstack(
        [np.tile(table, (limits, 1)), _LIMIT_SIZE * np.eye(limits).repeat(len(table), axis=0)]
    )
    model = LogisticRegression(C=1 / (_PENALTY * len(table)), fit_intercept=False, solver="newton-cholesky")
    slopes, offsets = np.split(
        model.fit(stacked, answers.T.ravel(), np.tile(weights, limits)).coef_[0], [-limits]
    )
    shared = np.tile((slopes @ terms)[:, np.newaxis], limits)
    return LinearPath(shared, _LIMIT_SIZE * offsets - centre @ slopes, torch.sigmoid)
