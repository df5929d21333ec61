"""An alert's stages: pending, fired once, answered, closed."""

from collections.abc import Collection, Sequence
from datetime import datetime, timedelta

from msgspec.structs import replace

from toolwear.core.alerts import Alert
from toolwear.plant.alerts import AlertSettings
from toolwear.plant.file import Plant
from toolwear.scheduling.calendar import Calendar
from toolwear.shop.alerts.machine_rules import channel_evidence, machine_evidence, working_channels
from toolwear.shop.alerts.records import AlertEvidence, MachineAlertInputs, ToolAlertInputs
from toolwear.shop.alerts.tool_rules import disproved, tool_evidence
from toolwear.store.alerts import drop_pending, last_alert, lock_alerts, save_alerts, unclosed_alerts
from toolwear.store.database import Connection

_CHANNEL_RECOVERY = timedelta(minutes=15)  # a channel may clip with one tool and not with the next


def review_alerts(
    connection: Connection,
    plant: Plant,
    now: datetime,
    tools: Sequence[ToolAlertInputs],
    machines: Sequence[MachineAlertInputs],
    mounted: Collection[str],
) -> None:
    """Takes the tools that have new data, all machines, and the keys of all tools in service.

    The same arguments again change nothing, so neither a restart nor a second planner repeats an alert.
    """
    settings, calendar = plant.alerts, Calendar(plant.calendar, plant.timezone)
    in_service = set(mounted)
    all_evidence = [
        *(e for tool in tools if tool.key in in_service for e in tool_evidence(tool, settings)),
        *(e for tool in tools for e in channel_evidence(tool, settings)),
        *(
            e
            for machine in machines
            for e in machine_evidence(machine, calendar, plant.timezone, now, settings)
        ),
    ]
    found = {_identity(e, e.of_tool): e for e in sorted(all_evidence, key=lambda e: e.time)}
    lock_alerts(connection)
    unclosed = {_identity(alert, alert.tool is not None): alert for alert in unclosed_alerts(connection)}

    changed = []
    for identity, evidence in found.items():
        before = unclosed.pop(identity, None) or last_alert(
            connection, evidence.kind, evidence.subject, identity[2]
        )
        if (after := _with_evidence(before, evidence, now, settings)) != before:
            changed.append(after)

    inputs = {tool.key: tool for tool in tools}
    working = dict(
        sorted(((t.machine, subject), time) for t in tools for subject, time in working_channels(t))
    )
    names = {machine.name for machine in machines}
    dropped = []
    for alert in unclosed.values():
        if alert.tool is not None:
            over = alert.tool not in in_service
            over |= alert.tool in inputs and alert.kind in disproved(inputs[alert.tool], settings)
            over |= alert.kind == "nearing_limit" and ("worn", alert.tool, None) in found
        elif alert.subject.startswith("channel ") and alert.machine in names:
            over = working.get((alert.machine, alert.subject), alert.time) - alert.time >= _CHANNEL_RECOVERY
        else:
            over = True
        if alert.status == "pending":
            dropped.append(alert.id)
        elif over:
            changed.append(
                replace(alert, closed_at=now, status="false" if alert.status == "false" else "closed")
            )
        elif alert.unshelved(now) != alert:
            changed.append(alert.unshelved(now))
    drop_pending(connection, dropped)
    save_alerts(connection, changed)


def _identity(item: AlertEvidence | Alert, of_tool: bool) -> tuple[str, str, str | None]:
    """A tool's alert follows it to another machine."""
    return item.kind, item.subject, None if of_tool else item.machine


def _with_evidence(
    alert: Alert | None, evidence: AlertEvidence, now: datetime, settings: AlertSettings
) -> Alert:
    if alert and alert.closed_at and not evidence.of_tool and evidence.time <= alert.time:
        return alert
    if alert is None or (alert.closed_at and evidence.time - alert.closed_at > evidence.reopens_within):
        alert = Alert(
            id=0,
            kind=evidence.kind,
            machine=evidence.machine,
            subject=evidence.subject,
            tool=evidence.subject if evidence.of_tool else None,
            label=evidence.label,
            message=evidence.message,
            status="pending",
            time=evidence.time,
            raised_at=now,
        )
    if alert.status == "pending":
        # A silence that begins later than it seemed to is a backlog being read.
        restarted = evidence.kind == "machine_silent" and evidence.time != alert.time
        if restarted or evidence.hold == timedelta.max:
            alert = replace(alert, raised_at=now)
        if now - alert.raised_at >= evidence.hold:
            alert = replace(alert, status="open", raised_at=now)
    elif alert.closed_at:
        alert = replace(alert, closed_at=None, status="false" if alert.status == "false" else "open")
    alert = replace(
        alert.unshelved(now),
        machine=evidence.machine,
        label=evidence.label,
        message=evidence.message,
        time=max(alert.time, evidence.time),
    )
    fresh = now - evidence.time <= timedelta(minutes=settings.fresh_min)
    if (
        alert.status == "open"
        and alert.page_at is None
        and fresh
        and evidence.notifies
        and evidence.kind in settings.page
    ):
        return replace(alert, page_at=now)
    return alert
