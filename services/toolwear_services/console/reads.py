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
from toolwear_services.console.request_context import RequestContext, Visiting
from toolwear_services.console.states import DOUBTS, URGENCY, State, machine_state, tool_state

Id = Annotated[int, Path(ge=1, lt=2**63)]
MOST_ROWS = 5000
Limit = Annotated[int, Query(ge=1, le=MOST_ROWS)]
Count = Annotated[int, Query(ge=0, le=10**9)]
Hours = Annotated[float, Query(ge=0, le=24 * 366, description="Only changes due within so many; 0 for all.")]


class ToolReply(ToolView, frozen=True):
    """One life of a tool. Intervals are 90%, and null is not known."""

    state: State
    simulated: bool


class MachineReply(msgspec.Struct, frozen=True):
    name: str
    state: State
    stale: bool  # it, or the planner, has fallen silent
    simulated: bool
    status: MachineStatus | None  # its newest event
    troubles: dict[str, str]  # by source or controller
    open_alerts: int
    tally: ToolCounts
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


def fleet(visit: Visiting) -> list[MachineReply]:
    """Every machine with its most urgent tool, the most urgent first."""
    with visit.read() as connection:
        tallies = count_tools(connection, visit.now, DOUBTS, visit.plant.alerts.nearing_share)
        views = overview.most_urgent_tools(connection, visit.now).values()
        urgent = {tool.life.machine: tool for tool in _tools(visit, connection, views)}
    machines = []
    for name, status in visit.statuses.items():
        tool, tally = urgent.get(name), tallies.get(name, ToolCounts(name))
        stale, troubles, alerts = is_stale(visit, name), troubles_of(status), visit.open_alerts.get(name, 0)
        state = machine_state(
            tool.state if tool else None, tally, stale=stale, troubled=bool(troubles or alerts)
        )
        machines.append(
            MachineReply(name, state, stale, name in visit.simulated, status, troubles, alerts, tally, tool)
        )
    return sorted(machines, key=lambda m: (URGENCY[m.state], due_at_s(m.most_urgent), m.name))


def tools(visit: Visiting, machine: str = "") -> list[ToolReply]:
    """The mounted tools, by machine and pocket."""
    wanted = visit.only(machine)
    with visit.read() as connection:
        return _tools(visit, connection, overview.list_tools(connection, visit.now, wanted))


def suspected_changes(visit: Visiting) -> list[ToolReply]:
    """Tools whose signals fell back to a new tool's, for somebody to confirm or reject."""
    with visit.read() as connection:
        return _tools(visit, connection, overview.suspected_changes(connection, visit.now))


def tool(visit: RequestContext, life_id: int) -> ToolReply:
    with visit.read() as connection:
        view = overview.read_tool(connection, visit.now, life_id)
        if view is None:
            raise HTTPException(404, "The register has no such tool. The entry that began it may be undone.")
        return _tools(visit, connection, [view])[0]


def tool_detail(visit: Visiting, life_id: Id) -> ToolDetail:
    """One life of a tool, ended or not: its wear curve, why it is due, and what was entered about it."""
    found, key = tool(visit, life_id), str(life_id)
    with visit.read() as connection:
        changes = overview.planned_changes(connection, visit.now, [life_id] if found.change_by else [])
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
            alert_store.list_alerts(connection, visit.now, tool=key),
            list_entries(connection, life_id=life_id),
            find_lives(connection, found.life.machine, found.life.pocket, limit=8),
        )


def schedule(
    visit: Visiting, machine: str = "", hours: Hours = 0, skip: Count = 0, limit: Count = 0
) -> ScheduleReply:
    """The change list, and what the schedule cannot meet. A limit of 0 is the whole list."""
    wanted = visit.only(machine)
    with visit.read() as connection:
        due = overview.list_due(connection, wanted, _until(visit, hours))
        shown = [each.life_id for each in due[skip : skip + limit if limit else None]]
        listed = overview.planned_changes(connection, visit.now, shown)
        found = _tools(visit, connection, (change.tool for change in listed))
        unmet = overview.read_unmet(connection, wanted)
    changes = [ChangeReply(change.entry, its_tool) for change, its_tool in zip(listed, found, strict=True)]
    return ScheduleReply(visit.pulse.planned_at, visit.pulse.stale, len(due), changes, unmet)


def pick_list(visit: Visiting, machine: str = "", hours: Hours = 0) -> PickList:
    """What the crib must bring for the change list, and what is left off it for want of stock."""
    wanted = visit.only(machine)
    with visit.read() as connection:
        due = overview.list_due(connection, wanted, _until(visit, hours))
        stock = {name: tool_type.stock for name, tool_type in read_types(connection).items()}
        unmet = [problem for problem in overview.read_unmet(connection, wanted) if problem.cause == "stock"]
    needed = Counter(each.tool_type for each in due)
    picks: dict[str, Pick] = {}
    for each in due:
        name = each.tool_type
        pick = picks.setdefault(name, Pick(name, stock.get(name), needed[name], each.start_time, {}))
        pick.machines.setdefault(each.machine, []).append(each.label)
    return PickList(visit.pulse.stale, list(picks.values()), unmet)


def nights(visit: Visiting, machine: str = "") -> list[NightReply]:
    """For each machine's next unattended run, the chance that its tools last. The least likely first."""
    wanted, due = visit.only(machine), defaultdict(list)
    with visit.read() as connection:
        planned_nights = overview.read_nights(connection, wanted)
        for each in overview.list_due(connection, wanted):
            due[each.machine].append(each)
    runs = [
        NightReply(
            **msgspec.structs.asdict(night),
            stale=is_stale(visit, night.machine),
            simulated=night.machine in visit.simulated,
            changes_before=[each.label for each in due[night.machine] if each.start_time < night.start],
        )
        for night in planned_nights
    ]
    return sorted(runs, key=lambda run: run.probability or 0.0)


def alerts(visit: Visiting, machine: str = "", closed_too: bool = False, limit: Limit = 200) -> list[Alert]:
    """The alerts that still stand, newest first."""
    wanted = visit.only(machine)
    with visit.read() as connection:
        return alert_store.list_alerts(
            connection, visit.now, open_only=not closed_too, machine=wanted, limit=limit
        )


def answers(visit: Visiting, alert_id: Id) -> list[AlertAnswer]:
    """Who answered an alert, how and when."""
    with visit.read() as connection:
        return alert_store.answers_to(connection, alert_id)


def entries(visit: Visiting, machine: str = "", limit: Limit = 200) -> list[RegisterEntry]:
    """The register's log, the latest recorded first. Undone entries stay in it."""
    wanted = visit.only(machine)
    with visit.read() as connection:
        return list_entries(connection, wanted, limit=limit)


def tool_types(visit: Visiting) -> list[dict[str, Any]]:
    """The tool types, with the fields that saving one takes. `stock` is what is left now."""
    with visit.read() as connection:
        return [tool_type.model_dump() for tool_type in read_types(connection).values()]


def queue(visit: Visiting) -> list[scheduling.Job]:
    """The job queue, in the order in which each machine runs it."""
    with visit.read() as connection:
        return list(current_queue(connection, visit.plant)[0])


def is_stale(visit: RequestContext, machine: str) -> bool:
    status = visit.statuses.get(machine)
    return visit.pulse.stale or status is None or status.time < visit.pulse.fresh_from


def troubles_of(status: MachineStatus | None) -> dict[str, str]:
    sources = status.health.sources if status and status.health else {}
    return {name: health for name, health in sources.items() if health != "ok"}


def _tools(visit: RequestContext, connection: Connection, views: Iterable[ToolView]) -> list[ToolReply]:
    broken, at_risk = alert_store.broken_tools(connection), tools_at_risk(connection)
    return [
        ToolReply(
            **msgspec.structs.asdict(view),
            state=tool_state(view, visit.now, broken, visit.plant.alerts.nearing_share, at_risk),
            simulated=view.life.machine in visit.simulated,
        )
        for view in views
    ]


def due_at_s(tool: ToolReply | None) -> float:
    time = (tool.change_by or tool.forecast.limit_at) if tool else None
    return time.timestamp() if time else float("inf")


def _until(visit: RequestContext, hours: float) -> datetime | None:
    return visit.now + timedelta(hours=hours) if hours else None
