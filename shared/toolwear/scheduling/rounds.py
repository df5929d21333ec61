"""Placing every change within the horizon: each sister group's next, then the one after it, and so on."""

from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from datetime import datetime
from typing import NamedTuple

import numpy as np

from toolwear.life.remaining import Minutes, RemainingLife, summed_life
from toolwear.plant.calendar import ScheduleSettings
from toolwear.scheduling.bookings import Booking, SlotBookings
from toolwear.scheduling.calendar import Span
from toolwear.scheduling.needs import Need, SisterGroup, cost_per_life, need_of, new_life_of, stop_cost_of
from toolwear.scheduling.problem import LATER, Indices, SlotProblem
from toolwear.scheduling.records import Override, ToolToPlan
from toolwear.scheduling.solver import solve

# A change moves only to save more than this share of a new tool, plus this share of its own expected cost.
MOVING_COST_LIVES, MOVING_COST_SHARE = 0.05, 0.15
LATER_STOP_SHARE = 0.5  # a change beyond the horizon will need a stop too, and probably share it


class Choice(NamedTuple):
    need: Need
    slot: int
    span: Span | None  # None where it is left for later


def changes_in_stops(bookings: Sequence[Booking], choices: Sequence[Choice]) -> Counter[tuple[str, datetime]]:
    """By machine and start. Sisters that are changed together count once."""
    booked = [(booking.group.machine.name, booking.span.start) for booking in bookings]
    return Counter([*booked, *((need.group.machine.name, span.start) for need, _, span in choices if span)])


class Rounds:
    """A round has the technicians' time that earlier ones have left, and joins their stops for nothing."""

    def __init__(
        self,
        slot_bookings: SlotBookings,
        run_min: Mapping[str, Minutes],
        settings: ScheduleSettings,
        overrides: Mapping[str, Override],
        previous: Mapping[str, datetime],
    ) -> None:
        """`run_min` is by machine, as `need_of` takes it."""
        self._slot_bookings, self._run_min, self._settings = slot_bookings, run_min, settings
        self._overrides, self._previous = overrides, previous

    def choose_all(self, groups: Sequence[SisterGroup], bookings: Sequence[Booking]) -> list[Choice]:
        choices: list[Choice] = []
        first_slots, slot_bookings = dict.fromkeys(groups, 0), self._slot_bookings
        while first_slots:
            booked = {booking.tool.key: booking for booking in bookings}
            needs = [need for one in first_slots.items() if (need := self._need(*one, booked))]
            changes: defaultdict[SisterGroup, list[tuple[Span, ToolToPlan]]] = defaultdict(list)
            for booking in bookings:
                changes[booking.group].append((booking.span, booking.tool))
            for need, slot in zip(needs, self._choose(needs).tolist(), strict=True):
                machine, span = need.group.machine.name, None
                if slot != LATER:
                    span = slot_bookings.span_of(machine, slot)
                    for tool in need.tools[: need.changed[slot]]:
                        changes[need.group].append((slot_bookings.take(machine, tool, slot, span), tool))
                choices.append(Choice(need, slot, span))
            first_slots = dict(
                self._after(group, changes[group]) for group in first_slots if _renews(changes[group])
            )
            bookings = ()
        return choices

    def _after(self, group: SisterGroup, changes: list[tuple[Span, ToolToPlan]]) -> tuple[SisterGroup, int]:
        """The group with its new tools, and the first slot for its next change."""
        changes.sort(key=lambda change: change[0].start)
        for span, tool in changes:
            group = group.after_change(tool.mounted_key, span.start)
        last = changes[-1][0]
        return group, sum(slot.start <= last.start for slot in self._slot_bookings.slots)

    def _need(self, group: SisterGroup, first_slot: int, booked: Mapping[str, Booking]) -> Need | None:
        free = [i for i, tool in enumerate(group.members) if tool.key not in booked]
        if not free or (first_slot and first_slot >= len(self._slot_bookings.slots)):
            return None
        free.sort(key=lambda i: _is_dismissed(self._overrides.get(group.members[i].key)))
        free = free[:1] + [i for i in free[1:] if group.members[i].key not in self._overrides]
        run_min = self._run_min[group.machine.name]
        return need_of(group, free, _group_life(group, booked), run_min, first_slot, self._settings)

    def _choose(self, needs: Sequence[Need]) -> Indices:
        slot_bookings, settings = self._slot_bookings, self._settings
        if not needs or not slot_bookings.slots:
            return np.full(len(needs), LATER)
        machines = {name: row for row, name in enumerate(dict.fromkeys(n.group.machine.name for n in needs))}
        cost = np.array([need.cost for need in needs])
        later_cost = np.array([need.later_cost for need in needs]) + LATER_STOP_SHARE * stop_cost_of(settings)
        before, slot_count = np.full(len(needs), LATER), len(slot_bookings.slots)
        for row, need in enumerate(needs):
            tool = need.tools[0]
            override, planned = self._overrides.get(tool.key), self._previous.get(tool.key)
            cost[row, : slot_count if _is_dismissed(override) else slot_bookings.first_allowed(override)] = (
                np.inf
            )
            if planned and (slot := slot_bookings.slot_from(planned)) < slot_count:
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
            work_min=np.array(
                [np.cumsum([t.change_min for t in n.tools])[n.changed - 1] for n in needs], float
            ),
            machine=np.array([machines[need.group.machine.name] for need in needs]),
            stop_cost=new_stop * stop_cost_of(settings),
            stop_min=new_stop * settings.stop_min,
            capacity_min=slot_bookings.free_min,
        )
        return solve(problem, before)


def _is_dismissed(override: Override | None) -> bool:
    return override is not None and override.action == "dismiss"


def _renews(changes: Sequence[tuple[Span, ToolToPlan]]) -> bool:
    """Nothing can be planned for a new tool whose life is not known."""
    return bool(changes) and all(t.new_life_min is not None and t.new_life_min.any() for _, t in changes)


def _group_life(group: SisterGroup, booked: Mapping[str, Booking]) -> RemainingLife:
    """The group's life, counting the new tools that are about to replace its worn ones."""
    renewed = [
        new_life_of(t) for t in group.members if t.condition != "usable" and not booked[t.key].override
    ]
    return summed_life([group.lives[-1].quantiles_min, *renewed]) if renewed else group.lives[-1]
