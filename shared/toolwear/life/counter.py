"""Remaining life without a model: a counter whose setting is learnt from the type's earlier lives.

Lives are taken to be log-normal. The posterior of their centre and spread is worked out on a grid, and
a tool's own life is then weighted by its signals' rise and its last measurement.
"""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from statistics import fmean, median

import msgspec
import numpy as np
from numpy.typing import NDArray

from toolwear.core.register import END_OF_LIFE_REASONS, Reason
from toolwear.life.records import LIFE_LEVELS

Array = NDArray[np.float64]

_LOG_LIVES = np.linspace(-3, 3, 241)  # from a twentieth of the centre to twenty times it
_SPREADS = np.geomspace(0.06, 0.9, 12)
_USUAL_SPREAD = 0.22  # between tools of one type on one job
_NOMINAL_SD = 0.2  # how far a nominal life is from the true one
_NOMINAL_WRONG = 1e-3  # leaves room for one that is quite wrong
_USUAL_RISE = 0.25  # of a channel over a whole life, give or take as much, before any life has ended
_RISE_NOISE = 0.06
_USUAL_ERROR = 0.5  # of the share of life estimated from the signals, as a logarithm
_MID_LIFE_ERROR = 0.2  # signals do not rise in a straight line
_MEASURED_SD = 0.15  # of the share of life used, as estimated from the share of the wear limit
_SHARES_USED = (np.arange(12) + 0.5) / 12  # of a tool of unknown age, when it was found


class EndedLife(msgspec.Struct, frozen=True):
    cutting_min: float
    end_reason: Reason | None = None
    measured_um: float | None = None  # its last measurement
    measured_at_min: float | None = None  # its age then; None: at its end
    trends: dict[str, float] = {}  # by channel: its last level over its first


@dataclass(frozen=True)
class RiseScale:
    """Estimates the share of its life that a tool has used from its channels' rises."""

    channels: dict[str, tuple[float, float]]  # the rise over a whole life, and its spread between tools
    spread: float = _USUAL_ERROR  # of `error`

    def share_used(self, rises: Mapping[str, float]) -> tuple[float, float] | None:
        """The share and its noise. Channels count by how reliably they rose; None if none did."""
        share = noise = weights = 0.0
        for channel, rise in rises.items():
            whole, spread = self.channels.get(channel, (_USUAL_RISE, _USUAL_RISE))
            if whole > _RISE_NOISE:
                weight = whole**2 / (spread**2 + _RISE_NOISE**2)
                share += weight * min(max(rise / whole, -1.0), 4.0)  # one loose sensor must not decide
                noise += weight * _RISE_NOISE / whole
                weights += weight
        return (share / weights, noise / weights) if weights else None

    @staticmethod
    def error(estimate: tuple[float, float], used: Array | float) -> Array:
        """Relative, except early in a life, where the noise is what counts."""
        share, noise = estimate
        return np.asarray(np.log((max(share, -noise) + 2 * noise) / (used + 2 * noise)))


@dataclass(frozen=True, eq=False)
class TypeLife:
    """How long a new tool of one type lasts, and how far its signals rise meanwhile."""

    lives_min: Array
    weights: Array
    scale: RiseScale
    learnt_from: int  # earlier lives

    def remaining_min(
        self,
        start_age_min: float | None = 0.0,
        seen_min: float = 0.0,
        rises: Mapping[str, float] | None = None,
        measured: tuple[float, float] | None = None,
    ) -> Array:
        """Quantiles at LIFE_LEVELS, below zero where overdue.

        `measured` is the cutting seen up to the last measurement, and its wear as a share of the wear limit.
        """
        lives, weights = self.lives_min[:, None], self.weights[:, None]
        start = lives * _SHARES_USED if start_age_min is None else np.full_like(lives, start_age_min)
        if estimate := self.scale.share_used(rises or {}):
            weights = weights * _likelihood(
                self.scale.error(estimate, seen_min / lives), math.hypot(self.scale.spread, _MID_LIFE_ERROR)
            )
        if measured is not None:
            weights = weights * _likelihood(measured[1] - (start + measured[0]) / lives, _MEASURED_SD)
        left = (lives - start - seen_min).ravel()
        order = left.argsort()
        mass = np.broadcast_to(weights, start.shape).ravel()[order]
        levels = (mass.cumsum() - mass / 2) / mass.sum()
        return np.asarray(np.interp(LIFE_LEVELS, levels, left[order]))


def learn_type_life(
    nominal_min: float | None, wear_limit_um: float | None, ended: Sequence[EndedLife]
) -> TypeLife | None:
    """None where there is neither a nominal life nor an earlier life to go by.

    A life that ended early is censored: the tool would have lasted longer. One that ended for no
    stated reason may have been worn out or not, so it only stands in for a missing nominal life.
    """
    ended = [life for life in ended if life.cutting_min > 0]
    worn_out = [minutes for life in ended if (minutes := _whole_life_min(life, wear_limit_um))]
    early = [
        life.cutting_min
        for life in ended
        if not _whole_life_min(life, wear_limit_um) and (life.end_reason or life.measured_um is not None)
    ]
    projected = [one for life in ended if (one := _projected_life(life, wear_limit_um))]
    usual = [life.cutting_min for life in ended if life.end_reason != "setup"]
    centre_min = nominal_min or (median(worn_out or usual) if worn_out or usual else None)
    if centre_min is None:
        return None
    weights = _predictive(
        np.log(np.array(worn_out) / centre_min),
        np.log(np.array(early) / centre_min),
        [(math.log(minutes / centre_min), error) for minutes, error in projected],
    )
    lives_min = centre_min * np.exp(_LOG_LIVES)
    whole_rises = []
    for life in ended:
        longer = weights * (lives_min >= min(life.cutting_min, lives_min[-1]))
        whole_min = _whole_life_min(life, wear_limit_um) or float(np.average(lives_min, weights=longer))
        used = life.cutting_min / whole_min
        if used > 0.3 and life.end_reason not in ("broken", "chipped"):
            whole_rises.append({channel: math.log(ratio) / used for channel, ratio in life.trends.items()})
    learnt_from = len(worn_out) + len(early) if nominal_min else len(ended)
    return TypeLife(lives_min, weights, _learn_scale(whole_rises), learnt_from)


def _learn_scale(whole_rises: Sequence[Mapping[str, float]]) -> RiseScale:
    """The prior counts as one more life."""
    channels = {}
    for channel in sorted({channel for rises in whole_rises for channel in rises}):
        seen = [rises[channel] for rises in whole_rises if channel in rises]
        whole = median([_USUAL_RISE, *seen])
        channels[channel] = whole, _spread([_USUAL_RISE, *(rise - whole for rise in seen)])
    estimates = filter(None, map(RiseScale(channels).share_used, whole_rises))
    return RiseScale(
        channels, _spread([_USUAL_ERROR, *(float(RiseScale.error(one, 1.0)) for one in estimates)])
    )


def _spread(errors: Sequence[float]) -> float:
    """A standard deviation, from the mean absolute error, which one outlier moves less."""
    return 1.25 * fmean(map(abs, errors))


def _whole_life_min(life: EndedLife, wear_limit_um: float | None) -> float | None:
    """None where the life ended early. A tool measured past its limit reached it before it was removed."""
    if wear_limit_um and life.measured_um and life.measured_um >= wear_limit_um:
        return _age_measured(life) * math.sqrt(
            wear_limit_um / life.measured_um
        )  # wear speeds up late in life
    return life.cutting_min if life.end_reason in END_OF_LIFE_REASONS else None


def _projected_life(life: EndedLife, wear_limit_um: float | None) -> tuple[float, float] | None:
    """How long one that ended early would have lasted by its measurement, and the error as a logarithm.

    Wear is not even over a life, so a reading far below the limit says little.
    """
    if not (wear_limit_um and life.measured_um and _age_measured(life)) or _whole_life_min(
        life, wear_limit_um
    ):
        return None
    used = life.measured_um / wear_limit_um
    return max(_age_measured(life) / used, life.cutting_min), _MEASURED_SD / used


def _age_measured(life: EndedLife) -> float:
    return life.cutting_min if life.measured_at_min is None else life.measured_at_min


def _predictive(worn_out: Array, early: Array, projected: Sequence[tuple[float, float]]) -> Array:
    """The weight of each of _LOG_LIVES for the next tool. Arguments are logarithms, as those are."""
    centres, spreads = _LOG_LIVES[::2, None], _SPREADS[None, :]
    near_nominal = np.exp(-((centres / _NOMINAL_SD) ** 2) / 2) + _NOMINAL_WRONG * _likelihood(centres, 1.0)
    log_posterior = np.log(near_nominal) - np.log(spreads / _USUAL_SPREAD) ** 2 / 0.4
    for log_life in worn_out:
        # One tool in twenty ends by accident, at any age.
        density = np.exp(-(((log_life - centres) / spreads) ** 2) / 2) / (spreads * math.sqrt(math.tau))
        log_posterior = log_posterior + np.log(0.95 * density + 0.05 / np.ptp(_LOG_LIVES))
    for log_life in early:
        # The logistic curve is within 1% of the normal's, and needs no scipy.
        log_posterior = log_posterior - np.logaddexp(0, 1.702 * (log_life - centres) / spreads)
    for log_life, error in projected:
        log_posterior = log_posterior + np.log(_likelihood(log_life - centres, np.hypot(spreads, error)))
    posterior = np.exp(log_posterior - log_posterior.max()) / spreads
    offsets = (_LOG_LIVES[:, None, None] - centres) / spreads
    weights = (posterior * np.exp(-(offsets**2) / 2)).sum(axis=(1, 2)) + 1e-12
    return np.asarray(weights / weights.sum())


def _likelihood(error: Array, scale: Array | float) -> Array:
    """Student's t with four degrees of freedom: one outlier does not decide."""
    return np.asarray((1 + (error / scale) ** 2 / 4) ** -2.5 / scale)
