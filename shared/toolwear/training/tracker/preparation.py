"""Training lives prepared as the tracker would prepare them: screened, and compared with baselines."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from toolwear.life.tracker.baselines import AVERAGING, compare
from toolwear.life.tracker.prior import WearPrior
from toolwear.life.tracker.ranges import LARGEST_VALUE, ValueRange, ValueRanges
from toolwear.life.tracker.signals import evidence_min, values_of
from toolwear.life.tracker.state import Baseline
from toolwear.life.tracker.terms import COVARIATES, MACHINE, Array, ConditionTerms, categories_of
from toolwear.training.tracker.lives import TrainingLife

FAULT_FACTOR = 30  # a value this many times off the usual ones comes from a broken sensor
OTHER_UNITS_FACTOR = 2  # a machine whose usual value is this many times off the others' has other units
FAMILIAR_MARGIN = 0.15  # of the training range, and as much again in the value's logarithm


class PreparedLife(NamedTuple):
    """One life. Each array's first axis is the segment."""

    terms: Array
    values: Array
    changes: Array  # NaN while the baseline is forming
    shifts: Array
    baselines: Array  # which of the life's baselines
    shares: Array
    origins: Array  # a typical tool's log wear at the baseline
    log_wears: Array  # the labels, filled in where not measured
    rises: Array  # their rise since the baseline; NaN while it is forming
    weights: Array


class RegressionData(NamedTuple):
    """What a regression is fitted on, by segment. Log wear is measured from the regression's centre."""

    values: Array
    origins: Array
    rises: Array
    terms: Array
    shifts: Array
    weights: Array


def fit_ranges(value_sets: Sequence[Mapping[str, float]], machines: Sequence[str | None]) -> ValueRanges:
    """`machines` names each set's machine."""
    ranges, of_machine = (
        [],
        {name: np.array(machines) == name for name in sorted(filter(None, set(machines)))},
    )
    scales: dict[str, list[float]] = {machine: [] for machine in of_machine}
    for name in sorted({name for named in value_sets for name in named}):
        raw = np.array([named.get(name, np.inf) for named in value_sets])
        is_usable = np.abs(raw) < LARGEST_VALUE
        sized = is_usable & (raw != 0)
        if not sized.any():
            continue
        usual = np.median(np.abs(raw[sized]))
        for machine, is_its in of_machine.items():
            ratio = usual / np.median(np.abs(raw[is_its & sized])) if (is_its & sized).any() else 1.0
            scales[machine].append(float(ratio) if max(ratio, 1 / ratio) > OTHER_UNITS_FACTOR else 1.0)
            raw[is_its] *= scales[machine][-1]
        raw = raw[is_usable]
        is_signed = np.mean(raw < 0) > 0.02
        unit = float(np.median(np.abs(raw[raw != 0]))) * (2 if is_signed else 1e-7)
        values = np.arcsinh(raw / unit)
        lower, middle, upper = np.quantile(values, [0.2, 0.5, 0.8], method="nearest")
        half_width = max(np.log(FAULT_FACTOR), 3 * (upper - lower))
        low, high = np.quantile(values[np.abs(values - middle) <= half_width], [0.005, 0.995])
        margin = FAMILIAR_MARGIN * (high - low + 1)
        limits = (middle - half_width, low - margin, high + margin, middle + half_width)
        ranges.append(ValueRange(name, unit, *map(float, limits)))
    return ValueRanges(tuple(ranges), {machine: tuple(factors) for machine, factors in scales.items()})


def prepare_life(
    life: TrainingLife,
    design: Array,
    terms: ConditionTerms,
    prior: WearPrior,
    ranges: ValueRanges,
    rate: float,
) -> PreparedLife:
    """`rate` is this tool's wear rate over a typical tool's."""
    count = len(life.segments)
    named = [values_of(labelled.segment, labelled.inference, prior.offset_um) for labelled in life.segments]
    values = np.array([ranges.screen(*pair).values for pair in zip(named, machines_of(life), strict=True)])
    changes, shifts = np.full_like(values, np.nan), np.zeros((count, len(COVARIATES) + 2))
    (numbers, shares, origin_ages), rises = np.zeros((3, count)), np.full(count, np.nan)
    paces = prior.pace(design)
    ages = (life.minutes * paces).cumsum()
    log_wears = _filled(prior.log_wear_of(life.wears_um), prior.log_wear_at(ages * rate))
    baselines: tuple[Baseline, ...] = ()
    baseline_log_wears: dict[tuple[str, float], float] = {}
    for index, labelled in enumerate(life.segments):
        if np.isnan(values[index]).all():
            continue
        lives = evidence_min(labelled.segment) * paces[index]
        comparison = compare(
            baselines, labelled.segment, values[index], ages[index], lives, terms.tolerances(), AVERAGING
        )
        baselines = (*comparison.others, comparison.baseline)
        key = comparison.baseline.key, comparison.baseline.since_age
        baseline_log_wear = baseline_log_wears.setdefault(key, 0.0)
        baseline_log_wears[key] = baseline_log_wear + comparison.share * (
            log_wears[index] - baseline_log_wear
        )
        numbers[index], shares[index], origin_ages[index] = (
            list(baseline_log_wears).index(key),
            comparison.share,
            AVERAGING.origin_age(comparison.baseline),
        )
        if not comparison.share:
            changes[index], shifts[index], rises[index] = (
                comparison.changes,
                comparison.shifts,
                log_wears[index] - baseline_log_wear,
            )
    # As the filter will use them: the rise that as many micrometres would be for a typical tool.
    origins = prior.log_wear_at(origin_ages)
    rises = np.log1p(np.maximum(np.exp(log_wears - origins) * -np.expm1(-rises), -0.9))
    weights = np.where(life.weights > 0, life.weights, 1 / count)  # all that is filled in is worth one label
    return PreparedLife(
        design,
        values,
        changes,
        shifts,
        numbers,
        shares,
        origins,
        log_wears,
        rises,
        weights,
    )


def machines_of(life: TrainingLife) -> list[str | None]:
    return [categories_of(labelled.segment).get(MACHINE) for labelled in life.segments]


def _filled(log_wears: Array, typical: Array) -> Array:
    """Between labels, and from a new edge to the first label, wear is taken to follow its own curve."""
    label_indices = np.flatnonzero(np.isfinite(log_wears))
    gaps = np.interp(
        np.arange(len(log_wears)), [-1e-9, *label_indices], [0.0, *(log_wears - typical)[label_indices]]
    )
    filled: Array = typical + gaps
    return filled
