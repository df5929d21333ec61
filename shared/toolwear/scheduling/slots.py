"""The periods in which tools can be changed."""

from dataclasses import replace
from datetime import datetime, timedelta

from toolwear.plant.calendar import ScheduleSettings
from toolwear.scheduling.calendar import Calendar, Span

FORECAST_LIMIT = timedelta(days=90)  # nothing is forecast or planned beyond this


def slots_from(
    calendar: Calendar, settings: ScheduleSettings, now: datetime, shortest_min: float
) -> tuple[list[Span], datetime]:
    """The horizon's slots, and the first chance after them.

    Slots are counted back from the end of each staffed span, so they stay put as time passes and the last
    one before a night is whole. The first may have begun already.
    """
    length = timedelta(minutes=settings.slot_min * max(1, -(-shortest_min // settings.slot_min)))
    slots: list[Span] = []
    horizon = timedelta(hours=settings.horizon_h)
    for staffed in calendar.staffed(now, now + FORECAST_LIMIT, settings.technicians):
        for slot in _split(staffed, length, now):
            if slots and slot.start >= max(now, slots[0].start) + horizon:
                return slots, slot.start
            slots.append(slot)
    return slots, now + FORECAST_LIMIT


def _split(staffed: Span, length: timedelta, now: datetime) -> list[Span]:
    count = max(1, round((staffed.end - staffed.start) / length))
    ends = [staffed.end - length * back for back in reversed(range(count))]
    starts = [staffed.start, *ends[:-1]]
    return [replace(staffed, start=s, end=e) for s, e in zip(starts, ends, strict=True) if e > now]
