"""A network's outputs with the paths mixed in."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn

from toolwear.life.following import FeatureRow
from toolwear.models.sensors import CHIP, WEAR, WEAR_CLASS
from toolwear.training.paths.chip import answers_of, chip_mixtures, logits_of, with_wear
from toolwear.training.paths.mixture import NETWORK_ALONE, Mixture, PathWindows
from toolwear.training.paths.summaries import SummaryLayout, summaries_of
from toolwear.training.paths.wear import wear_mixtures
from toolwear.training.sensor_examples import SensorExamples, evenly_spaced
from toolwear.training.splits import group_folds, group_of

_FOLDS = 16
_MOST_WINDOWS = 2000


@dataclass(frozen=True, slots=True, eq=False)
class Mixtures:
    wear: Mixture = NETWORK_ALONE
    breaks_by_conditions: Mixture = NETWORK_ALONE  # takes the network's place in the next one
    breaks: Mixture = NETWORK_ALONE
    bands: Mixture = NETWORK_ALONE

    @property
    def have_chip_paths(self) -> bool:
        return any(one.paths for one in (self.breaks_by_conditions, self.breaks, self.bands))


class WithPaths(nn.Module):
    def __init__(self, network: nn.Module, mixtures: Mixtures) -> None:
        super().__init__()
        self.network, self.mixtures = network, mixtures

    def forward(self, frames: Tensor, context: Tensor) -> Tensor:
        outputs, mixtures = self.network(frames, context), self.mixtures
        summaries = summaries_of(frames, context)
        wear, logits = mixtures.wear(outputs[:, [WEAR]], summaries), outputs[:, CHIP]
        if mixtures.have_chip_paths:
            breaks, bands = answers_of(logits)
            summaries = with_wear(summaries, wear)
            breaks = mixtures.breaks_by_conditions(breaks, summaries)
            logits = logits_of(mixtures.breaks(breaks, summaries), mixtures.bands(bands, summaries))
        return torch.cat([wear, logits, outputs[:, WEAR_CLASS]], dim=1)


def fit_paths(
    examples: SensorExamples, rows: Sequence[FeatureRow], held_out: NDArray[np.float32], seed: int
) -> tuple[Mixtures, dict[str, Mixtures]]:
    """The mixtures to serve, and for each group those that were fitted without it.

    `held_out` is the network's output for each example, from weights that were not trained on its tool.
    """
    folds = [inside for _, inside in group_folds(rows, _FOLDS, seed)]
    fold_of = np.zeros(len(held_out), np.intp)
    for fold, inside in enumerate(folds):
        fold_of[examples.places_of(inside)] = fold
    some = evenly_spaced(len(held_out), _MOST_WINDOWS)
    summaries = summaries_of(
        torch.from_numpy(examples.frames[some]), torch.from_numpy(examples.context[some])
    )
    windows = PathWindows(summaries, examples.weights[some], examples.row_of[some], fold_of[some], len(folds))
    layout, outputs = SummaryLayout(examples.scaler.ranges, summaries), torch.from_numpy(held_out[some])

    wears, wear = [NETWORK_ALONE] * (len(folds) + 1), torch.zeros(len(some), 1)
    if head := examples.wear_head:
        measured, of_network = (part[some].astype(np.float64) for part in (examples.wear, held_out[:, WEAR]))
        wears = wear_mixtures(windows, layout, head, measured, of_network)
        for fold, mixture in enumerate(wears[:-1]):
            own = torch.from_numpy(windows.fold == fold)
            wear[own] = mixture(outputs[own][:, [WEAR]], summaries[own])
    chips = chip_mixtures(windows, layout, wear, examples.chip[some], outputs[:, CHIP])
    *without, served = map(Mixtures, wears, *chips)
    return served, {group_of(row): one for one, inside in zip(without, folds, strict=True) for row in inside}
