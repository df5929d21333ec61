"""Machines' alerts that began and ended while no planner service looked."""

from collections.abc import Iterator, Sequence
from datetime import datetime, timedelta

from toolwear.core.alerts import Alert, AlertKind
from toolwear.plant.file import Plant
from toolwear.scheduling.calendar import Calendar
from toolwear.shop.alerts.machine_rules import machine_evidence
from toolwear.shop.alerts.records import AlertEvidence, MachineAlertInputs
from toolwear.store.stream import HealthReport

_SILENT_AFTER = timedelta(minutes=2)  # heartbeats are at most a minute apart


def ended_alerts(plant: Plant, machine: str, reports: Sequence[HealthReport]) -> Iterator[Alert]:
    """As they would have been raised and closed. What still holds at the last report is left out."""
    calendar = Calendar(plant.calendar, plant.timezone)
    holding: dict[tuple[AlertKind, str], tuple[datetime, AlertEvidence]] = {}
    ends = [*(report.time for report in reports[1:]), *(report.time for report in reports[-1:])]
    for report, sources, until in zip(reports, _sources(reports), ends, strict=True):
        inputs = MachineAlertInputs(machine, report.time, sources)
        before, holding = holding, {}
        for evidence in machine_evidence(inputs, calendar, plant.timezone, until, plant.alerts):
            if evidence.hold != timedelta.max:
                since, _ = before.pop(key := (evidence.kind, evidence.subject), (evidence.time, None))
                holding[key] = since, evidence
        for since, evidence in before.values():
            if report.time - since >= evidence.hold:
                yield Alert(
                    id=0,
                    kind=evidence.kind,
                    machine=machine,
                    subject=evidence.subject,
                    tool=None,
                    label=evidence.label,
                    message=evidence.message,
                    status="closed",
                    time=evidence.time,
                    raised_at=since + evidence.hold,
                    closed_at=report.time,
                )


def _sources(reports: Sequence[HealthReport]) -> Iterator[dict[str, str]]:
    """The faulty ones after each report, of all the gateways that were reporting."""
    latest: dict[str, tuple[datetime, dict[str, str]]] = {}
    for report in reports:
        if report.health:
            latest = {name: one for name, one in latest.items() if report.time - one[0] <= _SILENT_AFTER}
            latest[report.capture_id] = report.time, report.health.sources
        yield {name: state for _, one in latest.values() for name, state in one.items() if state != "ok"}
