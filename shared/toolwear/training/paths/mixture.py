"""A head's mixture of the network and its paths, and how the shares are found on held-out tools."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
import torch
from numpy.typing import NDArray
from scipy.optimize import nnls
from torch import Tensor

from toolwear.training.paths.summaries import Needs

LEAST_FOLDS = 3  # fewer tools cannot show which path carries over
_SHRINKAGE = 1.0  # towards equal shares, in tools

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
    fit: Callable[
        [Mask], Sequence[LinearPath]
    ]  # on these windows. Of its variants, the best held out is kept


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
    least_share: float,
) -> list[Mixture]:
    """One mixture without each fold, and last the one from all windows.

    `labels` and the network's held-out outputs are `[windows, outputs]`, and NaN where not known.
    The network gets at least `least_share`.
    """
    scored = np.isfinite(labels + of_network).all(axis=1)
    kept, errors = [], [of_network - labels]
    for candidate in candidates:
        usable = scored & (candidate.needs.are_met(windows.summaries).numpy()[:, 0] > 0)
        if len(set(windows.fold[usable])) >= LEAST_FOLDS:
            paths, held_out = _best_variant(windows, labels, candidate, usable)
            kept.append((paths, candidate.needs))
            errors.append(held_out)
    if not kept:
        return [NETWORK_ALONE] * (windows.folds + 1)
    mixtures = []
    for fold in range(windows.folds + 1):
        shares = _shares(windows, np.array(errors), scored & (windows.fold != fold)) * (1 - least_share)
        parts = [(paths[fold], needs, float(s)) for (paths, needs), s in zip(kept, shares[1:], strict=True)]
        mixtures.append(Mixture([part for part in parts if part[2] > 0], least_share + float(shares[0])))
    return mixtures


def _best_variant(
    windows: PathWindows, labels: Table, candidate: PathCandidate, usable: Mask
) -> tuple[list[LinearPath], Table]:
    """Its path without each fold and from all windows, and its held-out errors."""
    fits = [candidate.fit(usable & (windows.fold != fold)) for fold in range(windows.folds + 1)]
    errors = np.full((len(fits[0]), *labels.shape), np.nan)
    for fold, variants in enumerate(fits[:-1]):
        inside = usable & (windows.fold == fold)
        summaries = windows.summaries[inside]
        errors[:, inside] = np.array([path(summaries).numpy() for path in variants]) - labels[inside]
    best = int(np.argmin((errors[:, usable] ** 2).sum(axis=2) @ windows.weights[usable]))
    return [variants[best] for variants in fits], errors[best]


def _shares(windows: PathWindows, errors: Table, chosen: Mask) -> Table:
    """Not negative, and summing to 1. They minimise the error of whole rows, as the tracker sees it."""
    errors = errors[:, chosen]
    errors = np.where(np.isnan(errors), np.nanmean(errors, axis=0), errors)
    _, row, sizes = np.unique(windows.row[chosen], return_inverse=True, return_counts=True)
    of_rows = np.zeros((len(sizes), *errors.shape[::2]))
    np.add.at(of_rows, row, (errors / sizes[row, np.newaxis]).swapaxes(0, 1))
    table = of_rows.swapaxes(1, 2).reshape(-1, len(errors))
    sizes = np.linalg.norm(table, axis=0) + 1e-9
    penalty = np.diag(sizes) * np.sqrt(_SHRINKAGE / len(set(windows.fold[chosen])))
    # With a sum asked to be 1, the solution is the constrained one but for a factor.
    system = np.vstack([table / sizes.min(), penalty / sizes.min(), np.ones(len(errors))])
    shares: Table = nnls(system, np.eye(1, len(system), len(system) - 1)[0])[0]
    return shares / float(shares.sum())
