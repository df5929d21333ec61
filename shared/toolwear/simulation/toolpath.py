"""When an operation cuts, retracts and changes its feed. It is the same each time the program runs."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

_FEED_SHARES = np.array([0.7, 0.85, 1.0, 1.15])
_MEAN_BLOCK_S = 0.6  # so that the feed changes about 100 times a minute


@dataclass(frozen=True, slots=True, eq=False)
class Toolpath:
    """Blocks of constant feed. Times are seconds from the start of the operation."""

    edges_s: NDArray[np.float64]  # one more than there are blocks
    feed_shares: NDArray[np.float64]  # of the programmed feed; 0 in the air
    clock_s: NDArray[np.float64]  # cutting time at each edge

    @property
    def duration_s(self) -> float:
        return float(self.edges_s[-1])

    @property
    def cutting_s(self) -> float:
        return float(self.clock_s[-1])

    def feed_at(self, times_s: NDArray[np.float64]) -> NDArray[np.float64]:
        return self.feed_shares[np.searchsorted(self.edges_s[1:-1], times_s, side="right")]

    def cutting_until(self, time_s: float) -> float:
        return float(np.interp(time_s, self.edges_s, self.clock_s))

    def time_after(self, cutting_s: float) -> float:
        """The moment by which it has cut for this long."""
        return float(np.interp(cutting_s, self.clock_s, self.edges_s))

    def mean_feed(self, start_s: float, end_s: float) -> float:
        """The mean share of the programmed feed while cutting; 1 where it does not cut."""
        overlap_s = np.diff(np.clip(self.edges_s, start_s, end_s)) * (self.feed_shares > 0)
        return float(overlap_s @ self.feed_shares / overlap_s.sum()) if overlap_s.any() else 1.0


def draw_toolpath(rng: np.random.Generator, duration_s: float) -> Toolpath:
    """Passes, most of them short, between retracts, most of them under a second."""
    moves = [(rng.uniform(1.5, 4), False)]
    remaining_s = duration_s
    while remaining_s > 0.5:
        pass_s = min(max(rng.lognormal(np.log(4), 1.5), 0.5), remaining_s)
        retract_s = rng.uniform(0.3, 0.9) if rng.random() < 0.8 else rng.uniform(1.5, 5)
        moves += [(pass_s, True), (retract_s, False)]
        remaining_s -= pass_s + retract_s
    return toolpath_of(rng, moves)


def toolpath_of(rng: np.random.Generator, moves: list[tuple[float, bool]]) -> Toolpath:
    """From each move's length in seconds and whether it cuts."""
    lengths_s, feeds = [], []
    for move_s, is_cutting in moves:
        blocks = max(1, round(move_s / _MEAN_BLOCK_S)) if is_cutting else 1
        weights = rng.gamma(2, size=blocks)
        lengths_s.append(move_s * weights / weights.sum())
        levels = np.cumsum(rng.integers(1, len(_FEED_SHARES), blocks)) % len(_FEED_SHARES)
        feeds.append(_FEED_SHARES[levels] / _FEED_SHARES.mean() * is_cutting)
    length_s, feed_shares = np.concatenate(lengths_s), np.concatenate(feeds)
    edges_s, clock_s = (np.append(0, np.cumsum(s)) for s in (length_s, length_s * (feed_shares > 0)))
    return Toolpath(edges_s, feed_shares, clock_s)
