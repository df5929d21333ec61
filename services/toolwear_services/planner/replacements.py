"""Entering each replacement once, however many gateways report it."""

from collections.abc import Sequence
from datetime import UTC, datetime, timedelta

from toolwear.core.register import CONTROLLER, PLANNER, SPINDLE
from toolwear.messages.records import MachineEvent
from toolwear.shop.register import log
from toolwear.store import register
from toolwear.store.database import Connection
from toolwear.store.stream import replacements_since
from toolwear.store.watches import Watch

_SAME_REPORT = timedelta(minutes=2)  # a gateway reads the life counters at least once a minute
_HANDOVER = timedelta(seconds=10)  # a capture begins a little in the past


def enter_replacements(
    connection: Connection, machine: str, events: Sequence[MachineEvent], watches: Sequence[Watch]
) -> None:
    """Also withdraws a report that turns out to repeat an earlier one, which arrived later."""
    reports = [event for event in events if event.kind == "replacement"]
    if len({watch.capture_id for watch in watches}) > 1:
        since = min([*(watch.since for watch in watches), *(report.time for report in reports)])
        stored = replacements_since(connection, machine, since)
        earliest = min((_place(one)[0] for one in stored), default=since)
        entries = [
            entry
            for entry in register.entries_since(connection, [machine], earliest)
            if entry.author == CONTROLLER and entry.kind == "replace" and entry.undone_at is None
        ]
        times = {entry.time for entry in entries} | {_place(report)[0] for report in reports}
        known = [one for one in stored if _place(one)[0] in times]
        repeats = [report for report in known if any(_repeats(report, other, watches) for other in known)]
        reports = [report for report in reports if report not in repeats]
        repeated = {_place(one) for one in repeats} - {_place(one) for one in known if one not in repeats}
        withdrawn = [entry for entry in entries if (entry.time, entry.pocket) in repeated]
        for entry in withdrawn:
            register.mark_undone(connection, entry, PLANNER, datetime.now(UTC))
        log.take_effect(connection, withdrawn)
    log.record_replacements(connection, machine, [_place(report) for report in reports])


def _place(report: MachineEvent) -> tuple[datetime, str]:
    return report.stretch_time or report.time, report.context.tool or SPINDLE


def _repeats(report: MachineEvent, first: MachineEvent, watches: Sequence[Watch]) -> bool:
    """A gateway that has been away reports what it missed as soon as it is back."""
    if report.capture_id == first.capture_id or report.context.tool != first.context.tool:
        return False
    if (first.time, first.capture_id) > (report.time, report.capture_id):
        return False
    # The time in which the first gateway would have reported another replacement too.
    watched_until = max(
        (
            watch.until
            for watch in watches
            if watch.capture_id == first.capture_id and watch.since <= first.time <= watch.until
        ),
        default=first.time,
    )
    starts = [watch.since for watch in watches if watch.capture_id == report.capture_id]
    back_at = max((time for time in starts if time <= report.time), default=report.time)
    missed = report.time - back_at <= _SAME_REPORT and watched_until > back_at + _HANDOVER
    return missed or (report.time - first.time <= _SAME_REPORT and back_at <= first.time)
