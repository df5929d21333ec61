"""Sensor faults and silent machines."""

from collections.abc import Iterator
from datetime import datetime, timedelta
from zoneinfo import ZoneInfo

from toolwear.life.segments import channel_of
from toolwear.plant.alerts import AlertSettings
from toolwear.scheduling.calendar import Calendar
from toolwear.scheduling.workload import RunningClock
from toolwear.shop.alerts.records import AlertEvidence, MachineAlertInputs, ToolAlertInputs

_SOURCE_HOLD = timedelta(minutes=5)  # sources reconnect by themselves
_SILENCE_HOLD = timedelta(minutes=2)  # after a restart, the backlog has this long to show that all is well
_LONGEST_PAUSE = timedelta(days=45)


def channel_evidence(tool: ToolAlertInputs, settings: AlertSettings) -> Iterator[AlertEvidence]:
    """A channel that was left out of each of the last segments that should have had it."""
    for channel in {channel for cutting in tool.recent for channel in cutting.segment.faults}:
        verdicts = [
            (cutting, usable)
            for cutting in tool.recent
            if (usable := any(channel_of(name) == channel for name in cutting.segment.values))
            or channel in cutting.segment.faults
        ][-settings.persist_segments :]
        if len(verdicts) == settings.persist_segments and not any(usable for _, usable in verdicts):
            last = verdicts[-1][0]
            message = (
                f"{channel} is {last.segment.faults[channel]}, and is left out. Check its cable and range."
            )
            yield AlertEvidence(
                "sensor_fault",
                tool.machine,
                f"channel {channel}",
                channel,
                message,
                last.time,
                same_trouble_within=timedelta(days=1),
            )


def working_channels(tool: ToolAlertInputs) -> Iterator[tuple[str, datetime]]:
    """The subject of each channel that the tool's last segment used, and when."""
    for last in tool.recent[-1:]:
        for channel in {channel_of(name) for name in last.segment.values}:
            yield f"channel {channel}", last.time


def machine_evidence(
    machine: MachineAlertInputs, calendar: Calendar, zone: ZoneInfo, now: datetime, settings: AlertSettings
) -> Iterator[AlertEvidence]:
    """Only the hours in which the calendar runs the machine count: switching it off at night is no fault."""
    heard, hour = machine.heard_at, timedelta(hours=1)
    if heard is None:
        return
    lights_out = calendar.lights_out(machine.name)
    for source, state in machine.sources.items():
        if state != "ok":
            message = f"{source} is not delivering: {state}"
            due = calendar.running(lights_out, heard, heard + timedelta(seconds=1))
            hold = _SOURCE_HOLD if due else timedelta.max
            yield AlertEvidence(
                "sensor_fault",
                machine.name,
                f"source {source}",
                source,
                message,
                heard,
                hold=hold,
                same_trouble_within=hour,
            )
    if now - heard >= timedelta(minutes=settings.silent_min):
        clock = RunningClock(calendar.running(lights_out, heard, min(now, heard + _LONGEST_PAUSE)), heard)
        if clock.total_min >= settings.silent_min and (time := clock.time_at(settings.silent_min)) <= now:
            message = (
                f"Nothing has come from {machine.name} since {heard.astimezone(zone):%a %d %b %H:%M}, "
                "so its tools are not being watched. Check its gateway and the network."
            )
            yield AlertEvidence(
                "machine_silent",
                machine.name,
                "",
                machine.name,
                message,
                time,
                hold=_SILENCE_HOLD,
                same_trouble_within=hour,
            )
