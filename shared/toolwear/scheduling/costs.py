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
        candidates_min = new.turning_points_min()
        useful_min = np.maximum(candidates_min - new.overrun_min(candidates_min), INSTANT_MIN)
        self._per_min = float(((1 + self.lateness(new, candidates_min)) / useful_min).min())

    def waste(self, life: RemainingLife, cutting_min: ArrayLike) -> NDArray[np.float64]:
        return self._per_min * life.left_min(cutting_min)

    def lateness(self, life: RemainingLife, cutting_min: ArrayLike) -> NDArray[np.float64]:
        overrun = life.overrun_min(cutting_min) / self._overrun_unit_min
        return self._late_cost_lives * (life.late_probability(cutting_min) + overrun)

    def change_cost(
        self, own: RemainingLife, group_life: RemainingLife, cutting_min: ArrayLike
    ) -> NDArray[np.float64]:
        """Of changing a tool after so much more cutting. `group_life` includes any sisters."""
        return self.waste(own, cutting_min) + self.lateness(group_life, cutting_min)
