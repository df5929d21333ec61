"""Fitting the tracker. The weight of each source is learnt on tools that were held out from its fit."""

from toolwear.training.tracker.fit import fit_tracker

__all__ = ["fit_tracker"]
