"""Many values' separate opinions of the wear, made into one."""

import math
from functools import cached_property
from typing import Any, NamedTuple

import msgspec
import numpy as np
from msgspec.structs import replace
from numpy.typing import NDArray

from toolwear.life.tracker.terms import Array

LARGEST_LOG_GAIN = 1.0


class Indicator(msgspec.Struct, frozen=True):
    """A value that follows `slope * exp(gains . terms) * bent(level) + offsets . shifts`."""

    index: int  # into the screened values
    slope: float
    bend: float
    gains: tuple[float, ...]
    offsets: tuple[float, ...]
    weight: float
    error: float  # its mean squared error alone, in levels


class Joint(msgspec.Struct, frozen=True, dict=True):
    """One regression of the wear's rise on all of a vote's values and shifts, so their errors can cancel."""

    slopes: tuple[float, ...]  # in micrometres: the indicators', then the shifts'
    lows: tuple[float, ...]  # no value counts for less than this
    highs: tuple[float, ...]  # nor for more than this
    share: float = 0.0  # of the vote

    @cached_property
    def _columns(self) -> list[Array]:
        return [np.array(column) for column in (self.slopes, self.lows, self.highs)]

    @cached_property
    def reaches(self) -> Array:
        """How much of the answer each indicator can move."""
        slopes, lows, highs = self._columns
        reaches: Array = np.abs(slopes[: len(lows)]) * (highs - lows) + 1e-12
        return reaches

    def rise(self, values: Array, origin: float, shifts: Array) -> float:
        slopes, lows, highs = self._columns
        risen_um = slopes @ np.concatenate([values.clip(lows, highs), shifts])
        return math.log1p(max(risen_um / math.exp(origin), -0.999))


class RegressionEstimate(NamedTuple):
    rise: float  # of the level, above the origin
    doubt: float  # its error relative to that with every indicator at hand; infinite with none
    weights: Array  # by indicator
    lean: float = 0.0  # how far the joint regression stands above the separate opinions


NO_ESTIMATE = RegressionEstimate(0.0, math.inf, np.zeros(0))


def response_curve(levels: Any, bend: Any) -> Array:
    """The levels themselves at a bend of 1, and nearer to micrometres as the bend goes to 0."""
    result: Array = np.log1p(bend * np.expm1(levels)) / bend
    return result


def inverse_response_curve(levels: Array, bend: Any) -> Array:
    result: Array = np.log1p(np.maximum(np.expm1(np.minimum(bend * levels, 20)) / bend, -0.999))
    return result


def gain_factors(log_gains: Array) -> Array:
    factors: Array = np.exp(log_gains.clip(-LARGEST_LOG_GAIN, LARGEST_LOG_GAIN))
    return factors


class WearRegression(msgspec.Struct, frozen=True, dict=True):
    """No weight is negative, so any subset of the sensors still gives an answer, and fills `joint`'s gaps."""

    indicators: tuple[Indicator, ...] = ()
    centre: float = 0.0  # the level that bends are measured from
    lowest: float = 0.0  # no indicator is believed to have risen less than this
    highest: float = 0.0  # nor more than this
    disagreement: float = 0.0  # nor to stand further than this from the others
    joint: Joint | None = None

    @cached_property
    def indices(self) -> list[int]:
        return [indicator.index for indicator in self.indicators]

    @cached_property
    def _columns(self) -> list[Array]:
        names = ("slope", "bend", "gains", "offsets", "weight", "error")
        return [np.array([getattr(indicator, name) for indicator in self.indicators]) for name in names]

    def sharing(self, share: float) -> "WearRegression":
        """With this share for its joint regression."""
        return replace(self, joint=self.joint and replace(self.joint, share=share))

    def doubt(self, known: NDArray[np.bool_]) -> float:
        """The error of these indicators over that of all: they are fewer, and may be the worse ones."""
        if not known.any():
            return 1.0
        *_, weights, errors = self._columns
        present = float(weights @ known)
        return max(float(weights * known @ errors / (weights @ errors)) / present, 1.0) / math.sqrt(present)

    def expected(self, rise: float, origin: float, terms: Array, shifts: Array) -> Array:
        """The values that would speak for this rise."""
        slopes, bends, gains, offsets, _, _ = self._columns
        risen = response_curve(origin + rise - self.centre, bends) - response_curve(
            origin - self.centre, bends
        )
        values: Array = slopes * gain_factors(gains @ terms) * risen + offsets @ shifts
        return values

    def filled(self, values: Array, rise: float, origin: float, terms: Array, shifts: Array) -> Array:
        """With each missing value as this rise would have made it."""
        return np.where(np.isnan(values), self.expected(rise, origin, terms, shifts), values)

    def opinion(self, values: Array, origin: float, terms: Array, shifts: Array) -> RegressionEstimate:
        """How far above `origin` the level is. `values` has an entry for each indicator, NaN if missing."""
        known = ~np.isnan(values)
        if not known.any():
            return NO_ESTIMATE
        slopes, bends, gains, offsets, weights, _ = self._columns
        shares = weights * known / (weights @ known)
        risen = np.where(known, (values - offsets @ shifts) / (slopes * gain_factors(gains @ terms)), 0.0)
        start = origin - self.centre
        rises = (inverse_response_curve(response_curve(start, bends) + risen, bends) - start).clip(
            self.lowest, self.highest
        )
        order = rises.argsort()
        median = rises[order[shares[order].cumsum().searchsorted(0.5)]]
        rise = shares @ rises.clip(median - self.disagreement, median + self.disagreement)
        if self.joint is None:
            return RegressionEstimate(float(rise), self.doubt(known), shares)
        filled = values if known.all() else self.filled(values, rise, origin, terms, shifts)
        lean = min(max(self.joint.rise(filled, origin, shifts), self.lowest), self.highest) - rise
        reaches = self.joint.reaches * known
        shares += self.joint.share * (reaches / reaches.sum() - shares)
        return RegressionEstimate(
            float(rise + self.joint.share * lean), self.doubt(known), shares, float(lean)
        )

    def absolute_opinion(self, values: Array, terms: Array) -> RegressionEstimate:
        """The level itself, as a rise above zero, from all the screened values."""
        opinion = self.opinion(values[self.indices], self.centre, terms, np.append(terms, 1.0))
        return opinion._replace(rise=opinion.rise + self.centre)
