"""The tracker: a pure fold over a tool's segments and gauge readings."""

import math
from statistics import NormalDist

import msgspec
import numpy as np
from msgspec.structs import replace

from toolwear.core.inference import Inference
from toolwear.core.vocabulary import NO_SIGNALS, SENSOR_FAULT, UNFAMILIAR
from toolwear.life.records import LIFE_LEVELS, SOUND_ONLY, UNKNOWN_AGE, Segment, WearEstimate
from toolwear.life.remaining import RemainingLife
from toolwear.life.tracker import belief as filtering
from toolwear.life.tracker.baselines import compare
from toolwear.life.tracker.belief import GAUGE, WANDER, Belief, Noise
from toolwear.life.tracker.prior import WearPrior
from toolwear.life.tracker.signals import SegmentSignals, Signals, evidence_min, values_of
from toolwear.life.tracker.state import TrackerState
from toolwear.life.tracker.terms import Array, ConditionTerms

TRACKER_VERSION = 1
CUTTING_TIME = "cutting_time"
INTERVAL_SDS = NormalDist().inv_cdf(0.95)
UNFAMILIAR_WIDENING = 1.3
UNDATED_PACE_SD = 0.2  # cutting that nobody saw may have been another mix of operations
UNKNOWN_AGES = np.linspace(0.0, 1.1, 12)  # in typical lives
UNHEARD_MIN = 2.0  # of cutting without a sensor, after which the estimate is said to rest on time alone
SOUND_RATE_SDS = 1.2  # how fast a tool sound alone can vouch for
PACE_MEMORY = 0.25  # lives over which the mix of operations is averaged
HORIZONS = np.concatenate([[0.0], np.geomspace(0.002, 30.0, 95)])  # in lives
_DEVIATES = np.linspace(-6, 6, 241)
_NORMAL = np.array([NormalDist().cdf(deviate) for deviate in _DEVIATES])


class Widening(msgspec.Struct, frozen=True):
    """The factor on the filter's own spread that made intervals cover 90% of held-out labels."""

    factor: float
    taper: float = 0.0  # how its logarithm changes with the level, between `lowest` and `highest`
    lowest: float = 0.0
    highest: float = 0.0

    def at(self, state: TrackerState) -> float:
        above = min(max(state.level, self.lowest), self.highest) - self.lowest
        return self.factor * math.exp(self.taper * above) * UNFAMILIAR_WIDENING ** (UNFAMILIAR in state.flags)


class Tracker(msgspec.Struct, frozen=True):
    """Every method returns a new state and leaves its arguments as they were."""

    terms: ConditionTerms
    prior: WearPrior
    signals: Signals
    noise: Noise
    widening: Widening
    version: int = TRACKER_VERSION

    def start(self, age_min: float | None = 0.0) -> TrackerState:
        """A tool that has cut for `age_min` unobserved, or for an unknown time."""
        rate_sds, log_weights, ages = filtering.RATE_SDS, filtering.RATE_LOG_WEIGHTS, np.zeros(1)
        if age_min is None:
            rate_sds, log_weights, ages = rate_sds[2:-2:2], log_weights[2:-2:2], UNKNOWN_AGES
        log_weights = np.tile(log_weights - np.log(np.exp(log_weights).sum() * len(ages)), len(ages))
        belief = filtering.initial(self.noise, log_weights)
        state = TrackerState(
            rate_sds=tuple(np.tile(rate_sds, len(ages)).tolist()),
            ages=tuple(np.repeat(ages, len(rate_sds)).tolist()),
            age=float(ages.mean()),
            pace=self.prior.typical_pace,
            pace_sd=math.hypot(self.noise.rate, self.prior.pace_in(Segment(0.0), self.terms)[1]),
            flags=(NO_SIGNALS, UNKNOWN_AGE) if age_min is None else (NO_SIGNALS,),
        )
        state = state.believing(belief, self.prior.level_at(state.ages), {})
        if not age_min:
            return state
        return replace(self._aged(state, age_min, state.pace, _undated_sd(state)), undated_min=age_min)

    def advance(
        self, state: TrackerState, segment: Segment, inference: Inference | None = None
    ) -> TrackerState:
        """After one more segment, with the network's reading of it."""
        terms, minutes = self.terms.of(segment), max(segment.cutting_min, 0.0)
        pace, pace_doubt = self.prior.pace_in(segment, self.terms)
        pace_sd = math.hypot(self.noise.rate, pace_doubt)
        state = self._aged(self._paced(state, minutes, pace, pace_sd), minutes, pace, pace_sd)

        values, has_fault, is_familiar = self.signals.ranges.screen(
            values_of(segment, inference, self.prior.offset_um)
        )
        is_familiar = is_familiar and self.terms.is_familiar(segment)
        heard = self.signals.channels_heard(values)
        sources = heard.union(state.moves) - {CUTTING_TIME}
        if heard:
            lives, watched = evidence_min(segment) * pace, values[self.signals.change.indices]
            found = compare(state.baselines, segment, watched, state.age, lives, self.terms.tolerances())
            if state.unheard_min is None and self.terms.is_complete(segment):
                found = found._replace(baseline=replace(found.baseline, is_first=True))
            levels = self.prior.level_at(state.ages)
            # The next machine may be what grew louder: sound vouches for no more than a tool that wears fast.
            by_sound = heard.issubset(self.signals.sound_channels)
            ceiling = float(levels[np.array(state.rate_sds) < SOUND_RATE_SDS].max()) if by_sound else math.inf
            origin = float(self.prior.level_at(found.baseline.since_age))
            hearing = SegmentSignals(values, terms, found, origin, lives, levels, ceiling, is_familiar)
            state = replace(self.signals.heard(state, self.noise, hearing), unheard_min=0.0)
        elif state.unheard_min is not None:
            state = replace(state, unheard_min=state.unheard_min + minutes)

        raised = {
            UNKNOWN_AGE: UNKNOWN_AGE in state.flags,
            SENSOR_FAULT: segment.faults or has_fault,
            UNFAMILIAR: not is_familiar,
            NO_SIGNALS: state.unheard_min is None or state.unheard_min > UNHEARD_MIN,
            SOUND_ONLY: sources and sources.issubset(self.signals.sound_channels),
        }
        flags = {*segment.flags, *(inference.flags if inference else ()), *filter(raised.get, raised)}
        return replace(state, flags=tuple(sorted(flags)))

    def measure(self, state: TrackerState, wear_um: float) -> TrackerState:
        """After a gauge reading. However surprising it is, the estimate goes to it."""
        belief, levels = state.belief(), self.prior.level_at(state.ages)
        level = float(self.prior.level_of(wear_um))
        surprise = level - state.level
        if surprise**2 > filtering.OUTLIER_SDS**2 * belief.variance(levels, self.noise):
            belief.covariance[WANDER, WANDER] += surprise**2  # a chipped edge, or a swap that nobody entered
            state = self.rebaseline(state)
        belief = filtering.observed(belief, GAUGE, level - belief.seen(levels, GAUGE), self.noise.gauge**-2)
        state = state.believing(belief, levels, {"gauge": 1.0})
        flags = tuple(flag for flag in state.flags if flag not in (UNKNOWN_AGE, SOUND_ONLY))
        return replace(state, undated_min=0.0, flags=flags)

    def rebaseline(self, state: TrackerState) -> TrackerState:
        """After a sensor was remounted: the signals start afresh, and the wear so far is kept."""
        return replace(state, baselines=())

    def estimate(self, state: TrackerState) -> WearEstimate:
        sd = math.sqrt(state.belief().variance(self.prior.level_at(state.ages), self.noise))
        reach = INTERVAL_SDS * sd * self.widening.at(state)
        wear_um, low_um, high_um = (
            self.prior.wear_um_of(state.level + shift) for shift in (0, -reach, reach)
        )
        total = sum(abs(move) for move in state.moves.values())
        drivers = {source: abs(move) / total for source, move in state.moves.items() if move}
        return WearEstimate(wear_um, low_um, high_um, state.flags, drivers or {CUTTING_TIME: 1.0})

    def forecast(self, state: TrackerState, ahead_min: float) -> WearEstimate:
        """The estimate after `ahead_min` more of the recent mix of operations."""
        return self.estimate(self._aged(state, ahead_min, state.pace, state.pace_sd))

    def remaining_life(self, state: TrackerState, limit_um: float) -> RemainingLife:
        """The cutting time until the wear reaches `limit_um`, with its 90% interval."""
        return RemainingLife(self.remaining_min(state, limit_um))

    def remaining_min(self, state: TrackerState, limit_um: float) -> Array:
        """Cutting minutes until the wear reaches the limit, as quantiles at LIFE_LEVELS."""
        now, rates = state.belief(), _rates(state, state.pace_sd)
        levels = self.prior.level_at(state.ages + HORIZONS[:, None] * rates)
        repeated = Belief(*(np.broadcast_to(part, (len(HORIZONS), *part.shape)) for part in now))
        ahead = filtering.aged(repeated, self.noise, HORIZONS * now.average(rates), levels - levels[0])
        mean, limit = ahead.mean(levels)[:, None], float(self.prior.level_of(limit_um))
        # Sensors will narrow the interval near the limit, but a forecast has not heard them yet.
        widening = max(self.widening.at(replace(state, level=max(limit, state.level))), 1.0)
        gaps = mean + widening * (ahead.seen(levels, GAUGE) - mean) - limit
        # Each guess stands for all the rates between it and its neighbours.
        blurs = filtering.RATE_STEP / 2 * np.hypot(1, state.rate_sds) * state.pace_sd * (levels - levels[0])
        sds = widening * np.sqrt(ahead.covariance[:, WANDER, WANDER, None] + self.noise.gauge**2 + blurs**2)
        passed = np.maximum.accumulate(ahead.average(np.interp(gaps / sds, _DEVIATES, _NORMAL)))
        lives: Array = np.interp(LIFE_LEVELS, passed, HORIZONS)
        return lives / state.pace

    def _paced(self, state: TrackerState, minutes: float, pace: float, pace_sd: float) -> TrackerState:
        """Average in this cutting's pace. A tool found part-worn probably cut like this before, too."""
        remembered_min = state.paced_min * math.exp(-minutes * pace / PACE_MEMORY)
        share = minutes / (remembered_min + minutes) if remembered_min else 1.0
        paced = replace(
            state,
            pace=state.pace + share * (pace - state.pace),
            pace_sd=state.pace_sd + share * (pace_sd - state.pace_sd),
            paced_min=remembered_min + minutes,
        )
        if not state.undated_min:
            return paced
        before, after = (
            state.undated_min * one.pace * _rates(one, _undated_sd(one)) for one in (state, paced)
        )
        ages, older = state.ages + after - before, state.undated_min * (paced.pace - state.pace)
        rises = self.prior.level_at(ages) - self.prior.level_at(state.ages)
        baselines = tuple(
            replace(one, since_age=one.since_age + older, anchors=tuple((one.anchors + rises).tolist()))
            for one in state.baselines
        )
        is_settled = (state.cutting_min - state.undated_min) * paced.pace > PACE_MEMORY
        undated_min = 0.0 if is_settled else state.undated_min
        return replace(
            paced,
            ages=tuple(ages.tolist()),
            age=state.age + older,
            baselines=baselines,
            undated_min=undated_min,
        )

    def _aged(self, state: TrackerState, minutes: float, pace: float, pace_sd: float) -> TrackerState:
        belief, used = state.belief(), minutes * pace * _rates(state, pace_sd)
        ages = state.ages + used
        levels = self.prior.level_at(ages)
        belief = filtering.aged(
            belief, self.noise, belief.average(used), levels - self.prior.level_at(state.ages)
        )
        return replace(
            state.believing(belief, levels, {CUTTING_TIME: 1.0}),
            ages=tuple(ages.tolist()),
            age=state.age + minutes * pace,
            cutting_min=state.cutting_min + minutes,
        )


def _undated_sd(state: TrackerState) -> float:
    return math.hypot(state.pace_sd, UNDATED_PACE_SD)


def _rates(state: TrackerState, pace_sd: float) -> Array:
    """Each guess's pace over a typical tool's."""
    rates: Array = np.exp(pace_sd * np.array(state.rate_sds))
    return rates
