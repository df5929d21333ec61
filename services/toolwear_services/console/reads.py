"""What the pages and the API show. A function that a section lists is a GET, described by its docstring."""

from collections import Counter, defaultdict
from collections.abc import Iterable
from datetime import datetime, timedelta
from typing import Annotated, Any

import msgspec
from fastapi import HTTPException, Path, Query

from toolwear.core.alerts import Alert, AlertAnswer
from toolwear.core.register import RegisterEntry, ToolLife
from toolwear.life.condition import CurvePoint
from toolwear.scheduling import records as scheduling
from toolwear.shop.register.queue import current_queue
from toolwear.store import alerts as alert_store
from toolwear.store import overview
from toolwear.store.counts import ToolCounts, count_tools, tools_at_risk
from toolwear.store.database import Connection
from toolwear.store.overview import StockLine, ToolView
from toolwear.store.plans import read_overrides
from toolwear.store.register import find_lives, list_entries, read_types
from toolwear.store.stream import MachineStatus
from toolwear.store.tool_states import read_curve
from toolwear_services.console.request_context import CurrentContext, RequestContext
from toolwear_services.console.states import UNCERTAIN_FLAGS, URGENCY, State, machine_state, tool_state

Id = Annotated[int, Path(ge=1, lt=2**63)]
MOST_ROWS = 5000
Limit = Annotated[int, Query(ge=1, le=MOST_ROWS)]
Count = Annotated[int, Query(ge=0, le=10**9)]
Hours = Annotated[float, Query(ge=0, le=24 * 366, description="Only changes due in this time; 0 for all.")]


class ToolReply(ToolView, frozen=True):
    """One life of a tool. Intervals are 90%, and null means unknown."""

    state: State
    simulated: bool


class MachineReply(msgspec.Struct, frozen=True):
    name: str
    state: State
    stale: bool  # the machine or the planner service has stopped reporting
    simulated: bool
    status: MachineStatus | None  # its newest event
    source_faults: dict[str, str] = msgspec.field(name="troubles")  # by source or controller
    open_alerts: int
    tool_counts: ToolCounts = msgspec.field(name="tally")
    most_urgent: ToolReply | None


class ToolDetail(msgspec.Struct, frozen=True):
    tool: ToolReply
    planned: scheduling.ScheduledChange | None
    override: scheduling.Override | None
    unmet: list[scheduling.Unmet]
    curve: list[CurvePoint]
    alerts: list[Alert]
    entries: list[RegisterEntry]
    lives_in_pocket: list[ToolLife]


class ChangeReply(msgspec.Struct, frozen=True):
    entry: scheduling.ScheduledChange
    tool: ToolReply


class Pick(StockLine, frozen=True):
    """What the crib must bring of one type."""

    first_at: datetime
    machines: dict[str, list[str]]  # the tools' labels


class ScheduleReply(msgspec.Struct, frozen=True):
    made_at: datetime | None
    stale: bool
    total: int  # of changes, before `skip` and `limit`
    changes: list[ChangeReply]
    unmet: list[scheduling.Unmet]


class PickList(msgspec.Struct, frozen=True):
    stale: bool
    picks: list[Pick]
    unmet: list[scheduling.Unmet]


class NightReply(scheduling.Night, frozen=True, kw_only=True):
    """The chance that a machine's tools last its next unattended run."""

    stale: bool
    simulated: bool
    changes_before: list[str]  # the labels of the tools that the schedule changes first


def fleet(context: CurrentContext) -> list[MachineReply]:
    """Every machine with its most urgent tool, the most urgent first."""
    with context.read() as connection:
        counts_by_machine = count_tools(
            connection, context.now, UNCERTAIN_FLAGS, context.plant.alerts.nearing_share
        )
        views = overview.most_urgent_tools(connection, context.now).values()
        urgent = {tool.life.machine: tool for tool in _tools(context, connection, views)}
    machines = []
    for name, status in context.statuses.items():
        tool, counts = urgent.get(name), counts_by_machine.get(name, ToolCounts(name))
        stale, faults = is_stale(context, name), source_faults_of(status)
        alerts = context.open_alerts.get(name, 0)
        state = machine_state(
            tool.state if tool else None, counts, stale=stale, has_faults=bool(faults or alerts)
        )
        machines.append(
            MachineReply(name, state, stale, name in context.simulated, status, faults, alerts, counts, tool)
        )
    return sorted(machines, key=lambda m: (URGENCY[m.state], due_at_s(m.most_urgent), m.name))


def tools(context: CurrentContext, machine: str = "") -> list[ToolReply]:
    """The mounted tools, by machine and pocket."""
    wanted = context.machine_filter(machine)
    with context.read() as connection:
        return _tools(context, connection, overview.list_tools(connection, context.now, wanted))


def suspected_changes(context: CurrentContext) -> list[ToolReply]:
    """Tools whose signals fell to a new tool's level. Somebody should confirm or reject each change."""
    with context.read() as connection:
        return _tools(context, connection, overview.suspected_changes(connection, context.now))


def tool(context: RequestContext, life_id: int) -> ToolReply:
    with context.read() as connection:
        view = overview.read_tool(connection, context.now, life_id)
        if view is None:
            raise HTTPException(404, "The register has no such tool. Its first entry may have been undone.")
        return _tools(context, connection, [view])[0]


def tool_detail(context: CurrentContext, life_id: Id) -> ToolDetail:
    """One life of a tool, ended or not: its wear curve, why it is due, and what was entered about it."""
    found, key = tool(context, life_id), str(life_id)
    with context.read() as connection:
        changes = overview.planned_changes(connection, context.now, [life_id] if found.change_by else [])
        return ToolDetail(
            found,
            changes[0].entry if changes else None,
            read_overrides(connection).get(key),
            [
                problem
                for problem in overview.read_unmet(connection, found.life.machine)
                if problem.tool == key
            ],
            read_curve(connection, life_id),
            alert_store.list_alerts(connection, context.now, tool=key),
            list_entries(connection, life_id=life_id),
            find_lives(connection, found.life.machine, found.life.pocket, limit=8),
        )


def schedule(
    context: CurrentContext, machine: str = "", hours: Hours = 0, skip: Count = 0, limit: Count = 0
) -> ScheduleReply:
    """The change list, and what the schedule cannot meet. A limit of 0 is the whole list."""
    wanted = context.machine_filter(machine)
    with context.read() as connection:
        due = overview.list_due(connection, wanted, _until(context, hours))
        shown = [each.life_id for each in due[skip : skip + limit if limit else None]]
        listed = overview.planned_changes(connection, context.now, shown)
        found = _tools(context, connection, (change.tool for change in listed))
        unmet = overview.read_unmet(connection, wanted)
    changes = [ChangeReply(change.entry, its_tool) for change, its_tool in zip(listed, found, strict=True)]
    return ScheduleReply(
        context.planner_status.planned_at, context.planner_status.stale, len(due), changes, unmet
    )


def pick_list(context: CurrentContext, machine: str = "", hours: Hours = 0) -> PickList:
    """What the crib must bring for the change list, and the changes left off it for lack of stock."""
    wanted = context.machine_filter(machine)
    with context.read() as connection:
        due = overview.list_due(connection, wanted, _until(context, hours))
        stock = {name: tool_type.stock for name, tool_type in read_types(connection).items()}
        unmet = [problem for problem in overview.read_unmet(connection, wanted) if problem.cause == "stock"]
    needed = Counter(each.tool_type for each in due)
    picks: dict[str, Pick] = {}
    for each in due:
        name = each.tool_type
        pick = picks.setdefault(name, Pick(name, stock.get(name), needed[name], each.start_time, {}))
        pick.machines.setdefault(each.machine, []).append(each.label)
    return PickList(context.planner_status.stale, list(picks.values()), unmet)


def nights(context: CurrentContext, machine: str = "") -> list[NightReply]:
    """For each machine's next unattended run, the chance that its tools last. The least likely first."""
    wanted, due = context.machine_filter(machine), defaultdict(list)
    with context.read() as connection:
        planned_nights = overview.read_nights(connection, wanted)
        for each in overview.list_due(connection, wanted):
            due[each.machine].append(each)
    runs = [
        NightReply(
            **msgspec.structs.asdict(night),
            stale=is_stale(context, night.machine),
            simulated=night.machine in context.simulated,
            changes_before=[each.label for each in due[night.machine] if each.start_time < night.start],
        )
        for night in planned_nights
    ]
    return sorted(runs, key=lambda run: run.probability or 0.0)


def alerts(
    context: CurrentContext, machine: str = "", closed_too: bool = False, limit: Limit = 200
) -> list[Alert]:
    """The unresolved alerts, newest first."""
    wanted = context.machine_filter(machine)
    with context.read() as connection:
        return alert_store.list_alerts(
            connection, context.now, open_only=not closed_too, machine=wanted, limit=limit
        )


def answers(context: CurrentContext, alert_id: Id) -> list[AlertAnswer]:
    """Who answered an alert, how and when."""
    with context.read() as connection:
        return alert_store.answers_to(connection, alert_id)


def entries(context: CurrentContext, machine: str = "", limit: Limit = 200) -> list[RegisterEntry]:
    """The register's log, the latest recorded first. Undone entries stay in it."""
    wanted = context.machine_filter(machine)
    with context.read() as connection:
        return list_entries(connection, wanted, limit=limit)


def tool_types(context: CurrentContext) -> list[dict[str, Any]]:
    """The tool types, with the fields that saving one takes. `stock` is what is left now."""
    with context.read() as connection:
        return [tool_type.model_dump() for tool_type in read_types(connection, retired_too=False).values()]


def queue(context: CurrentContext) -> list[scheduling.Job]:
    """The job queue, in the order in which each machine runs it."""
    with context.read() as connection:
        return list(current_queue(connection, context.plant).jobs)


def is_stale(context: RequestContext, machine: str) -> bool:
    status = context.statuses.get(machine)
    return context.planner_status.stale or status is None or status.time < context.planner_status.fresh_from


def source_faults_of(status: MachineStatus | None) -> dict[str, str]:
    if not (status and status.health):
        return {}
    faults = {name: health for name, health in status.health.sources.items() if health != "ok"}
    return faults | ({"clock": status.health.clock} if status.health.clock else {})


def _tools(context: RequestContext, connection: Connection, views: Iterable[ToolView]) -> list[ToolReply]:
    broken, at_risk = alert_store.broken_tools(connection), tools_at_risk(connection)
    return [
        ToolReply(
            **msgspec.structs.asdict(view),
            state=tool_state(view, context.now, broken, context.plant.alerts.nearing_share, at_risk),
            simulated=view.life.machine in context.simulated,
        )
        for view in views
    ]


def due_at_s(tool: ToolReply | None) -> float:
    time = (tool.change_by or tool.forecast.limit_at) if tool else None
    return time.timestamp() if time else float("inf")


def _until(context: RequestContext, hours: float) -> datetime | None:
    return context.now + timedelta(hours=hours) if hours else None
