"""Changes that are placed before the solver runs: those of broken, worn and pinned tools."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import datetime, timedelta

import numpy as np

from toolwear.plant.calendar import ScheduleSettings
from toolwear.scheduling.calendar import Calendar, Span
from toolwear.scheduling.needs import SisterGroup
from toolwear.scheduling.records import MachineToPlan, Override, ToolToPlan


@dataclass(frozen=True, eq=False)
class Booking:
    group: SisterGroup
    tool: ToolToPlan
    span: Span
    override: Override | None
    has_technician: bool


class SlotBookings:
    """The technicians' minutes and the stops, as changes take them."""

    def __init__(
        self,
        calendar: Calendar,
        slots: Sequence[Span],
        now: datetime,
        settings: ScheduleSettings,
    ) -> None:
        self.slots = slots
        self.free_min = np.array([Span(max(s.start, now), s.end).length_min * s.technicians for s in slots])
        self.stops: dict[tuple[str, int], Span] = {}  # by machine and slot
        self._calendar, self._now, self._settings = calendar, now, settings

    def allow_for_work_begun(
        self, machines: Sequence[MachineToPlan], previous: Mapping[str, datetime], checked: Collection[str]
    ) -> None:
        """Changes whose time has come may be under way, so they keep their room until their slot ends."""
        begun = [
            [
                tool.change_min + self._settings.check_min * (tool.key in checked)
                for tool in machine.tools
                if previous.get(tool.key, self._now) < self._now
            ]
            for machine in machines
        ]
        work_min = sum(sum(changes) + self._settings.stop_min for changes in begun if changes)
        for slot in self.slots[:1]:
            self.free_min[0] = max(self.free_min[0], min(work_min, slot.length_min * slot.technicians))

    def slot_from(self, time: datetime) -> int:
        """The slot that holds `time`, else the next; past the last one beyond the horizon."""
        return next((index for index, slot in enumerate(self.slots) if slot.end > time), len(self.slots))

    def span_of(self, machine: str, index: int) -> Span:
        """A machine's stop begins with its slot, unless it is there for a pin."""
        return self.stops.get((machine, index), self.slots[index])

    def take(self, machine: str, tool: ToolToPlan, index: int, span: Span) -> Span:
        self.free_min[index] = max(0, self.free_min[index] - self._work_min(machine, tool, index))
        self.stops[machine, index] = min(span, self.stops.get((machine, index), span))
        return span

    def take_for_check(self, index: int) -> bool:
        """A look needs no stop. It takes its minutes in the change's slot, or in the one just before.

        In a slot that has begun, the work may run over into the next.
        """
        pair = (index, index + 1) if self.slots[index].start < self._now else (index - 1, index)
        adjoin = (
            pair[0] >= 0
            and pair[1] < len(self.slots)
            and self.slots[pair[0]].end == self.slots[pair[1]].start
        )
        for place in (index, *pair) if adjoin else (index,):
            if self.free_min[place] >= self._settings.check_min:
                self.free_min[place] -= self._settings.check_min
                return True
        return False

    def first_allowed(self, override: Override | None) -> int:
        """A slot that has begun by the time of a postponement is too early, until that time has come."""
        if (
            override is None
            or override.action != "postpone"
            or not override.time
            or override.time <= self._now
        ):
            return 0
        return sum(slot.start < override.time for slot in self.slots)

    def book_all(self, groups: Sequence[SisterGroup], overrides: Mapping[str, Override]) -> list[Booking]:
        """Broken tools first, then pins, then worn tools: those with no sister and in heavy use first."""
        waiting = []
        for group in groups:
            has_sister = any(tool.condition == "usable" for tool in group.members)
            for tool in group.members:
                override = overrides.get(tool.key)
                pinned = override is not None and override.action == "pin"
                if pinned or tool.condition != "usable":
                    share = group.shares.get(group.machine.program, 0.0)
                    waiting.append(
                        ((tool.condition != "broken", not pinned, has_sister, -share), group, tool)
                    )
        waiting.sort(key=lambda item: item[0])
        # Whoever is at a machine changes all its worn tools in that stop.
        first_place: dict[tuple[object, str], int] = {}
        for place, (rank, group, _) in enumerate(waiting):
            first_place.setdefault((rank[:2], group.machine.name), place)
        waiting.sort(key=lambda item: first_place[item[0][:2], item[1].machine.name])
        return [self._book(group, tool, overrides.get(tool.key)) for _, group, tool in waiting]

    def _book(self, group: SisterGroup, tool: ToolToPlan, override: Override | None) -> Booking:
        machine = group.machine.name
        wanted = max(self._now, override.time) if override and override.time else self._now
        pinned_to = override.time if override and override.action == "pin" else None
        if pinned_to:
            index = self.slot_from(wanted)
            outside = wanted > self._now and (index == len(self.slots) or self.slots[index].start > wanted)
            choices = range(0) if outside else range(index, len(self.slots))[:1]
        else:
            choices = range(self.first_allowed(override), len(self.slots))
        if not choices:
            span = self._outside_slots(wanted)
            return Booking(group, tool, span, override, span.technicians > 0)
        with_room = (
            index
            for index in choices
            # The first change is made at once, even if it runs a little over the slot's end.
            if (index == 0 and not self.stops) or self.free_min[index] >= self._work_min(machine, tool, index)
        )
        free = next(with_room, None)
        index = choices[-1] if free is None else free
        slot = self.slots[index]
        span = replace(slot, start=max(slot.start, pinned_to)) if pinned_to else slot
        return Booking(group, tool, self.take(machine, tool, index, span), override, free is not None)

    def _work_min(self, machine: str, tool: ToolToPlan, index: int) -> float:
        return tool.change_min + (0 if (machine, index) in self.stops else self._settings.stop_min)

    def _outside_slots(self, time: datetime) -> Span:
        end = time + timedelta(minutes=self._settings.slot_min)
        crews = self._calendar.staffed(time, end, self._settings.technicians)
        if crews and crews[0].start <= time:
            return Span(time, end, crews[0].name, crews[0].technicians)
        return Span(time, end)
