"""Fitting the whole tracker, in the same way for every data set."""

from collections.abc import Collection, Sequence

import numpy as np

from toolwear.life.records import LabelledSegment
from toolwear.life.tracker import Tracker
from toolwear.life.tracker.kalman import Noise
from toolwear.life.tracker.prior import WearPrior
from toolwear.life.tracker.regression import WearRegression
from toolwear.life.tracker.signals import Signals, evidence_min, values_of
from toolwear.life.tracker.terms import Array, ConditionTerms
from toolwear.life.tracker.tracker import Widening
from toolwear.training.tracker.joint import best_share
from toolwear.training.tracker.lives import TrainingLife, labelled_lives
from toolwear.training.tracker.noise import USUAL, HeldOutLife, fit_noise
from toolwear.training.tracker.preparation import PreparedLife, fit_ranges, prepare_life
from toolwear.training.tracker.prior import fit_prior, fit_terms
from toolwear.training.tracker.regressions import fit_regressions

MOST_FOLDS = 10
MOST_HELD_OUT_LIVES = 50  # enough to learn the filter's settings from
OFFSET_SHARE = 0.4  # of the mean wear
DEFAULT_WIDENING = Widening(1.5)  # with one group of tools, nothing can be held out


def fit_tracker(
    segments: Sequence[LabelledSegment], *, use_signals: bool = True, sound_channels: Collection[str] = ()
) -> Tracker | None:
    """A tracker for tools like these, or None if no segment has a wear label.

    Each tool's segments are in order. Their inferences must come from networks that never saw their group.
    Without `use_signals` it is the same tracker on cutting time and conditions alone.
    """
    lives = labelled_lives(segments)
    if not lives:
        return None
    offset_um = max(OFFSET_SHARE * float(np.mean([np.nanmean(life.wears_um) for life in lives])), 1.0)
    terms = fit_terms(lives)
    designs = {life: _design(life, terms) for life in lives}
    named = [
        values_of(labelled.segment, labelled.inference, offset_um)
        for life in lives
        for labelled in life.segments
    ]
    ranges = fit_ranges(named if use_signals else [])

    prior = fit_prior(lives, list(designs.values()), terms, offset_um)
    prepared = {life: prepare_life(life, designs[life], terms, prior, ranges) for life in lives}

    def regressions_of(some: Sequence[TrainingLife]) -> tuple[WearRegression, WearRegression]:
        return fit_regressions([prepared[life] for life in some], ranges.channels, terms)

    groups = sorted({life.group for life in lives})
    folds = min(len(groups), MOST_FOLDS)
    held_out, priors, held_out_prepared = [], [], []
    for fold in range(folds if folds > 1 else 0):
        left_out = set(groups[fold::folds])
        others = [life for life in lives if life.group not in left_out]
        fold_terms, fold_regressions = fit_terms(others), regressions_of(others)
        fold_prior = fit_prior(others, [_design(life, fold_terms) for life in others], fold_terms, offset_um)
        for life in [life for life in lives if life.group in left_out][: MOST_HELD_OUT_LIVES // folds]:
            held_out.append(_held_out_life(life, prepared[life], fold_terms, fold_prior, *fold_regressions))
            priors.append(fold_prior)
            held_out_prepared.append(prepared[life])
    shares = _joint_shares(held_out, held_out_prepared) if held_out else (0.0, 0.0)
    held_out = [one.with_joint_share(*shares) for one in held_out]
    noise, widening = fit_noise(held_out, priors) if held_out else (Noise(*USUAL.tolist()), DEFAULT_WIDENING)
    change, absolute = regressions_of(lives)
    signals = Signals(
        ranges,
        change.with_joint_share(shares[0]),
        absolute.with_joint_share(shares[1]),
        tuple(sorted(sound_channels)),
    )
    return Tracker(terms, prior, signals, noise, widening)


def _design(life: TrainingLife, terms: ConditionTerms) -> Array:
    return np.array([terms.of(labelled.segment) for labelled in life.segments])


def _joint_shares(held_out: Sequence[HeldOutLife], prepared: Sequence[PreparedLife]) -> tuple[float, float]:
    """The joint regression's share of the change regression, and of the absolute regression."""
    estimated = HeldOutLife(*map(np.concatenate, zip(*held_out, strict=True)))
    actual = PreparedLife(*map(np.concatenate, zip(*prepared, strict=True)))
    return (
        best_share(
            actual.log_wears,
            estimated.rises - actual.rises,
            estimated.rise_joint_differences,
            actual.weights,
            len(held_out),
        ),
        best_share(
            actual.log_wears,
            estimated.absolutes - actual.log_wears,
            estimated.absolute_joint_differences,
            actual.weights,
            len(held_out),
        ),
    )


def _held_out_life(
    life: TrainingLife,
    prepared: PreparedLife,
    terms: ConditionTerms,
    prior: WearPrior,
    change: WearRegression,
    absolute: WearRegression,
) -> HeldOutLife:
    paces, pace_errors = np.array([prior.pace_in(labelled.segment, terms) for labelled in life.segments]).T
    lives = paces * [evidence_min(labelled.segment) for labelled in life.segments]
    rises = [
        change.estimate(*inputs)
        for inputs in zip(
            prepared.changes[:, change.indices],
            prepared.origins,
            prepared.terms,
            prepared.shifts,
            strict=True,
        )
    ]
    absolutes = list(map(absolute.absolute_estimate, prepared.values, prepared.terms))
    first_lives = (prepared.baselines == 0) * lives  # only the first operation has an absolute estimate
    return HeldOutLife(
        ages=(life.minutes * paces).cumsum(),
        pace_errors=pace_errors,
        baselines=prepared.baselines,
        shares=prepared.shares,
        rises=np.array([estimate.rise for estimate in rises]),
        rise_joint_differences=np.array([estimate.joint_difference for estimate in rises]),
        rise_evidence=lives / np.square([estimate.error_scale for estimate in rises]),
        absolutes=np.array([estimate.rise for estimate in absolutes]),
        absolute_joint_differences=np.array([estimate.joint_difference for estimate in absolutes]),
        absolute_evidence=first_lives / np.square([estimate.error_scale for estimate in absolutes]),
        log_wears=prior.log_wear_of(life.wears_um),
        weights=life.weights,
        measured=np.zeros(len(life.segments)),
    )
