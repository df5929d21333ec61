"""Letting a segment's values speak to the filter."""

import math
from collections import defaultdict
from typing import NamedTuple

import msgspec
import numpy as np
from msgspec.structs import replace

from toolwear.core.inference import Inference
from toolwear.core.vocabulary import UNFAMILIAR
from toolwear.life.records import Segment
from toolwear.life.tracker.baselines import BaselineComparison, completed
from toolwear.life.tracker.belief import CHANGE_ERROR, Noise, seen_by_vote, with_absolute, with_change
from toolwear.life.tracker.ranges import ValueRanges
from toolwear.life.tracker.regression import NO_ESTIMATE, RegressionEstimate, WearRegression
from toolwear.life.tracker.state import Baseline, TrackerState
from toolwear.life.tracker.terms import Array

NETWORK_VALUE = "network.wear_um"
UNFAMILIAR_DOUBT = 3.0


def values_of(segment: Segment, inference: Inference | None, offset_um: float) -> dict[str, float]:
    """The network's reading is one more value, weighed like any other."""
    if inference is None or inference.wear_um is None or UNFAMILIAR in inference.flags:
        return segment.values
    return segment.values | {NETWORK_VALUE: max(inference.wear_um, 0.0) + offset_um}


def evidence_min(segment: Segment) -> float:
    """How much cutting a segment's signals speak for. Evidence counts by this, never by the segment."""
    return max(segment.cutting_min, segment.observed_s / 60, 1e-6)


class SegmentSignals(NamedTuple):
    """One segment, made ready for the votes."""

    values: Array  # screened
    terms: Array
    comparison: BaselineComparison
    origin: float  # a typical tool's level at the baseline
    lives: float
    levels: Array  # each guess's place on the curve
    ceiling: float  # the highest level that these sensors can vouch for
    is_familiar: bool


class Signals(msgspec.Struct, frozen=True):
    ranges: ValueRanges
    change: WearRegression  # on the rise since a baseline, from the values' changes
    absolute: WearRegression  # on the level, from the values themselves
    sound_channels: tuple[str, ...] = ()

    def channels_heard(self, values: Array) -> set[str]:
        known, used = np.isfinite(values).tolist(), self.change.indices + self.absolute.indices
        return {self.ranges.channels[index] for index in used if known[index]}

    def heard(self, state: TrackerState, noise: Noise, hearing: SegmentSignals) -> TrackerState:
        state, baseline = self._with_change(state, noise, hearing)
        if baseline.is_first and hearing.is_familiar:
            state = self._with_absolute(state, noise, hearing)
        return replace(state, baselines=(*hearing.comparison.others, baseline))

    def _with_change(
        self, state: TrackerState, noise: Noise, hearing: SegmentSignals
    ) -> tuple[TrackerState, Baseline]:
        baseline, _, share, changes, shifts = hearing.comparison
        belief, levels, watched = state.belief(), hearing.levels, hearing.values[self.change.indices]
        anchors = np.array(baseline.anchors or levels)
        opinion = (
            NO_ESTIMATE if share else self.change.opinion(changes, hearing.origin, hearing.terms, shifts)
        )
        rise = min(opinion.rise, hearing.ceiling - float(belief.average(anchors)))
        evidence = hearing.lives / (opinion.doubt * (1.0 if hearing.is_familiar else UNFAMILIAR_DOUBT)) ** 2
        doubt = self.change.doubt(~np.isnan(watched))
        belief, anchors = with_change(belief, noise, levels, anchors, share, rise, evidence, doubt)
        if share:
            baseline = replace(baseline, anchors=tuple(anchors.tolist()))
        elif (np.isnan(changes) & ~np.isnan(watched)).any():
            risen = float(belief.average(belief.seen(levels, seen_by_vote(CHANGE_ERROR, doubt)) - anchors))
            baseline = completed(
                baseline, watched, self.change.expected(risen, hearing.origin, hearing.terms, shifts)
            )
        return state.believing(belief, levels, self._shares(self.change, opinion)), baseline

    def _with_absolute(self, state: TrackerState, noise: Noise, hearing: SegmentSignals) -> TrackerState:
        opinion = self.absolute.absolute_opinion(hearing.values, hearing.terms)
        if opinion.doubt == math.inf:
            return state
        level, evidence = min(opinion.rise, hearing.ceiling), hearing.lives / opinion.doubt**2
        belief = with_absolute(state.belief(), noise, hearing.levels, level, evidence, opinion.doubt)
        return state.believing(belief, hearing.levels, self._shares(self.absolute, opinion))

    def _shares(self, vote: WearRegression, opinion: RegressionEstimate) -> dict[str, float]:
        shares: defaultdict[str, float] = defaultdict(float)
        for index, weight in zip(vote.indices, opinion.weights.tolist(), strict=False):
            if weight:
                shares[self.ranges.channels[index]] += weight
        return shares
