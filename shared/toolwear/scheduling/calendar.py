"""The plant's calendar as spans of real time. All arithmetic is in UTC, so clock changes count."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from datetime import UTC, date, datetime, timedelta
from itertools import pairwise
from zoneinfo import ZoneInfo

from toolwear.plant.calendar import DAYS, CalendarSettings, Shift, Unattended


@dataclass(frozen=True, order=True)
class Span:
    start: datetime
    end: datetime
    name: str = ""
    technicians: int = 0

    @property
    def length_min(self) -> float:
        return (self.end - self.start) / timedelta(minutes=1)


class Calendar:
    """Each method gives, in order, the whole spans that overlap `start` to `end`."""

    def __init__(self, settings: CalendarSettings, zone: ZoneInfo) -> None:
        self._settings = settings
        self._zone = zone

    def shifts(self, start: datetime, end: datetime) -> list[Span]:
        return sorted(
            Span(span.start, span.end, shift.name)
            for shift in self._settings.shifts
            for _, span in self._occurrences(shift, start, end)
        )

    def staffed(self, start: datetime, end: datetime, technicians: int) -> list[Span]:
        """The times between breaks, split wherever the crew changes. Overlapping shifts add their crews."""
        crews = []
        for shift in self._settings.shifts:
            # A day earlier too: a shift that has ended may have split the span that holds `start`.
            for day, span in self._occurrences(shift, start - timedelta(days=1), end):
                breaks = [
                    self._span(day, shift, shift.minutes_until(pause.start), pause.length_min)
                    for pause in shift.breaks
                ]
                crew = shift.technicians or technicians
                crews += [Span(s.start, s.end, shift.name, crew) for s in _without([span], breaks)]
        spans = []
        for begin, finish in pairwise(sorted({edge for crew in crews for edge in (crew.start, crew.end)})):
            present = [crew for crew in crews if crew.start <= begin < crew.end]
            if present and finish > start:
                spans.append(Span(begin, finish, max(present).name, sum(c.technicians for c in present)))
        return spans

    def unattended_periods(self, machine: str) -> tuple[Unattended, ...]:
        return tuple(p for p in self._settings.unattended if not p.machines or machine in p.machines)

    def unattended(self, periods: Iterable[Unattended], start: datetime, end: datetime) -> list[Span]:
        spans = _joined(span for period in periods for _, span in self._occurrences(period, start, end))
        return [span for span in _without(spans, self.shifts(start, end)) if span.end > start]

    def running(self, periods: Iterable[Unattended], start: datetime, end: datetime) -> list[Span]:
        every: list[Shift | Unattended] = [*self._settings.shifts, *periods]
        return _joined(span for period in every for _, span in self._occurrences(period, start, end))

    def _occurrences(
        self, period: Shift | Unattended, start: datetime, end: datetime
    ) -> Iterator[tuple[date, Span]]:
        first = start.astimezone(self._zone).date() - timedelta(days=1)
        for offset in range((end.astimezone(self._zone).date() - first).days + 1):
            day = first + timedelta(days=offset)
            if DAYS[day.weekday()] in period.days and day not in self._settings.holidays:
                span = self._span(day, period, 0, period.length_min)
                if max(start, span.start) < min(end, span.end):
                    yield day, span

    def _span(self, day: date, period: Shift | Unattended, after_min: int, length_min: int) -> Span:
        begin = datetime.combine(day, period.start, self._zone) + timedelta(minutes=after_min)
        return Span(begin.astimezone(UTC), (begin + timedelta(minutes=length_min)).astimezone(UTC))


def _joined(spans: Iterable[Span]) -> list[Span]:
    joined: list[Span] = []
    for span in sorted(spans):
        if joined and span.start <= joined[-1].end:
            joined[-1] = Span(joined[-1].start, max(joined[-1].end, span.end))
        else:
            joined.append(span)
    return joined


def _without(spans: Iterable[Span], holes: Iterable[Span]) -> list[Span]:
    left = []
    ordered = sorted(holes)
    for span in spans:
        begin = span.start
        for hole in ordered:
            if hole.end > begin and hole.start < span.end:
                left.append(Span(begin, hole.start))
                begin = hole.end
        left.append(Span(begin, span.end))
    return [span for span in left if span.start < span.end]
