"""Which planned changes are better begun with a check.

A check never takes its change off the list. The slot, the stop and the new tool stay reserved until somebody
has answered, so a tool that nobody looks at is changed as it would have been.
"""

from collections.abc import Collection, Sequence

from toolwear.plant.calendar import ScheduleSettings
from toolwear.scheduling.advice import Check, check_saving
from toolwear.scheduling.bookings import Booking, SlotBookings
from toolwear.scheduling.needs import change_costs_of, cost_per_life, gets_checks, stop_cost_of
from toolwear.scheduling.rounds import LATER_STOP_SHARE, Choice, changes_in_stops

_KEEPING_SHARE = 0.5  # a listed check stays while it is worth this share of its cost


def book_checks(
    bookings: Sequence[Booking],
    choices: Sequence[Choice],
    slot_bookings: SlotBookings,
    settings: ScheduleSettings,
    listed: Collection[str],
) -> set[str]:
    """The keys of the tools to check. They get the time that the changes leave, those `listed` first."""
    stops = changes_in_stops(bookings, choices)
    wanted = []
    for need, slot, span in choices:
        tool = need.tools[0]
        if span is None or tool.replaces or not gets_checks(tool, need.group, settings):
            continue
        life_cost, is_listed = cost_per_life(tool, settings), tool.key in listed
        cost = settings.check_min * settings.machine_cost_per_h / 60 * (_KEEPING_SHARE if is_listed else 1)
        shares_stop = stops[need.group.machine.name, span.start] > 1
        saving = life_cost * check_saving(
            need.group_life,
            change_costs_of(tool, need.group, settings),
            need.chances_min[slot:],
            Check(cost / life_cost, since_look_min=tool.since_look_min),
            shares_stop * LATER_STOP_SHARE * stop_cost_of(settings) / life_cost,
            need.group.allowance,
        )
        if saving > 0:
            wanted.append((is_listed, saving, tool.key, slot))
    return {key for _, _, key, slot in sorted(wanted, reverse=True) if slot_bookings.take_for_check(slot)}
