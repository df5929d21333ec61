"""What it costs to change a tool too soon or too late."""

import numpy as np
from numpy.typing import ArrayLike, NDArray

from toolwear.life.remaining import INSTANT_MIN, Minutes, Outcomes, RemainingLife

OVERRUN_SHARE = 0.2  # each further fifth of a life past the limit costs as much again as passing it
# With checks, a run of tools costs at least about this many for each mean life. Its cost lies between
# that and the cost without checks, with this weight on the first. Both are fitted to simulated verdicts.
_CHECKED_COST_LIVES, _CHECKED_WEIGHT = 1.4, 2 / 3


class ChangeCosts:
    """What waste and lateness cost for one kind of tool, in new tools.

    A minute thrown away must be cut by a later tool, which brings its own waste and risk. So it is priced at
    the lowest cost per minute that a run of new tools can reach. Pricing it at one tool over the median life
    would change tools of uncertain life far too soon. Checks make later tools cheaper to run, so a minute is
    then worth less risk.
    """

    def __init__(
        self, new: RemainingLife, late_cost_lives: float, stop_lives: float = 0.0, *, checked: bool = False
    ) -> None:
        """However cheap the tool, one that wears out forces a stop of its own, which costs `stop_lives`.

        `checked` says that tools of this kind get checks, whether or not one is on offer now.
        """
        self.new_life_min = new.median_min
        self._late_cost_lives, self._stop_lives = late_cost_lives, stop_lives
        self._overrun_unit_min = OVERRUN_SHARE * max(self.new_life_min, INSTANT_MIN)
        candidates_min = new.turning_points_min()
        useful_min = np.maximum(candidates_min - new.overrun_min(candidates_min), INSTANT_MIN)
        self._per_min = float(((1 + self.lateness(new, candidates_min)) / useful_min).min())
        if checked:
            with_checks = _CHECKED_COST_LIVES / max(float(new.left_min(0.0)), INSTANT_MIN)
            self._per_min *= min(1.0, with_checks / self._per_min) ** _CHECKED_WEIGHT

    def waste(self, life: RemainingLife, cutting_min: ArrayLike) -> NDArray[np.float64]:
        return self._per_min * life.left_min(cutting_min)

    def lateness(self, life: RemainingLife, cutting_min: ArrayLike) -> NDArray[np.float64]:
        return self._lateness(life.late_probability(cutting_min), life.overrun_min(cutting_min))

    def change_cost(
        self, own: RemainingLife, group_life: RemainingLife, cutting_min: ArrayLike
    ) -> NDArray[np.float64]:
        """Of changing a tool after so much more cutting. `group_life` includes any sisters."""
        return self.waste(own, cutting_min) + self.lateness(group_life, cutting_min)

    def keep_cost(self, own: RemainingLife, group_life: RemainingLife, next_chance_min: float) -> float:
        """Of the best change from the next chance on."""
        times_min = np.maximum(own.turning_points_min(), next_chance_min)
        return float(self.change_cost(own, group_life, times_min).min())

    def outcome_cost(self, outcomes: Outcomes) -> NDArray[np.float64]:
        """Of a change, by [outcome, cutting time]."""
        waste = self._per_min * outcomes.left_min
        return waste + self._lateness(outcomes.late_probability, outcomes.overrun_min)

    def _lateness(self, probability: NDArray[np.float64], overrun_min: Minutes) -> NDArray[np.float64]:
        late = probability + overrun_min / self._overrun_unit_min
        return self._late_cost_lives * late + self._stop_lives * probability
