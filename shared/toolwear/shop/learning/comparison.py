"""Whether one model beats another on the same held-out lives by more than chance."""

import math
from collections import defaultdict
from collections.abc import Mapping, Sequence

import msgspec
import numpy as np
from numpy.typing import NDArray

from toolwear.life.following import follow
from toolwear.life.records import LabelledSegment
from toolwear.life.tracker import Tracker

MOST_CHANCE = 0.05
FEWEST_LIVES = math.ceil(-math.log2(MOST_CHANCE))  # with fewer, winning on every one could still be luck
_RESAMPLES = 20_000  # enough for an exact test of up to 14 lives

Errors = Mapping[str, float]
"""Each life's root mean square error, in micrometres."""


class ModelComparison(msgspec.Struct, frozen=True):
    """The candidate against one rival. Each life counts once, however often it was measured."""

    rival: str
    lives: int
    lives_won: int
    candidate_um: float | None
    rival_um: float | None
    chance: float  # of a lead this large, if the two were equally good

    @property
    def is_won(self) -> bool:
        return self.chance <= MOST_CHANCE and (self.candidate_um or 0) < (self.rival_um or 0)


def errors_of(tracker: Tracker, steps: Sequence[LabelledSegment]) -> dict[str, float]:
    """The tracker is told no gauge reading."""
    squares = defaultdict(list)
    for step, state in zip(steps, follow(tracker, steps), strict=True):
        if step.wear_um is not None:
            squares[step.tool].append((tracker.estimate(state).wear_um - step.wear_um) ** 2)
    return {tool: math.sqrt(np.mean(own)) for tool, own in squares.items()}


def compare_models(candidate: Errors, rival: Errors, rival_name: str) -> ModelComparison:
    """A paired, one-sided permutation test on the lives that both were scored on."""
    pairs = np.array([(candidate[life], rival[life]) for life in sorted(candidate.keys() & rival.keys())])
    if not len(pairs):
        return ModelComparison(rival_name, 0, 0, None, None, 1.0)
    leads = pairs[:, 1] - pairs[:, 0]
    chance = _p_value(leads)
    candidate_um, rival_um = np.sqrt(np.mean(pairs**2, axis=0)).tolist()
    return ModelComparison(rival_name, len(leads), int((leads > 0).sum()), candidate_um, rival_um, chance)


def _p_value(leads: NDArray[np.float64]) -> float:
    from scipy.stats import permutation_test  # slow to import

    leads = leads.round(9)  # a rounding error is a tie
    if len(leads) == 1:  # scipy needs two
        return 0.5 if leads[0] > 0 else 1.0
    test = permutation_test(
        (leads,), np.sum, permutation_type="samples", alternative="greater", n_resamples=_RESAMPLES, rng=0
    )
    return float(test.pvalue)


def recommendation(contests: Sequence[ModelComparison]) -> str:
    for one in contests:
        if one.lives < FEWEST_LIVES:
            return (
                f"Do not promote yet. Judging it against {one.rival} takes {FEWEST_LIVES} measured lives "
                f"that neither has learnt from: measure {FEWEST_LIVES - one.lives} more."
            )
        if not one.is_won:
            errors = f"{one.candidate_um:.0f} against {one.rival_um:.0f} um on {one.lives} held-out lives"
            return f"Do not promote. It does not beat {one.rival} by more than chance ({errors})."
    wins = (f"{one.rival} ({one.candidate_um:.0f} against {one.rival_um:.0f} um)" for one in contests)
    return f"Promote. On held-out lives it beats {' and '.join(wins)} by more than chance."
