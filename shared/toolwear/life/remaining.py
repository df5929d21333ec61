"""A tool's remaining life as a distribution, and the sum of several."""

from collections.abc import Sequence
from functools import reduce
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from toolwear.life.records import LIFE_LEVELS

Minutes = NDArray[np.float64]

INSTANT_MIN = 1e-3
_KNOT_LEVELS = np.concatenate([[0.0], LIFE_LEVELS, [1.0]])
_STEP_LEVELS = (_KNOT_LEVELS[1:] + _KNOT_LEVELS[:-1]) / 2


class Outcomes(NamedTuple):
    """A remaining life, split at its quantiles. The last three are by [outcome, cutting time]."""

    probability: NDArray[np.float64]
    life_min: Minutes
    late_probability: NDArray[np.float64]
    overrun_min: Minutes
    left_min: Minutes


class RemainingLife:
    """A remaining life in cutting minutes, linear between its quantiles."""

    def __init__(self, quantiles_min: Minutes) -> None:
        q = self.quantiles_min = quantiles_min
        self._knots = np.concatenate([[max(0.0, 2 * q[0] - q[1])], q, [2 * q[-1] - q[-2]]])
        self._overruns = np.concatenate([[0.0], np.cumsum(np.diff(self._knots) * _STEP_LEVELS)])

    @property
    def median_min(self) -> float:
        """The tool is as likely to reach its limit sooner as later."""
        return float(self.at(0.5))

    @property
    def low_min(self) -> float:
        """The low end of the 90% interval."""
        return float(self.at(0.05))

    @property
    def high_min(self) -> float:
        """The high end of the 90% interval."""
        return float(self.at(0.95))

    def __repr__(self) -> str:
        figures = (
            f"median_min={self.median_min:.1f}, low_min={self.low_min:.1f}, high_min={self.high_min:.1f}"
        )
        return f"RemainingLife({figures})"

    def at(self, level: ArrayLike) -> Minutes:
        return np.asarray(np.interp(np.asarray(level), _KNOT_LEVELS, self._knots))

    def turning_points_min(self) -> Minutes:
        """The cheapest time for a change is one of these, as every cost is linear between them."""
        return np.concatenate([[0.0, max(0.0, self._knots[0] - INSTANT_MIN)], self._knots])

    def late_probability(self, cutting_min: ArrayLike) -> NDArray[np.float64]:
        """The probability that the limit is reached within so much more cutting."""
        return np.asarray(np.interp(np.asarray(cutting_min), self._knots, _KNOT_LEVELS, left=0.0))

    def overrun_min(self, cutting_min: ArrayLike) -> Minutes:
        """The expected cutting past the limit."""
        minutes = np.asarray(cutting_min)
        return np.asarray(
            np.interp(minutes, self._knots, self._overruns) + np.maximum(minutes - self._knots[-1], 0)
        )

    def left_min(self, cutting_min: ArrayLike) -> Minutes:
        """The expected life that a change after so much more cutting throws away."""
        mean = self._knots[-1] - self._overruns[-1]
        return np.asarray(np.maximum(mean - np.asarray(cutting_min) + self.overrun_min(cutting_min), 0))

    def outcomes(self, cutting_min: Minutes) -> Outcomes:
        """The three figures above for each outcome, so that an answer can weigh the outcomes anew."""
        low, high = self._knots[:-1, None], self._knots[1:, None]
        width, middle = high - low, (low + high) / 2
        late = np.where(cutting_min >= high, 1.0, np.maximum(cutting_min - low, 0) / np.maximum(width, 1e-12))
        overrun = late * width / 2 + np.maximum(cutting_min - high, 0)
        return Outcomes(np.diff(_KNOT_LEVELS), middle[:, 0], late, overrun, middle - cutting_min + overrun)


def summed_life(lives: Sequence[Minutes]) -> RemainingLife:
    """Of tools used one after the other, each independent of the rest."""
    size = len(LIFE_LEVELS)
    return RemainingLife(
        reduce(lambda a, b: np.sort(np.add.outer(a, b), axis=None)[size // 2 :: size], lives)
    )
