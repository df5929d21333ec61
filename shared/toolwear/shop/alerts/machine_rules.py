"""Sensor faults, and machines that have stopped reporting."""

from collections.abc import Iterator
from datetime import datetime, timedelta
from zoneinfo import ZoneInfo

from toolwear.core.alerts import UNCOUNTED
from toolwear.life.segments import channel_of
from toolwear.plant.alerts import AlertSettings
from toolwear.scheduling.calendar import Calendar
from toolwear.scheduling.workload import RunningClock
from toolwear.shop.alerts.records import AlertEvidence, MachineAlertInputs, ToolAlertInputs, WorkingChannels

_SOURCE_HOLD = timedelta(minutes=5)  # sources reconnect by themselves
_SILENCE_HOLD = timedelta(minutes=2)  # after a restart, the backlog has this long to show that all is well
_LONGEST_PAUSE = timedelta(days=45)


def channel_evidence(tool: ToolAlertInputs, settings: AlertSettings) -> Iterator[AlertEvidence]:
    """A channel that was left out of each of the last segments that should have had it."""
    for channel in {channel for one in tool.recent for channel in one.segment.faults}:
        latest = [
            (one, usable)
            for one in tool.recent
            if (usable := any(channel_of(name) == channel for name in one.segment.values))
            or channel in one.segment.faults
        ][-settings.persist_segments :]
        if len(latest) == settings.persist_segments and not any(usable for _, usable in latest):
            last = latest[-1][0]
            message = (
                f"The channel {channel} is {last.segment.faults[channel]}, so it is left out. "
                "Check its cable and range."
            )
            yield AlertEvidence(
                "sensor_fault",
                tool.machine,
                f"channel {channel}",
                channel,
                message,
                last.time,
                reopens_within=timedelta(days=1),
            )


def working_channels(tool: ToolAlertInputs) -> Iterator[WorkingChannels]:
    for last in tool.recent[-1:]:
        subjects = frozenset(f"channel {channel}" for channel in set(map(channel_of, last.segment.values)))
        yield WorkingChannels(tool.machine, subjects, last.time)


def machine_evidence(
    machine: MachineAlertInputs, calendar: Calendar, zone: ZoneInfo, now: datetime, settings: AlertSettings
) -> Iterator[AlertEvidence]:
    """Only the hours in which the calendar runs the machine count: switching it off at night is no fault."""
    last_event_at, hour = machine.last_event_at, timedelta(hours=1)
    if last_event_at is None:
        return
    unattended = calendar.unattended_periods(machine.name)
    for source, state in machine.sources.items():
        if source == UNCOUNTED:  # the gateway has waited already, and a program shows that the machine runs
            yield AlertEvidence(
                "uncounted", machine.name, "", machine.name, state, last_event_at, reopens_within=hour
            )
        elif state != "ok":
            message = f"{source} is not delivering samples: {state}"
            due = calendar.running(unattended, last_event_at, last_event_at + timedelta(seconds=1))
            hold = _SOURCE_HOLD if due else timedelta.max
            yield AlertEvidence(
                "sensor_fault",
                machine.name,
                f"source {source}",
                source,
                message,
                last_event_at,
                hold=hold,
                reopens_within=hour,
            )
    if now - last_event_at >= timedelta(minutes=settings.silent_min):
        clock = RunningClock(
            calendar.running(unattended, last_event_at, min(now, last_event_at + _LONGEST_PAUSE)),
            last_event_at,
        )
        if clock.total_min >= settings.silent_min and (time := clock.time_at(settings.silent_min)) <= now:
            since = last_event_at.astimezone(zone)
            message = (
                f"No data has arrived from {machine.name} since {since:%a %d %b %H:%M}, "
                "so its tools are not being monitored. Check its gateway and the network."
            )
            yield AlertEvidence(
                "machine_silent",
                machine.name,
                "",
                machine.name,
                message,
                time,
                hold=_SILENCE_HOLD,
                reopens_within=hour,
            )
