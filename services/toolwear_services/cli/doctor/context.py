"""The controller, and what is known of the tool and the cut."""

from collections.abc import Iterator, Mapping

from toolwear.plant.file import Plant
from toolwear.plant.machines import Machine
from toolwear.shop.register.log import type_in
from toolwear_services.cli.doctor.findings import Finding, clock_findings
from toolwear_services.cli.doctor.listening import Listener
from toolwear_services.gateway.controllers.translation import Diagnosing, Diagnosis
from toolwear_services.gateway.timeline import tool_identifier

_WITHOUT = {
    "execution": "a program's stops are told from speed and feed alone",
    "program": "cuts of different programs are compared with each other",
    "spindle_rpm": "a change of speed may read as wear",
    "feed_mm_min": "air moves may count as cutting",
    "part_count": "tool life is not given in parts",
}
_TABLE_OF_ITEMS = {"opcua": "nodes", "mqtt": "keys"}
_FASTEST_FEED_MM_MIN = 200_000


def context_findings(plant: Plant, machine: Machine, listener: Listener) -> Iterator[Finding]:
    if listener.controller_feed is None:
        yield from _without_controller(plant, machine)
        return
    if failure := listener.failure(listener.controller_feed):
        yield Finding("problem", "controller", failure)
    elif not listener.reports:
        remedy = "Check its address and topics, or listen longer: --seconds 60."
        yield Finding("problem", "controller", f"It has said nothing. {remedy}")
    if not listener.reports:
        return
    offered = {item for _, report in listener.reports for item in report.values}
    known = {
        item: value
        for _, report in listener.reports
        for item, value in report.values.items()
        if value not in (None, "", "unknown")
    }
    if offered and not known:
        remedy = "Check that the machine is on and that its adapter is connected."
        yield Finding("problem", "controller", f"It answers, but every value is unavailable. {remedy}")
    else:
        shown = (
            f"{item} {value:g}" if isinstance(value, float) else f"{item} {value}"
            for item, value in known.items()
        )
        yield Finding("ok", "controller", f"{', '.join(shown)}.")
        yield from _missing(plant, machine, offered, known)
    diagnosis = listener.controller.diagnosis if isinstance(listener.controller, Diagnosing) else Diagnosis()
    yield from (Finding("warning", subject, text) for subject, text in dict(diagnosis.oddities).items())
    # An adapter stamps its observations by the control's clock, which need not be its agent's.
    leads_s = [
        report.time_s - arrived_s for arrived_s, report in listener.reports if report.time_s is not None
    ]
    ahead_s = max(leads_s, default=diagnosis.clock_ahead_s)
    yield from clock_findings(
        "controller", ahead_s, "The gateway corrects this, but the logs will not match."
    )


def _without_controller(plant: Plant, machine: Machine) -> Iterator[Finding]:
    if machine.tool:
        yield Finding("ok", "tool", f"There is no controller, so all cutting is tool {machine.tool}'s.")
        yield from _type_findings(plant, machine, machine.tool)
    else:
        remedy = "Add [machines.controller], or set `tool` if the machine uses only one."
        yield Finding(
            "warning", "tool", f"Nothing names the tool, so all cutting counts as one tool's. {remedy}"
        )


def _missing(
    plant: Plant, machine: Machine, offered: set[str], known: Mapping[str, object]
) -> Iterator[Finding]:
    table = _TABLE_OF_ITEMS.get(machine.controller.kind if machine.controller else "", "items")
    if tool := tool_identifier(str(known.get("tool", ""))) or machine.tool:
        yield from _type_findings(plant, machine, tool)
    elif "tool" in offered:
        yield Finding(
            "warning", "tool", "The controller names no tool just now. Check again with one in the spindle."
        )
    else:
        remedy = f"Set controller.{table}.tool, or the machine's `tool` if it uses only one."
        yield Finding(
            "problem", "tool", f"The controller does not report it, so tools cannot be told apart. {remedy}"
        )
    for item, consequence in _WITHOUT.items():
        if item not in known:
            setting = f"controller.{table}.{item.removesuffix('_mm_min')}"
            remedy = f"Check again while a program runs, or {'mend' if item in offered else 'set'} {setting}."
            yield Finding("warning", item, f"It is not known, so {consequence}. {remedy}")
    if isinstance(feed := known.get("feed_mm_min"), float) and abs(feed) > _FASTEST_FEED_MM_MIN:
        yield Finding(
            "problem", "feed_mm_min", f"No machine feeds at {feed:,.0f} mm/min. Set controller.feed_unit."
        )


def _type_findings(plant: Plant, machine: Machine, tool: str) -> Iterator[Finding]:
    if type_in(plant.tool_types, machine.name, tool) is None:
        remedy = "Add it to the `pockets` of a [[tool_types]] entry, unless the register gives its type."
        yield Finding("warning", "tool", f"Tool {tool} has no type here, and so no expected life. {remedy}")
