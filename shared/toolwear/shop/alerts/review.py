"""An alert's life: pending, fired once, answered, closed."""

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
    """Takes the tools that have news, all machines, and the keys of all tools in service.

    The same arguments again change nothing, so neither a restart nor a second planner repeats an alert.
    """
    settings, calendar = plant.alerts, Calendar(plant.calendar, plant.timezone)
    in_service = set(mounted)
    findings = [
        *(f for tool in tools if tool.key in in_service for f in tool_evidence(tool, settings)),
        *(f for tool in tools for f in channel_evidence(tool, settings)),
        *(
            f
            for machine in machines
            for f in machine_evidence(machine, calendar, plant.timezone, now, settings)
        ),
    ]
    found = {_identity(f, f.of_tool): f for f in sorted(findings, key=lambda finding: finding.time)}
    lock_alerts(connection)
    unclosed = {_identity(alert, alert.tool is not None): alert for alert in unclosed_alerts(connection)}

    changed = []
    for identity, finding in found.items():
        before = unclosed.pop(identity, None) or last_alert(
            connection, finding.kind, finding.subject, identity[2]
        )
        if (after := _with_finding(before, finding, now, settings)) != before:
            changed.append(after)

    signs = {tool.key: tool for tool in tools}
    working = dict(
        sorted(((t.machine, subject), time) for t in tools for subject, time in working_channels(t))
    )
    names = {machine.name for machine in machines}
    dropped = []
    for alert in unclosed.values():
        if alert.tool is not None:
            over = alert.tool not in in_service
            over |= alert.tool in signs and alert.kind in disproved(signs[alert.tool], settings)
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


def _identity(trouble: AlertEvidence | Alert, of_tool: bool) -> tuple[str, str, str | None]:
    """A tool's alert follows it to another machine."""
    return trouble.kind, trouble.subject, None if of_tool else trouble.machine


def _with_finding(
    alert: Alert | None, finding: AlertEvidence, now: datetime, settings: AlertSettings
) -> Alert:
    if alert and alert.closed_at and not finding.of_tool and finding.time <= alert.time:
        return alert
    if alert is None or (alert.closed_at and finding.time - alert.closed_at > finding.same_trouble_within):
        alert = Alert(
            id=0,
            kind=finding.kind,
            machine=finding.machine,
            subject=finding.subject,
            tool=finding.subject if finding.of_tool else None,
            label=finding.label,
            message=finding.message,
            status="pending",
            time=finding.time,
            raised_at=now,
        )
    if alert.status == "pending":
        # A silence that begins later than it seemed to is a backlog being read.
        restarted = finding.kind == "machine_silent" and finding.time != alert.time
        if restarted or finding.hold == timedelta.max:
            alert = replace(alert, raised_at=now)
        if now - alert.raised_at >= finding.hold:
            alert = replace(alert, status="open", raised_at=now)
    elif alert.closed_at:
        alert = replace(alert, closed_at=None, status="false" if alert.status == "false" else "open")
    alert = replace(
        alert.unshelved(now),
        machine=finding.machine,
        label=finding.label,
        message=finding.message,
        time=max(alert.time, finding.time),
    )
    fresh = now - finding.time <= timedelta(minutes=settings.fresh_min)
    if (
        alert.status == "open"
        and alert.page_at is None
        and fresh
        and finding.pages
        and finding.kind in settings.page
    ):
        return replace(alert, page_at=now)
    return alert
