"""A simulated machine's controller, in real time."""

from collections.abc import Iterator
from threading import Event

import numpy as np

from toolwear.plant.sources import SimulatedSettings
from toolwear.simulation.live import LiveMachine
from toolwear.simulation.machine import Activity
from toolwear_services.gateway import clocks
from toolwear_services.gateway.inputs import ControllerReport, Values

_RAPID_MM_MIN = 20_000.0


class SimulatedController:
    def __init__(self, settings: SimulatedSettings) -> None:
        self._machine = LiveMachine(settings)

    def reports(self, stop: Event) -> Iterator[ControllerReport]:
        for report in self.reports_from(clocks.now_s()):
            if stop.wait((report.time_s or 0) - clocks.now_s()):
                return
            yield report

    def reports_from(self, from_s: float) -> Iterator[ControllerReport]:
        """All that it will report, without waiting for any of it."""
        for began_s, activity in self._machine.activities(from_s):
            joined_s = max(from_s - began_s, 0.0)
            replaced = activity.context.tool if activity.replaced and not joined_s else None
            first, *later = _feed_changes(activity, joined_s)
            yield ControllerReport(_state(activity) | first[1], began_s + joined_s, replaced)
            yield from (ControllerReport(values, began_s + offset_s) for offset_s, values in later)


def _state(activity: Activity) -> Values:
    context, conditions = activity.context, activity.context.conditions
    return Values(
        tool=context.tool,
        program=context.program,
        operation=context.operation or None,
        execution=activity.execution,
        part_count=activity.part_count,
        spindle_rpm=conditions.spindle_rpm or 0.0,
        depth_mm=conditions.depth_mm,
        teeth=conditions.teeth,
        diameter_mm=conditions.diameter_mm,
        material=conditions.material,
        coolant=conditions.coolant,
    )


def _feed_changes(activity: Activity, from_s: float) -> Iterator[tuple[float, Values]]:
    """Each change of feed, beginning with the feed at `from_s`. Times are from the start of the activity."""
    if not activity.is_cutting:
        yield from_s, Values(feed_mm_min=0.0, rapid=False)
        return
    operation, path = activity.step.operation, activity.step.toolpath
    offsets_s = np.append(from_s, path.edges_s[:-1][path.edges_s[:-1] > from_s])
    for offset_s, share in zip(offsets_s.tolist(), path.feed_at(offsets_s).tolist(), strict=True):
        feed_mm_min = share * operation.feed_mm_rev * operation.spindle_rpm
        yield offset_s, Values(feed_mm_min=feed_mm_min or _RAPID_MM_MIN, rapid=not share)
