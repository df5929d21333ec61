"""From a life's fold to its condition: wear, remaining life, and what they rest on."""

import math
from dataclasses import dataclass

import numpy as np

from toolwear.core.register import ToolLife
from toolwear.core.vocabulary import MODEL_REFUSED, NO_SIGNALS, UNFAMILIAR, ClassLimits
from toolwear.life.condition import NO_LIFE, OUTAGE, ToolCondition
from toolwear.life.counter import Array, TypeLife
from toolwear.life.records import LIFE_LEVELS, SOUND_ONLY, UNKNOWN_AGE, WearEstimate
from toolwear.life.tool_state import LifeModels, ToolState
from toolwear.plant.tools import ToolType


@dataclass(frozen=True)
class AssessmentInputs:
    """What bears on a life's remainder without being part of its fold."""

    tool_type: ToolType | None = None
    type_life: TypeLife | None = None
    unknown_min: float = 0.0  # clock time for which it was mounted and its gateway was down


def assess(life: ToolLife, method: LifeModels, fold: ToolState, known: AssessmentInputs) -> ToolCondition:
    tool_type = known.tool_type
    limit_um = (tool_type.wear_limit_um if tool_type else None) or method.wear_limit_um
    estimate = method.tracker.estimate(fold.tracked) if method.tracker and fold.tracked else None
    remaining = _remaining_min(method, fold, known.type_life, limit_um)
    life_used = _life_used(fold, estimate, limit_um, remaining)
    low = middle = high = None
    if remaining is not None:
        remaining = np.asarray_chkfinite(
            remaining - _allowance_for_outage(life, fold, known.unknown_min)
        ).clip(0)
        low, middle, high = np.interp((0.05, 0.5, 0.95), LIFE_LEVELS, remaining).tolist()
    flags = {*fold.flags, *(estimate.flags if estimate else ())}
    raised = {
        OUTAGE: known.unknown_min > 0,
        NO_LIFE: remaining is None,
        UNKNOWN_AGE: fold.start_age_min is None and not (estimate or fold.gauge),
        NO_SIGNALS: fold.sensors_down and not (estimate or method.counted_only),
        SOUND_ONLY: not estimate and not fold.sensors and fold.trend.rise is not None,
    }
    flags |= {flag for flag, holds in raised.items() if holds}
    saved_min, saved_cost = _saving(life, fold, tool_type)
    return ToolCondition(
        life_id=life.id,
        time=fold.last_cut,
        cutting_min=fold.cutting_min,
        age_known=fold.start_age_min is not None,
        unknown_min=known.unknown_min,
        basis=fold.basis(estimate),
        model_version=method.tracker_version or next(iter(method.versions), None),
        wear_um=estimate.wear_um if estimate else None,
        wear_low_um=estimate.wear_low_um if estimate else None,
        wear_high_um=estimate.wear_high_um if estimate else None,
        wear_limit_um=limit_um,
        wear_class=class_limits_of_type(limit_um, tool_type).classify(estimate.wear_um)
        if estimate and limit_um
        else None,
        life_used=life_used,
        remaining_min=middle,
        remaining_low_min=low,
        remaining_high_min=high,
        remaining=None if remaining is None else tuple(remaining.round(3).tolist()),
        trend=None if fold.trend.rise is None else math.exp(fold.trend.rise),
        trends={channel: math.exp(rise) for channel, rise in fold.sensor_rises.items()},
        sound_class=fold.sound_class,
        chip=fold.chip,
        drivers=estimate.drivers if estimate else {},
        faults=fold.faults,
        flags=tuple(sorted(flags)),
        note=" ".join(_notes(life, method, fold, known, estimate, flags)),
        suspected_change_at=fold.trend.suspected_change_at if life.ended_at is None else None,
        saved_min=saved_min,
        saved_cost=saved_cost,
    )


def _remaining_min(
    method: LifeModels, fold: ToolState, type_life: TypeLife | None, limit_um: float | None
) -> Array | None:
    # Before its first cut a tracker knows nothing of the job, and spreads over all that it was trained on.
    if method.tracker and fold.tracked and limit_um and fold.last_cut:
        return np.asarray(method.tracker.remaining_min(fold.tracked, limit_um), dtype=float)
    gauge = (fold.gauge.seen_min, fold.gauge.wear_um / limit_um) if fold.gauge and limit_um else None
    if gauge and gauge[1] >= 1:
        return np.zeros_like(LIFE_LEVELS)
    if type_life is None:
        return None
    rises = fold.sensor_rises
    if fold.sensors_down:
        # Failing sensors must not hand back life that their signals had taken away.
        counted = type_life.remaining_min(fold.start_age_min, fold.seen_min, None, gauge)
        return np.minimum(counted, type_life.remaining_min(fold.start_age_min, fold.seen_min, rises, gauge))
    return type_life.remaining_min(fold.start_age_min, fold.seen_min, rises, gauge)


def _life_used(
    fold: ToolState, estimate: WearEstimate | None, limit_um: float | None, remaining: Array | None
) -> float | None:
    if estimate and limit_um:
        return estimate.wear_um / limit_um
    if remaining is None or fold.start_age_min is None:
        return None
    return fold.cutting_min / max(fold.cutting_min + float(np.median(remaining)), 1e-6)


def _allowance_for_outage(life: ToolLife, fold: ToolState, unknown_min: float) -> Array:
    """It may have stood, or cut at its usual pace throughout: the interval opens downwards."""
    watched_min = ((fold.last_cut or life.started_at) - life.started_at).total_seconds() / 60 - unknown_min
    pace = fold.seen_min / max(watched_min, fold.seen_min, 1.0)
    return np.asarray(pace * unknown_min * (1 - 2 * LIFE_LEVELS).clip(0))


def class_limits_of_type(limit_um: float, tool_type: ToolType | None) -> ClassLimits:
    moderate_um, worn_um = (tool_type.fresh_below_um, tool_type.worn_from_um) if tool_type else (None, None)
    return ClassLimits(moderate_um or limit_um / 3, worn_um or limit_um)


def _saving(life: ToolLife, fold: ToolState, tool_type: ToolType | None) -> tuple[float | None, float | None]:
    """Against a counter set to the nominal life. It would not have saved a tool that failed sooner."""
    if life.ended_at is None or fold.start_age_min is None or not (tool_type and tool_type.nominal_life_min):
        return None, None
    saved_min = fold.cutting_min - tool_type.nominal_life_min
    if life.end_reason in ("broken", "chipped", "setup"):
        saved_min = 0.0
    return (
        saved_min,
        None if tool_type.cost is None else tool_type.cost * saved_min / tool_type.nominal_life_min,
    )


def _notes(
    life: ToolLife,
    method: LifeModels,
    fold: ToolState,
    known: AssessmentInputs,
    estimate: WearEstimate | None,
    flags: set[str],
) -> list[str]:
    basis, notes = fold.basis(estimate), []
    if NO_LIFE in flags and not (estimate and fold.last_cut is None):
        if known.tool_type:
            notes.append(f"Its life is not known: give the type {known.tool_type.name} a nominal life.")
        else:
            notes.append("Its life is not known: give the tool a type that has a nominal life.")
    elif method.counted_only:
        notes.append("Only counted.")
    elif fold.last_cut is None:
        notes.append("It has not cut yet.")
    elif fold.sensors_down and basis == "counter":
        notes.append(
            f"{'Sensors are down' if fold.trend.baselines or fold.faults else 'No signals'}: counter only."
        )
    elif estimate and basis == "counter":
        notes.append("No signals that the model can use: counter only.")
    elif SOUND_ONLY in flags:
        notes.append("Sound alone condemns no tool: the counter leads.")
    elif basis == "counter":
        notes.append("No like cuts to compare yet: the counter leads.")
    elif basis == "counter_and_trend":
        notes.append("Counter and signal trend; no model.")
    if not estimate and known.type_life and known.type_life.learnt_from:
        count = known.type_life.learnt_from
        notes.append(f"Learnt from {count} earlier {'life' if count == 1 else 'lives'}.")
    if estimate and method.wear_limit_um and not (known.tool_type and known.tool_type.wear_limit_um):
        notes.append("The wear limit is the model's.")
    if UNKNOWN_AGE in flags and life.ended_at is None:
        notes.append("Its age is not known: enter it, or a gauge reading.")
    if MODEL_REFUSED in flags:
        notes.append("A model could not read its signals: `toolwear doctor` says why.")
    if UNFAMILIAR in flags:
        notes.append("Its signals or conditions are unlike those that the model was trained on.")
    if fold.faults:
        notes.append(f"Left out: {', '.join(f'{name} ({fault})' for name, fault in fold.faults.items())}.")
    if known.unknown_min:
        notes.append(f"It may have cut during {known.unknown_min:.0f} min for which the gateway was down.")
    return notes
