"""The cost of a change: the rule that every decision follows."""

import numpy as np
from numpy.typing import ArrayLike, NDArray

from toolwear.life.remaining import INSTANT_MIN, RemainingLife

OVERRUN_SHARE = 0.2  # each further fifth of a life past the limit costs as much again as passing it


class ChangeCosts:
    """What waste and lateness cost for one kind of tool, in new tools.

    A minute thrown away must be cut by a later tool, which brings its own waste and risk. So it is priced at
    the lowest cost per minute that a run of new tools can reach. Pricing it at one tool over the median life
    would change tools of uncertain life far too soon.
    """

    def __init__(self, new: RemainingLife, late_cost_lives: float) -> None:
        self._late_cost_lives = late_cost_lives
        self._overrun_unit_min = OVERRUN_SHARE * max(new.median_min, INSTANT_MIN)
        cuts = new.turning_points_min()
        useful_min = np.maximum(cuts - new.overrun_min(cuts), INSTANT_MIN)
        self._per_min = float(((1 + self.lateness(new, cuts)) / useful_min).min())

    def waste(self, life: RemainingLife, cut_min: ArrayLike) -> NDArray[np.float64]:
        return self._per_min * life.left_min(cut_min)

    def lateness(self, life: RemainingLife, cut_min: ArrayLike) -> NDArray[np.float64]:
        overrun = life.overrun_min(cut_min) / self._overrun_unit_min
        return self._late_cost_lives * (life.late_probability(cut_min) + overrun)

    def change_cost(
        self, own: RemainingLife, cover: RemainingLife, cut_min: ArrayLike
    ) -> NDArray[np.float64]:
        """Of changing a tool after so much more cutting. `cover` is its own life plus that of any sisters."""
        return self.waste(own, cut_min) + self.lateness(cover, cut_min)
