"""The wear head's paths: a ridge regression on the conditions with each channel, and one with all of them."""

from functools import partial

import numpy as np
import torch
from torch import Tensor

from toolwear.models.heads import WearHead
from toolwear.training.paths.mixture import (
    LinearPath,
    Mask,
    Mixture,
    PathCandidate,
    PathWindows,
    Table,
    fit_mixtures,
)
from toolwear.training.paths.summaries import Columns, SummaryLayout, joined

_PENALTIES = np.geomspace(1e-3, 1, 7)
# A path predicts log(wear + offset). The offsets, in mean wears, give a power law and nearly a straight line.
_OFFSETS = 0.25, 20.0
_CEILING = 1.5  # times the highest training wear: a power law must not run away
_NETWORK_SHARE = 0.2


def wear_mixtures(
    windows: PathWindows, layout: SummaryLayout, head: WearHead, wear: Table, of_network: Table
) -> list[Mixture]:
    """`wear` and `of_network` are in the head's scale."""
    ridges = partial(_ridges, windows, max(head.mean_um, 1) / head.sd_um, wear)
    candidates = [
        PathCandidate(layout.needs(channel), partial(ridges, joined(levels, layout.conditions)))
        for channel, levels in enumerate(layout.levels)
    ]
    everything = joined(*layout.levels, layout.present, layout.conditions)
    candidates.append(PathCandidate(layout.needs(all_channels=True), partial(ridges, everything)))
    return fit_mixtures(windows, wear[:, np.newaxis], of_network[:, np.newaxis], candidates, _NETWORK_SHARE)


def _ridges(
    windows: PathWindows, mean: float, wear: Table, columns: Columns, chosen: Mask
) -> list[LinearPath]:
    table = windows.summaries.numpy()[np.ix_(chosen, columns)].astype(np.float64)
    paths = []
    for offset in _OFFSETS:
        scale = mean * (1 + offset)
        ratios = 1 + np.maximum(wear[chosen], -mean) / scale
        targets = scale * np.log(ratios)
        shares = windows.weights[chosen] * ratios  # on a log scale alone, small wear would count for too much
        shares /= shares.sum()
        centre = shares @ table
        weighted = (table - centre).T * shares
        variances, axes = np.linalg.eigh(weighted @ (table - centre))
        slopes = axes.T @ weighted @ targets
        link = partial(_unlogged, scale, _CEILING * (float(wear[chosen].max()) + mean) - mean)
        for penalty in _PENALTIES:
            weights = np.zeros((windows.summaries.shape[1], 1))
            weights[columns, 0] = axes @ (slopes / (variances + penalty))
            paths.append(LinearPath(weights, shares @ targets - centre @ weights[columns], link))
    return paths


def _unlogged(scale: float, ceiling: float, values: Tensor) -> Tensor:
    return (scale * (torch.exp(values / scale) - 1)).clamp(max=ceiling)
