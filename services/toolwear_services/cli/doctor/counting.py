"""Checks that cutting is counted while a program runs."""

from collections.abc import Iterator

from toolwear.plant.file import Plant
from toolwear.plant.machines import Machine
from toolwear_services.cli.doctor.findings import Finding
from toolwear_services.cli.doctor.sampling import InputSampler
from toolwear_services.gateway.inputs import Values
from toolwear_services.gateway.state import machine_folder
from toolwear_services.gateway.uncounted import CAUSES, UncountedRunning, cause_while_running


def counting_findings(plant: Plant, machine: Machine, sampler: InputSampler) -> Iterator[Finding]:
    if problem := UncountedRunning(machine.cutting, machine_folder(plant, machine.name)).problem:
        yield Finding("problem", "cutting", problem)
        return
    values, causes = Values(), []
    for _, report in sampler.reports:
        values.update(report.values)
        if cause := cause_while_running(values, machine.cutting):
            causes.append(cause)
    # Seconds are too few to tell a fault from a warm-up, but the person at the machine can.
    if causes and "signals" not in causes:
        text = "No cutting would have been counted just now, which is right only if no tool was cutting."
        yield Finding("warning", "cutting", f"{text} {CAUSES[max(causes, key=causes.count)]}")
