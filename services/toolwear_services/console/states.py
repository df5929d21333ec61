"""One word for a tool or a machine. It is "ok" only if its data is current, complete and reliable."""

from collections.abc import Collection
from datetime import datetime
from typing import Literal

from toolwear.core.vocabulary import MODEL_REFUSED, NO_SIGNALS, SENSOR_FAULT, UNFAMILIAR
from toolwear.life.condition import OUTAGE
from toolwear.life.records import UNKNOWN_AGE
from toolwear.store.counts import ToolCounts
from toolwear.store.overview import ToolView

State = Literal["broken", "worn", "now", "due", "stale", "near", "unknown", "doubtful", "ok", "out"]

# Most urgent first.
STATE_NAMES: dict[State, str] = {
    "broken": "Breakage?",
    "worn": "Worn",
    "now": "Change now",
    "due": "Due",
    "stale": "Stale",
    "near": "Near limit",
    "unknown": "Unknown",
    "doubtful": "Uncertain",
    "ok": "OK",
    "out": "Taken out",
}
URGENCY = {state: rank for rank, state in enumerate(STATE_NAMES)}
UNCERTAIN_FLAGS = frozenset({MODEL_REFUSED, NO_SIGNALS, OUTAGE, SENSOR_FAULT, UNFAMILIAR, UNKNOWN_AGE})


def tool_state(
    view: ToolView,
    now: datetime,
    broken: Collection[str],
    nearing_share: float,
    at_risk: Collection[str] = (),
) -> State:
    if not view.life.mounted:
        return "out"
    condition = view.condition
    return _most_urgent(
        {
            "broken": str(view.life.id) in broken,
            "worn": condition.is_worn,
            "now": view.change_by is not None and view.change_by <= now,
            "due": view.change_by is not None,
            "stale": view.stale,
            "near": (condition.life_used or 0) >= nearing_share or str(view.life.id) in at_risk,
            "unknown": condition.remaining_min is None,
            "doubtful": bool(condition.suspected_change_at or UNCERTAIN_FLAGS.intersection(condition.flags)),
        }
    )


def machine_state(most_urgent: State | None, counts: ToolCounts, *, stale: bool, has_faults: bool) -> State:
    """`has_faults`: it has an open alert, or a source that does not work."""
    of_machine = _most_urgent(
        {
            "stale": stale,
            "near": counts.near > 0,
            "unknown": counts.unknown > 0 or not counts.tools,
            "doubtful": counts.uncertain > 0 or has_faults,
        }
    )
    return min(most_urgent or "ok", of_machine, key=URGENCY.__getitem__)


def _most_urgent(holds: dict[State, bool]) -> State:
    return next((state for state in holds if holds[state]), "ok")
