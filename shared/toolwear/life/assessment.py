"""From a tool's state to its condition: wear, remaining life, and what they are based on."""

import math
from dataclasses import dataclass

import numpy as np

from toolwear.core.register import Reason, ToolLife
from toolwear.core.vocabulary import MODEL_REFUSED, NO_SIGNALS, UNFAMILIAR, ClassLimits
from toolwear.life.condition import NO_LIFE, OUTAGE, ToolCondition
from toolwear.life.counter import Array, TypeLife
from toolwear.life.records import LIFE_LEVELS, SOUND_ONLY, UNKNOWN_AGE, WearEstimate
from toolwear.life.remaining import RemainingLife
from toolwear.life.tool_state import LifeModels, ToolState
from toolwear.plant.tools import ToolType

_BY_CUTTING_TIME = "so remaining life is based on cutting time"
_LEAST_UNKNOWN_MIN = 0.5  # less, as after a quick restart, is allowed for but makes no tool uncertain


@dataclass(frozen=True)
class AssessmentInputs:
    """What affects a remaining life without being part of the tool state."""

    tool_type: ToolType | None = None
    type_life: TypeLife | None = None
    unknown_min: float = 0.0  # what it cut in outages, if the machine worked as usual
    likely_min: float = 0.0  # the part of that in which the machine is known to have run
    came_out_as: Reason | None = None  # why it was unfit when it last came out, if it has been put back
    has_sensors: bool = True  # its machine has, so that signals are expected


def assess(life: ToolLife, models: LifeModels, state: ToolState, inputs: AssessmentInputs) -> ToolCondition:
    tool_type = inputs.tool_type
    limit_um = (tool_type.wear_limit_um if tool_type else None) or models.wear_limit_um
    estimate = (
        models.tracker.estimate(state.tracker_state) if models.tracker and state.tracker_state else None
    )
    remaining = _remaining_min(models, state, inputs.type_life, limit_um)
    if inputs.came_out_as:
        remaining = np.zeros_like(LIFE_LEVELS)
    life_used = _life_used(state, estimate, limit_um, remaining)
    low = middle = high = None
    if remaining is not None:
        remaining = np.asarray_chkfinite(remaining - _allowance_for_outage(inputs)).clip(0)
        left = RemainingLife(remaining)
        low, middle, high = left.low_min, left.median_min, left.high_min
    flags = {*state.flags, *(estimate.flags if estimate else ())}
    raised = {
        OUTAGE: inputs.unknown_min >= _LEAST_UNKNOWN_MIN,
        NO_LIFE: remaining is None,
        UNKNOWN_AGE: state.start_age_min is None and not (estimate or state.gauge),
        NO_SIGNALS: state.sensors_down
        and _expects_signals(state, inputs)
        and not (estimate or models.counted_only),
        SOUND_ONLY: not estimate and not state.sensors and state.trend.rise is not None,
    }
    flags |= {flag for flag, holds in raised.items() if holds}
    saved_min, saved_cost = _saving(life, state, tool_type)
    return ToolCondition(
        life_id=life.id,
        time=state.last_cut,
        cutting_min=state.cutting_min,
        age_known=state.start_age_min is not None,
        unknown_min=inputs.unknown_min,
        basis=state.basis(estimate),
        model_version=models.tracker_version or next(iter(models.versions), None),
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
        trend=None if state.trend.rise is None else math.exp(state.trend.rise),
        trends={channel: math.exp(rise) for channel, rise in state.sensor_rises.items()},
        sound_class=state.sound_class,
        chip=state.chip,
        drivers=estimate.drivers if estimate else {},
        faults=state.faults,
        flags=tuple(sorted(flags)),
        note=" ".join(_notes(life, models, state, inputs, estimate, flags)),
        suspected_change_at=state.trend.suspected_change_at if life.ended_at is None else None,
        saved_min=saved_min,
        saved_cost=saved_cost,
        measured_um=state.gauge.wear_um if state.gauge else None,
        measured_at_min=(state.start_age_min or 0.0) + state.gauge.seen_min if state.gauge else None,
        verdict=state.verdict,
        looked_at_min=state.looked_at_min,
    )


def _expects_signals(state: ToolState, inputs: AssessmentInputs) -> bool:
    return inputs.has_sensors or bool(state.trend.baselines or state.faults)


def _remaining_min(
    models: LifeModels, state: ToolState, type_life: TypeLife | None, limit_um: float | None
) -> Array | None:
    # Before its first cut the job is not known, so the tracker's interval would span all training jobs.
    if models.tracker and state.tracker_state and limit_um and state.last_cut:
        return np.asarray(models.tracker.remaining_min(state.tracker_state, limit_um), dtype=float)
    measured = (state.gauge.seen_min, state.gauge.wear_um / limit_um) if state.gauge and limit_um else None
    if measured and measured[1] >= 1:
        return np.zeros_like(LIFE_LEVELS)
    if type_life is None:
        return None
    rises = state.sensor_rises
    if state.sensors_down:
        # Failing sensors must not lengthen a life that their signals had shortened.
        counted = type_life.remaining_min(state.start_age_min, state.seen_min, None, measured)
        return np.minimum(
            counted, type_life.remaining_min(state.start_age_min, state.seen_min, rises, measured)
        )
    return type_life.remaining_min(state.start_age_min, state.seen_min, rises, measured)


def _life_used(
    state: ToolState, estimate: WearEstimate | None, limit_um: float | None, remaining: Array | None
) -> float | None:
    if estimate and limit_um:
        return estimate.wear_um / limit_um
    if remaining is None or state.start_age_min is None:
        return None
    return state.cutting_min / max(state.cutting_min + float(np.median(remaining)), 1e-6)


def _allowance_for_outage(inputs: AssessmentInputs) -> Array:
    """Where the machine may also have stood still, only the lower half of the interval moves."""
    possible_min = inputs.unknown_min - inputs.likely_min
    return np.asarray(inputs.likely_min * (1.5 - LIFE_LEVELS) + possible_min * (1 - 2 * LIFE_LEVELS).clip(0))


def class_limits_of_type(limit_um: float, tool_type: ToolType | None) -> ClassLimits:
    moderate_um, worn_um = (tool_type.fresh_below_um, tool_type.worn_from_um) if tool_type else (None, None)
    return ClassLimits(moderate_um or limit_um / 3, worn_um or limit_um)


def _saving(
    life: ToolLife, state: ToolState, tool_type: ToolType | None
) -> tuple[float | None, float | None]:
    """Against a counter set to the nominal life. It would not have saved a tool that failed sooner."""
    if life.ended_at is None or state.start_age_min is None or not (tool_type and tool_type.nominal_life_min):
        return None, None
    saved_min = state.cutting_min - tool_type.nominal_life_min
    if life.end_reason in ("broken", "chipped", "setup"):
        saved_min = 0.0
    return (
        saved_min,
        None if tool_type.cost is None else tool_type.cost * saved_min / tool_type.nominal_life_min,
    )


def _notes(
    life: ToolLife,
    models: LifeModels,
    state: ToolState,
    inputs: AssessmentInputs,
    estimate: WearEstimate | None,
    flags: set[str],
) -> list[str]:
    basis, notes = state.basis(estimate), []
    if inputs.came_out_as:
        notes.append(
            f"It came out for the reason {inputs.came_out_as!r} and was put back, "
            "so it counts as worn out until it is measured."
        )
    elif NO_LIFE in flags and not (estimate and state.last_cut is None):
        if inputs.tool_type:
            notes.append(
                f"Remaining life is not known: give the type {inputs.tool_type.name} a nominal life."
            )
        else:
            notes.append("Remaining life is not known: give the tool a type that has a nominal life.")
    elif models.counted_only:
        notes.append(f"Signals are not used for this tool type, {_BY_CUTTING_TIME}.")
    elif state.last_cut is None:
        notes.append("It has not cut yet.")
    elif basis == "counter" and not _expects_signals(state, inputs):
        notes.append(f"Its machine has no sensors, {_BY_CUTTING_TIME}.")
    elif state.sensors_down and basis == "counter":
        cause = "Sensors are down" if state.trend.baselines or state.faults else "No signals are arriving"
        notes.append(f"{cause}, {_BY_CUTTING_TIME}.")
    elif estimate and basis == "counter":
        notes.append(f"The model has no usable signals, {_BY_CUTTING_TIME}.")
    elif SOUND_ONLY in flags:
        notes.append(f"Only sound is available, {_BY_CUTTING_TIME}.")
    elif basis == "counter":
        notes.append(f"There are no similar cuts to compare yet, {_BY_CUTTING_TIME}.")
    elif basis == "counter_and_trend":
        notes.append(f"No model estimates its wear, {_BY_CUTTING_TIME} and the signal trend.")
    if not estimate and inputs.type_life and inputs.type_life.learnt_from:
        count = inputs.type_life.learnt_from
        notes.append(
            f"Its expected life was learnt from {count} earlier tool {'life' if count == 1 else 'lives'}."
        )
    if estimate and models.wear_limit_um and not (inputs.tool_type and inputs.tool_type.wear_limit_um):
        notes.append("The wear limit comes from the model, because no tool type sets one.")
    if UNKNOWN_AGE in flags and life.ended_at is None:
        notes.append("Its age is not known: enter its age or a wear measurement.")
    if MODEL_REFUSED in flags:
        notes.append("A model could not use its signals. Run `toolwear doctor` to see why.")
    if UNFAMILIAR in flags:
        notes.append("Its signals or conditions are unlike those that the model was trained on.")
    if state.faults:
        faults = ", ".join(f"{name} ({fault})" for name, fault in state.faults.items())
        notes.append(f"Faulty channels are left out: {faults}.")
    if OUTAGE in flags:
        notes.append(
            f"It may have cut about {max(inputs.unknown_min, 1):.0f} min more while the gateway was down or "
            "had lost the controller. Its remaining life allows for that."
        )
    return notes
