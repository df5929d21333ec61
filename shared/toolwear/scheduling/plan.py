"""From the tools' remaining lives to a schedule of least expected cost."""

from collections.abc import Mapping, Sequence
from datetime import UTC, datetime
from functools import cache
from types import MappingProxyType

import numpy as np

from toolwear.life.remaining import RemainingLife, summed_life
from toolwear.plant.calendar import ScheduleSettings, Unattended
from toolwear.plant.file import Plant
from toolwear.scheduling.bookings import Booking, SlotBookings
from toolwear.scheduling.calendar import Calendar, Span
from toolwear.scheduling.explain import Explainer
from toolwear.scheduling.needs import (
    Need,
    SisterGroup,
    cost_per_life,
    groups_of,
    need_of,
    new_life_of,
    remaining_life_of,
    stop_cost_of,
)
from toolwear.scheduling.nights import night_of
from toolwear.scheduling.problem import LATER, Indices, SlotProblem
from toolwear.scheduling.records import Forecast, Job, MachineToPlan, Override, Schedule
from toolwear.scheduling.slots import FORECAST_LIMIT, slots_from
from toolwear.scheduling.solver import solve
from toolwear.scheduling.workload import RunningClock, Workload

# A change moves only to save more than this share of a new tool, plus this share of its own expected cost.
MOVING_COST_LIVES, MOVING_COST_SHARE = 0.05, 0.15
LATER_STOP_SHARE = 0.5  # a change beyond the horizon will need a stop too, and probably share it


def plan(
    plant: Plant,
    machines: Sequence[MachineToPlan],
    now: datetime,
    *,
    stock: Mapping[str, int] = MappingProxyType({}),
    jobs: Sequence[Job] = (),
    overrides: Mapping[str, Override] = MappingProxyType({}),
    previous: Mapping[str, datetime] = MappingProxyType({}),
) -> Schedule:
    """Plans the next change of each tool.

    A tool type that `stock` does not name never runs out. `overrides` and `previous`, each change's start in
    the last schedule, are by tool key.
    """
    now, settings = now.astimezone(UTC), plant.schedule
    calendar = Calendar(plant.calendar, plant.timezone)
    longest_min = max((tool.change_min for machine in machines for tool in machine.tools), default=0)
    slots, next_chance = slots_from(calendar, settings, now, settings.stop_min + longest_min)
    edges = [*(edge for slot in slots for edge in (slot.start, slot.end)), next_chance]

    @cache
    def hours(periods: tuple[Unattended, ...]) -> tuple[RunningClock, list[Span]]:
        running = calendar.running(periods, now, now + FORECAST_LIMIT)
        return RunningClock(running, now), calendar.unattended(periods, now, now + FORECAST_LIMIT)

    queues: dict[str, list[Job]] = {}
    for job in jobs:
        queues.setdefault(job.machine.casefold(), []).append(job)
    workloads, groups, unattended, run_min = {}, {}, {}, {}
    for machine in machines:
        clock, spans = hours(calendar.unattended_periods(machine.name))
        workloads[machine.name] = Workload(machine, clock, queues.get(machine.name.casefold(), ()))
        groups[machine.name] = groups_of(machine, workloads[machine.name])
        unattended[machine.name] = [span for span in spans if span.start < next_chance]
        run_min[machine.name] = clock.run_min(edges)
    every_group = [group for on_machine in groups.values() for group in on_machine]

    slot_bookings = SlotBookings(calendar, slots, now, settings, stock)
    slot_bookings.allow_for_work_begun(machines, previous)
    bookings = {booking.tool.key: booking for booking in slot_bookings.book_all(every_group, overrides)}
    needs = []
    for group in every_group:
        if free := [i for i, tool in enumerate(group.members) if tool.key not in bookings]:
            free.sort(key=lambda i: _is_dismissed(overrides.get(group.members[i].key)))
            free = free[:1] + [i for i in free[1:] if group.members[i].key not in overrides]
            needs.append(
                need_of(group, free, _group_life(group, bookings), run_min[group.machine.name], settings)
            )
    chosen = _choose(needs, slot_bookings, settings, overrides, previous)

    explainer = Explainer(plant, now, slot_bookings, overrides, unattended)
    changes = explainer.changes(list(bookings.values()), needs, chosen)
    feasible = {change.tool: change for change in changes if _will_happen(bookings.get(change.tool))}
    nights = {
        machine.name: night_of(machine, groups[machine.name], unattended[machine.name][0], slots, feasible)
        for machine in machines
        if unattended[machine.name] and machine.tools
    }
    forecasts = {tool.key: Forecast() for machine in machines for tool in machine.tools}
    for group in every_group:
        for tool, life in zip(group.members, group.lives, strict=True):
            own = life if tool is group.members[0] else RemainingLife(remaining_life_of(tool))
            forecasts[tool.key] = group.workload.forecast(group.shares, own, life)
    unmet = [
        *explainer.unmet_bookings(list(bookings.values())),
        *explainer.unmet_needs(needs, chosen),
        *explainer.unmet_nights(nights.values()),
        *explainer.unknowns(machines, workloads, jobs),
    ]
    stops = len({(change.machine, change.start) for change in changes})
    cost = sum(change.expected_cost for change in changes) + stops * stop_cost_of(settings)
    return Schedule(now, tuple(changes), tuple(unmet), forecasts, tuple(nights.values()), cost)


def _is_dismissed(override: Override | None) -> bool:
    return override is not None and override.action == "dismiss"


def _will_happen(booking: Booking | None) -> bool:
    return booking is None or (booking.in_stock and booking.has_technician)


def _group_life(group: SisterGroup, bookings: Mapping[str, Booking]) -> RemainingLife:
    """The group's life, counting the new tools that are about to replace its worn ones."""
    renewed = [
        new_life_of(tool)
        for tool in group.members
        if tool.condition != "usable" and bookings[tool.key].in_stock and not bookings[tool.key].override
    ]
    return summed_life([group.lives[-1].quantiles_min, *renewed]) if renewed else group.lives[-1]


def _choose(
    needs: Sequence[Need],
    slot_bookings: SlotBookings,
    settings: ScheduleSettings,
    overrides: Mapping[str, Override],
    previous: Mapping[str, datetime],
) -> Indices:
    if not needs or not slot_bookings.slots:
        return np.full(len(needs), LATER)
    machines = {name: row for row, name in enumerate(dict.fromkeys(n.group.machine.name for n in needs))}
    types = {name: row for row, name in enumerate(slot_bookings.stock)}
    cost = np.array([need.cost for need in needs])
    later_cost = np.array([need.later_cost for need in needs]) + LATER_STOP_SHARE * stop_cost_of(settings)
    before, slot_count = np.full(len(needs), LATER), len(slot_bookings.slots)
    for row, need in enumerate(needs):
        tool = need.tools[0]
        override = overrides.get(tool.key)
        cost[row, : slot_count if _is_dismissed(override) else slot_bookings.first_allowed(override)] = np.inf
        if tool.key in previous and (slot := slot_bookings.slot_from(previous[tool.key])) < slot_count:
            before[row] = slot
            cost[row, slot] *= 1 - MOVING_COST_SHARE
            cost[row, slot] -= MOVING_COST_LIVES * cost_per_life(tool, settings)
            later_cost[row] *= 1 + MOVING_COST_SHARE
    new_stop = np.ones((len(machines), slot_count))
    for machine, slot in slot_bookings.stops:
        if machine in machines:
            new_stop[machines[machine], slot] = 0
    problem = SlotProblem(
        cost=cost,
        later_cost=later_cost,
        work_min=np.array([np.cumsum([t.change_min for t in n.tools])[n.changed - 1] for n in needs], float),
        tools_taken=np.array([need.changed for need in needs], float),
        machine=np.array([machines[need.group.machine.name] for need in needs]),
        tool_type=np.array([types.get(need.tools[0].tool_type, len(types)) for need in needs]),
        stop_cost=new_stop * stop_cost_of(settings),
        stop_min=new_stop * settings.stop_min,
        capacity_min=slot_bookings.free_min,
        stock=np.maximum([*slot_bookings.stock.values(), np.inf], 0),
    )
    return solve(problem, before)
