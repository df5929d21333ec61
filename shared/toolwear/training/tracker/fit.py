"""One recipe for every data set."""

from collections.abc import Collection, Sequence

import numpy as np

from toolwear.life.records import LabelledSegment
from toolwear.life.tracker import Tracker
from toolwear.life.tracker.belief import Noise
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
MOST_TRIALS = 50  # lives enough to learn the filter's settings from
OFFSET_SHARE = 0.4  # of the mean wear
LONE_WIDENING = Widening(1.5)  # with one group of tools, nothing can be held out


def fit_tracker(
    steps: Sequence[LabelledSegment], *, use_signals: bool = True, sound_channels: Collection[str] = ()
) -> Tracker | None:
    """A tracker for tools like these, or None if no step has a wear label.

    Each tool's steps are in order. Their readings must come from networks that never saw their group.
    Without `use_signals` it is the same tracker on cutting time and conditions alone.
    """
    lives = labelled_lives(steps)
    if not lives:
        return None
    offset_um = max(OFFSET_SHARE * float(np.mean([np.nanmean(life.wears_um) for life in lives])), 1.0)
    terms = fit_terms(lives)
    designs = {life: _design(life, terms) for life in lives}
    named = [values_of(step.segment, step.inference, offset_um) for life in lives for step in life.steps]
    ranges = fit_ranges(named if use_signals else [])

    prior = fit_prior(lives, list(designs.values()), terms, offset_um)
    walks = {life: prepare_life(life, designs[life], terms, prior, ranges) for life in lives}

    def votes_of(some: Sequence[TrainingLife]) -> tuple[WearRegression, WearRegression]:
        return fit_regressions([walks[life] for life in some], ranges.channels, terms)

    groups = sorted({life.group for life in lives})
    folds = min(len(groups), MOST_FOLDS)
    trials, priors, tried = [], [], []
    for fold in range(folds if folds > 1 else 0):
        left_out = set(groups[fold::folds])
        others = [life for life in lives if life.group not in left_out]
        fold_terms, fold_votes = fit_terms(others), votes_of(others)
        fold_prior = fit_prior(others, [_design(life, fold_terms) for life in others], fold_terms, offset_um)
        for life in [life for life in lives if life.group in left_out][: MOST_TRIALS // folds]:
            trials.append(_trial(life, walks[life], fold_terms, fold_prior, *fold_votes))
            priors.append(fold_prior)
            tried.append(walks[life])
    shares = _joint_shares(trials, tried) if trials else (0.0, 0.0)
    trials = [trial.sharing(*shares) for trial in trials]
    noise, widening = fit_noise(trials, priors) if trials else (Noise(*USUAL.tolist()), LONE_WIDENING)
    change, absolute = votes_of(lives)
    signals = Signals(
        ranges, change.sharing(shares[0]), absolute.sharing(shares[1]), tuple(sorted(sound_channels))
    )
    return Tracker(terms, prior, signals, noise, widening)


def _design(life: TrainingLife, terms: ConditionTerms) -> Array:
    return np.array([terms.of(step.segment) for step in life.steps])


def _joint_shares(trials: Sequence[HeldOutLife], walks: Sequence[PreparedLife]) -> tuple[float, float]:
    """Of the change vote and of the absolute vote."""
    said = HeldOutLife(*map(np.concatenate, zip(*trials, strict=True)))
    met = PreparedLife(*map(np.concatenate, zip(*walks, strict=True)))
    return (
        best_share(met.levels, said.rises - met.rises, said.rise_leans, met.weights, len(trials)),
        best_share(met.levels, said.absolutes - met.levels, said.absolute_leans, met.weights, len(trials)),
    )


def _trial(
    life: TrainingLife,
    walked: PreparedLife,
    terms: ConditionTerms,
    prior: WearPrior,
    change: WearRegression,
    absolute: WearRegression,
) -> HeldOutLife:
    paces, pace_doubts = np.array([prior.pace_in(step.segment, terms) for step in life.steps]).T
    lives = paces * [evidence_min(step.segment) for step in life.steps]
    rises = [
        change.opinion(*step)
        for step in zip(
            walked.changes[:, change.indices], walked.origins, walked.terms, walked.shifts, strict=True
        )
    ]
    absolutes = list(map(absolute.absolute_opinion, walked.values, walked.terms))
    return HeldOutLife(
        ages=(life.minutes * paces).cumsum(),
        pace_doubts=pace_doubts,
        baselines=walked.baselines,
        shares=walked.shares,
        rises=np.array([opinion.rise for opinion in rises]),
        rise_leans=np.array([opinion.lean for opinion in rises]),
        rise_evidence=lives / np.square([opinion.doubt for opinion in rises]),
        absolutes=np.array([opinion.rise for opinion in absolutes]),
        absolute_leans=np.array([opinion.lean for opinion in absolutes]),
        absolute_evidence=(walked.baselines == 0)
        * lives
        / np.square([opinion.doubt for opinion in absolutes]),
        levels=prior.level_of(life.wears_um),
        weights=life.weights,
        gauged=np.zeros(len(life.steps)),
    )
