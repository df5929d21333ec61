"""Will a machine's tools last its unattended run? Tools are taken to wear independently."""

import math
from collections.abc import Mapping, Sequence

from toolwear.life.remaining import summed_life
from toolwear.scheduling.calendar import Span
from toolwear.scheduling.needs import SisterGroup, new_life_of, remaining_life_of
from toolwear.scheduling.records import MachineToPlan, Night, ScheduledChange

# Below this chance the schedule, the console and Grafana's view dashboards.nights call a night at risk.
SAFE_NIGHT = 0.9


def night_of(
    machine: MachineToPlan,
    groups: Sequence[SisterGroup],
    night: Span,
    slots: Sequence[Span],
    changes: Mapping[str, ScheduledChange],
) -> Night:
    groups = [group for group in groups if group.workload.knows_use(group.shares)]
    known = {tool.key for group in groups for tool in group.members}
    unknown = tuple(tool.label for tool in machine.tools if tool.key not in known)
    if not groups:
        return Night(machine.name, night.start, night.end, None, None, "", unknown)
    last_slot = max((slot for slot in slots if slot.end <= night.start), default=None)
    planned = [_lasts(group, night, last_slot, changes) for group in groups]
    unchanged = [_lasts(group, night, last_slot, {}) for group in groups]
    weakest = groups[planned.index(min(planned))].members[0].label if min(planned) < 1 else ""
    return Night(
        machine.name, night.start, night.end, math.prod(planned), math.prod(unchanged), weakest, unknown
    )


def _lasts(
    group: SisterGroup, night: Span, last_slot: Span | None, changes: Mapping[str, ScheduledChange]
) -> float:
    clock = group.workload.clock
    by_start_min, by_end_min = group.cutting_min(clock.run_min([night.start, night.end]))
    if by_end_min <= by_start_min:
        return 1.0
    changed = [t for t in group.members if t.key in changes and changes[t.key].end <= night.start]
    if not changed or last_slot is None:
        return float(1 - group.lives[-1].late_probability(by_end_min))
    kept = [tool for tool in group.members if tool not in changed]
    times = [max(changes[tool.key].start for tool in changed), last_slot.start]
    by_change_min, by_last_slot_min = group.cutting_min(clock.run_min(times))
    # Cutting beyond the changed tools' lives has been done by their sisters.
    drawn_min = by_change_min - summed_life([remaining_life_of(tool) for tool in changed]).median_min
    drawn_min = min(max(drawn_min, 0), sum(float(remaining_life_of(tool).mean()) for tool in kept))
    life = summed_life([*map(new_life_of, changed), *map(remaining_life_of, kept)])
    risk = life.late_probability(drawn_min + by_end_min - by_change_min)
    if by_last_slot_min > by_change_min:
        # The new tool gets a change of its own once it is mounted, at the latest for the last slot.
        risk = min(risk, life.late_probability(drawn_min + by_end_min - by_last_slot_min))
    return float(1 - risk)
