"""Noticing that programs run while no cutting is counted, whatever the cause and the controller."""

from collections.abc import Mapping
from pathlib import Path
from typing import Literal, cast

import msgspec

from toolwear.plant.machines import CuttingSettings
from toolwear_services.gateway.cutting import Objection, objection
from toolwear_services.gateway.inputs import Values
from toolwear_services.gateway.state import load_state, save_state
from toolwear_services.gateway.timeline import tool_identifier

Cause = Objection | Literal["signals"]

CAUSES: Mapping[Cause, str] = {
    "stopped": "The spindle turns, but the controller says that no program runs. "
    "Check its execution item and controller.active.",
    "spindle_off": "The controller says that the spindle stands still. Check its spindle_rpm item.",
    "rapid": "Its moves are taken for rapids. "
    "Check controller.feed_unit, cutting.rapid_mm_min and the controller's rapid item.",
    "no_feed": "The controller says that the feed is zero. Check its feed item.",
    "no_load": "The spindle's load stays low. Check cutting.load_above_percent.",
    "signals": "The sensors show no cutting. Check them, and cutting.channel and cutting.above.",
}
_LONGEST_S = 45 * 60.0  # a warm-up and a probing program together take less
_CUTTING_WEIGHT = 50.0  # the odd moment that counts, as when an axis slows down, must not hide the fault
_REST_S = 6 * 3600.0
_MOST_IDLE_TOOLS = 2  # a warm-up's and the probe
_LONGEST_STEP_S = 5.0
_SAVE_EVERY_S = 60.0


class _SavedRunning(msgspec.Struct):
    version: int = 1
    uncounted_s: float = 0.0
    is_reported: bool = False
    ran_s: float = 0.0  # when a program last ran
    tools: list[str] = []
    causes: dict[Cause, float] = {}  # for how many seconds each held


def cause_while_running(values: Values, settings: CuttingSettings) -> Cause | None:
    """What would keep cutting from being counted. None while no program runs.

    The execution item may itself be the fault, so a spindle that turns while axes may move is running too.
    """
    sizes = cast(
        Values, {key: abs(each) if isinstance(each, float) else each for key, each in values.items()}
    )
    moves = sizes.get("spindle_rpm") and sizes.get("feed_mm_min") != 0
    return (objection(sizes, settings) or "signals") if sizes.get("execution") == "active" or moves else None


class UncountedRunning:
    """It is kept in the machine's folder, so that no restart hides it and the doctor can read it."""

    def __init__(self, settings: CuttingSettings, folder: Path) -> None:
        self._settings, self._file = settings, folder / "uncounted.json"
        self._state = load_state(self._file, _SavedRunning)
        self._time_s = self._clock_s = self._saved_s = self._saved_uncounted_s = 0.0

    @property
    def problem(self) -> str | None:
        if not self._state.is_reported:
            return None
        causes = self._state.causes
        cause: Cause = max(causes, key=causes.__getitem__, default="signals")
        return (
            f"Programs have run for {_LONGEST_S / 60:.0f} minutes or more while no cutting was counted, "
            f"so tools may be older than they are shown. {CAUSES[cause]}"
        )

    def follow(self, time_s: float, values: Values, clock_s: float) -> None:
        """Call it every few seconds at least, with the controller's values and the cutting clock."""
        step_s, cut_s = min(max(time_s - self._time_s, 0), _LONGEST_STEP_S), max(clock_s - self._clock_s, 0)
        self._time_s, self._clock_s = time_s, clock_s
        was_reported = self._state.is_reported
        if cause := cause_while_running(values, self._settings):
            self._add_running(step_s, cause, tool_identifier(values.get("tool")))
        state = self._state
        state.uncounted_s -= _CUTTING_WEIGHT * cut_s
        if state.uncounted_s <= 0:
            state = self._state = _SavedRunning()
        is_due = abs(time_s - self._saved_s) >= _SAVE_EVERY_S and state.uncounted_s != self._saved_uncounted_s
        if is_due or state.is_reported != was_reported:
            save_state(self._file, state)
            self._saved_s, self._saved_uncounted_s = time_s, state.uncounted_s

    def _add_running(self, duration_s: float, cause: Cause, tool: str) -> None:
        state = self._state
        has_rested = self._time_s - state.ran_s > _REST_S
        if has_rested and not state.is_reported and len(state.tools) <= _MOST_IDLE_TOOLS:
            state = self._state = _SavedRunning()  # the daily warm-ups of an idle machine do not add up
        if tool and tool not in state.tools and len(state.tools) <= _MOST_IDLE_TOOLS:
            state.tools.append(tool)
        state.causes[cause] = state.causes.get(cause, 0.0) + duration_s
        state.ran_s, state.uncounted_s = self._time_s, min(state.uncounted_s + duration_s, _LONGEST_S)
        state.is_reported |= state.uncounted_s >= _LONGEST_S
