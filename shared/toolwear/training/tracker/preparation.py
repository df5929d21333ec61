"""Training lives as the tracker would meet them: screened, and set against their baselines."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from toolwear.life.tracker.baselines import compare
from toolwear.life.tracker.prior import WearPrior
from toolwear.life.tracker.ranges import LARGEST_VALUE, ValueRange, ValueRanges
from toolwear.life.tracker.signals import evidence_min, values_of
from toolwear.life.tracker.state import Baseline
from toolwear.life.tracker.terms import COVARIATES, Array, ConditionTerms
from toolwear.training.tracker.lives import TrainingLife

WILD_FACTOR = 30  # a value this many times off the usual ones comes from a broken sensor
FAMILIAR_MARGIN = 0.15  # of the training range, and as much again in the value's logarithm


class PreparedLife(NamedTuple):
    """One life. Each array has a row a step."""

    terms: Array
    values: Array
    changes: Array  # NaN while the baseline is forming
    shifts: Array
    baselines: Array  # which of the life's baselines
    shares: Array
    origins: Array  # a typical tool's level at the baseline
    levels: Array  # the labels, filled in where not measured
    rises: Array  # their rise since the baseline; NaN while it is forming
    weights: Array


class RegressionData(NamedTuple):
    """What a vote is fitted on, a row for each step. Levels are measured from the vote's centre."""

    values: Array
    origins: Array
    rises: Array
    terms: Array
    shifts: Array
    weights: Array


def fit_ranges(rows: Sequence[Mapping[str, float]]) -> ValueRanges:
    ranges = []
    for name in sorted({name for row in rows for name in row}):
        raw = np.array([row[name] for row in rows if abs(row.get(name, np.inf)) < LARGEST_VALUE])
        if not raw.any():
            continue
        is_signed = np.mean(raw < 0) > 0.02
        unit = float(np.median(np.abs(raw[raw != 0]))) * (2 if is_signed else 1e-4)
        values = np.arcsinh(raw / unit)
        lower, middle, upper = np.quantile(values, [0.2, 0.5, 0.8], method="nearest")
        reach = max(np.log(WILD_FACTOR), 3 * (upper - lower))
        low, high = np.quantile(values[np.abs(values - middle) <= reach], [0.005, 0.995])
        margin = FAMILIAR_MARGIN * (high - low + 1)
        limits = (middle - reach, low - margin, high + margin, middle + reach)
        ranges.append(ValueRange(name, unit, *map(float, limits)))
    return ValueRanges(tuple(ranges))


def prepare_life(
    life: TrainingLife, design: Array, terms: ConditionTerms, prior: WearPrior, ranges: ValueRanges
) -> PreparedLife:
    count = len(life.steps)
    named = [values_of(step.segment, step.inference, prior.offset_um) for step in life.steps]
    values = np.array([ranges.screen(one).values for one in named])
    changes, shifts = np.full_like(values, np.nan), np.zeros((count, len(COVARIATES) + 1))
    (numbers, shares, since_ages), rises = np.zeros((3, count)), np.full(count, np.nan)
    paces = prior.pace(design)
    ages = (life.minutes * paces).cumsum()
    levels = _filled(prior.level_of(life.wears_um), prior.level_at(ages))
    baselines: tuple[Baseline, ...] = ()
    anchors: dict[tuple[str, float], float] = {}
    for index, step in enumerate(life.steps):
        if np.isnan(values[index]).all():
            continue
        lives = evidence_min(step.segment) * paces[index]
        found = compare(baselines, step.segment, values[index], ages[index], lives, terms.tolerances())
        baselines = (*found.others, found.baseline)
        key = found.baseline.key, found.baseline.since_age
        anchor = anchors.setdefault(key, 0.0)
        anchors[key] = anchor + found.share * (levels[index] - anchor)
        numbers[index], shares[index], since_ages[index] = list(anchors).index(key), found.share, key[1]
        if not found.share:
            changes[index], shifts[index], rises[index] = found.changes, found.shifts, levels[index] - anchor
    weights = np.where(life.weights > 0, life.weights, 1 / count)  # all that is filled in is worth one label
    return PreparedLife(
        design, values, changes, shifts, numbers, shares, prior.level_at(since_ages), levels, rises, weights
    )


def _filled(levels: Array, typical: Array) -> Array:
    """Between labels, and from a new edge to the first label, wear is taken to follow the typical curve."""
    labelled = np.flatnonzero(np.isfinite(levels))
    gaps = np.interp(np.arange(len(levels)), [-1e-9, *labelled], [0.0, *(levels - typical)[labelled]])
    filled: Array = typical + gaps
    return filled
