"""What cutting time and conditions alone say of wear.

A tool's *age* is its cutting time weighted by how hard each cut was, in typical lives. Its *level* is
`log(wear_um + offset_um)`, a scale on which errors are about equally large all through life.
"""

import math
from functools import cached_property

import msgspec
import numpy as np
from numpy.typing import ArrayLike

from toolwear.life.records import Segment
from toolwear.life.tracker.terms import Array, ConditionTerms

LARGEST_LOG_PACE = 5.0  # a mistyped condition must not use up a life in seconds
USUAL_PACE_SD = 1.0  # of the log pace, between the jobs of a shop
UNFAMILIAR_PACE_SD = 0.4


class WearPrior(msgspec.Struct, frozen=True, dict=True):
    """The typical tool: how fast it ages under given conditions, and its wear at each age."""

    offset_um: float
    ages: tuple[float, ...]
    wears_um: tuple[float, ...]  # ascending
    typical_pace: float  # lives a minute
    exponents: tuple[float, ...]  # of Taylor's extended law, one for each of the conditions' terms
    exponent_covariance: tuple[tuple[float, ...], ...] = ()  # what training left unknown of them

    @cached_property
    def _covariance(self) -> Array:
        return np.array(self.exponent_covariance or np.zeros((len(self.exponents),) * 2))

    @cached_property
    def _curve(self) -> tuple[Array, Array]:
        return np.array(self.ages), np.array(self.wears_um)

    def pace(self, terms: Array) -> Array:
        """Lives used by a minute of cutting under these conditions."""
        shift = np.clip(terms @ np.array(self.exponents), -LARGEST_LOG_PACE, LARGEST_LOG_PACE)
        pace: Array = self.typical_pace * np.exp(shift)
        return pace

    def pace_in(self, segment: Segment, terms: ConditionTerms) -> tuple[float, float]:
        """The pace of this cutting, and the doubt in its logarithm.

        Doubt comes of conditions that few training tools cut under, that none did, or that are not known.
        """
        likely = terms.likely(segment)
        thin = math.sqrt(max(float(likely @ self._covariance @ likely), 0.0))
        unfamiliar = 0.0 if terms.is_familiar(segment) else UNFAMILIAR_PACE_SD
        doubt = math.hypot(thin, unfamiliar, *terms.unknown(segment) * self.exponents)
        trust = 1 / (1 + (doubt / USUAL_PACE_SD) ** 2)
        pace = float(self.pace(likely))
        # Thin evidence promises no long life. Sensors count in lives, so they would go unheard too.
        return max(pace, pace**trust * self.typical_pace ** (1 - trust)), doubt * math.sqrt(trust)

    def level_at(self, age: ArrayLike) -> Array:
        return self.level_of(np.interp(np.asarray(age), *self._curve))

    def level_of(self, wear_um: ArrayLike) -> Array:
        level: Array = np.log(np.maximum(wear_um, 0.0) + self.offset_um)
        return level

    def wear_um_of(self, level: float) -> float:
        return max(math.exp(level) - self.offset_um, 0.0)
