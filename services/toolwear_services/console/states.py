"""The words for states, and a machine's state."""

from toolwear.store.urgency import STATES, State, ToolCounts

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


def machine_state(most_urgent: State | None, counts: ToolCounts, *, stale: bool, has_faults: bool) -> State:
    """`has_faults`: it has an open alert, or a source that does not work."""
    of_machine: dict[State, bool] = {
        "stale": stale,
        "near": counts.near > 0,
        "unknown": counts.unknown > 0 or not counts.tools,
        "doubtful": counts.uncertain > 0 or has_faults,
    }
    return next(state for state in STATES if state == (most_urgent or "ok") or of_machine.get(state))
