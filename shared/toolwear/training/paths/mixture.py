"""A head's mixture of the network and its paths, and how the shares are found on held-out tools."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
import torch
from numpy.typing import NDArray
from scipy.optimize import nnls
from torch import Tensor

from toolwear.training.paths.summaries import Needs

_LEAST_FOLDS = 3  # fewer tools cannot show which path carries over
_LEAST_NETWORK_SHARE = 0.02  # it serves the windows that no path can

Table = NDArray[np.float64]
Mask = NDArray[np.bool_]


@dataclass(frozen=True, slots=True, eq=False)
class LinearPath:
    weights: Table  # [summaries, outputs]
    offsets: Table
    link: Callable[[Tensor], Tensor]

    def __call__(self, summaries: Tensor) -> Tensor:
        weights, offsets = (torch.tensor(part, dtype=torch.float32) for part in (self.weights, self.offsets))
        return self.link(summaries @ weights + offsets)


@dataclass(frozen=True, slots=True, eq=False)
class PathCandidate:
    needs: Needs
    fit: Callable[[Mask], LinearPath]  # on these windows
    prior_share: float = 0.0


@dataclass(frozen=True, slots=True, eq=False)
class Mixture:
    """A path counts only for a window that has its inputs. The network always does."""

    paths: Sequence[tuple[LinearPath, Needs, float]] = ()  # each with its share
    network_share: float = 1.0

    def __call__(self, of_network: Tensor, summaries: Tensor) -> Tensor:
        total, shares = self.network_share * of_network, torch.tensor(self.network_share)
        for path, needs, share in self.paths:
            weight = share * needs.are_met(summaries)
            total, shares = total + weight * path(summaries), shares + weight
        return total / shares


NETWORK_ALONE = Mixture()


@dataclass(frozen=True, slots=True, eq=False)
class PathWindows:
    """What the paths learn from. Each array has an entry for each window."""

    summaries: Tensor
    weights: Table
    row: NDArray[np.intp]
    fold: NDArray[np.intp]  # whole tools
    folds: int


def fit_mixtures(
    windows: PathWindows,
    labels: Table,
    of_network: Table,
    candidates: Sequence[PathCandidate],
    network_prior_share: float = 0.0,
    prior_tools: float = 1.0,
) -> list[Mixture]:
    """One mixture without each fold, and last the one from all windows.

    `labels` and the network's held-out outputs are `[windows, outputs]`, and NaN where not known. The shares
    are drawn towards the prior ones, which weigh as much as `prior_tools`. Priors of 0 spread them out.
    """
    scored = np.isfinite(labels + of_network).all(axis=1)
    kept, errors, priors = [], [of_network - labels], [network_prior_share]
    for candidate in candidates:
        usable = scored & (candidate.needs.are_met(windows.summaries).numpy()[:, 0] > 0)
        if len(set(windows.fold[usable])) < _LEAST_FOLDS:
            continue
        paths = [candidate.fit(usable & (windows.fold != fold)) for fold in range(windows.folds + 1)]
        held_out = np.full_like(labels, np.nan)
        for fold, path in enumerate(paths[:-1]):
            inside = usable & (windows.fold == fold)
            held_out[inside] = path(windows.summaries[inside]).numpy()
        kept.append((paths, candidate.needs))
        errors.append(held_out - labels)
        priors.append(candidate.prior_share)
    if not kept:
        return [NETWORK_ALONE] * (windows.folds + 1)
    mixtures = []
    for fold in range(windows.folds + 1):
        chosen = scored & (windows.fold != fold)
        table = _row_errors(np.array(errors)[:, chosen], windows.row[chosen])
        shares = _shares(table, np.array(priors), prior_tools / len(set(windows.fold[chosen])))
        network, *others = (shares * (1 - _LEAST_NETWORK_SHARE)).tolist()
        parts = [
            (paths[fold], needs, share) for (paths, needs), share in zip(kept, others, strict=True) if share
        ]
        mixtures.append(Mixture(parts, _LEAST_NETWORK_SHARE + network))
    return mixtures


def _row_errors(errors: Table, rows: NDArray[np.intp]) -> Table:
    """From `[sources, windows, outputs]` to a column for each source. The tracker sees a row's mean."""
    errors = np.where(np.isnan(errors), np.nanmean(errors, axis=0), errors)
    _, row, sizes = np.unique(rows, return_inverse=True, return_counts=True)
    means = np.zeros((len(sizes), *errors.shape[::2]))
    np.add.at(means, row, (errors / sizes[row, np.newaxis]).swapaxes(0, 1))
    return means.swapaxes(1, 2).reshape(-1, len(errors))


def _shares(errors: Table, priors: Table, penalty: float) -> Table:
    """Not negative, summing to 1, and with the least squared error."""
    sizes = np.linalg.norm(errors, axis=0) + 1e-9
    departures = np.sqrt(penalty) * sizes[:, np.newaxis] * (np.eye(len(sizes)) - priors[:, np.newaxis])
    # The last line asks for a sum of 1. That gives the constrained solution, but for a factor.
    system = np.vstack([errors / sizes.min(), departures / sizes.min(), np.ones(len(sizes))])
    shares: Table = nnls(system, np.eye(1, len(system), len(system) - 1)[0])[0]
    return shares / float(shares.sum())
