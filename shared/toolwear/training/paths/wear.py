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

# Choosing these two on a few held-out tools gave larger errors than fixing them.
_PENALTY = 0.01
_OFFSET = 0.25  # in mean wears: a path predicts log(wear + offset), so wear is a power of the loads
_CEILING = 1.5  # times the highest training wear: a power law must not run away
_PRIOR_SHARE, _PRIOR_TOOLS = 0.5, 3.0  # for the network, and for the path with all channels


def wear_mixtures(
    windows: PathWindows, layout: SummaryLayout, head: WearHead, wear: Table, of_network: Table
) -> list[Mixture]:
    """`wear` and `of_network` are in the head's scale."""
    ridge = partial(_ridge, windows, max(head.mean_um, 1) / head.sd_um, wear)
    candidates = [
        PathCandidate(layout.needs(channel), partial(ridge, joined(levels, layout.conditions)))
        for channel, levels in enumerate(layout.levels)
    ]
    everything = joined(*layout.levels, layout.present, layout.conditions)
    candidates.append(
        PathCandidate(layout.needs(all_channels=True), partial(ridge, everything), _PRIOR_SHARE)
    )
    return fit_mixtures(
        windows, wear[:, np.newaxis], of_network[:, np.newaxis], candidates, _PRIOR_SHARE, _PRIOR_TOOLS
    )


def _ridge(windows: PathWindows, mean: float, wear: Table, columns: Columns, chosen: Mask) -> LinearPath:
    table = windows.summaries.numpy()[np.ix_(chosen, columns)].astype(np.float64)
    scale = mean * (1 + _OFFSET)
    ratios = 1 + np.maximum(wear[chosen], -mean) / scale
    targets = scale * np.log(ratios)
    shares = windows.weights[chosen] * ratios  # on a log scale alone, small wear would count for too much
    shares /= shares.sum()
    centre = shares @ table
    weighted = (table - centre).T * shares
    weights = np.zeros((windows.summaries.shape[1], 1))
    covariance = weighted @ (table - centre) + _PENALTY * np.eye(len(columns))
    weights[columns, 0] = np.linalg.solve(covariance, weighted @ targets)
    link = partial(_unlogged, scale, _CEILING * (float(wear[chosen].max()) + mean) - mean)
    return LinearPath(weights, shares @ targets - centre @ weights[columns], link)


def _unlogged(scale: float, ceiling: float, values: Tensor) -> Tensor:
    return (scale * (torch.exp(values / scale) - 1)).clamp(max=ceiling)
