"""The fleet board, a machine, and a tool."""

from datetime import timedelta

from fastapi import APIRouter, Response

from toolwear.store.register import read_types
from toolwear_services.console import reads
from toolwear_services.console.addresses import own_address
from toolwear_services.console.chart import chart_of
from toolwear_services.console.request_context import RequestContext, Visiting
from toolwear_services.console.states import URGENCY

router = APIRouter()


@router.get("/")
def fleet(visit: Visiting) -> Response:
    return visit.page("fleet.html", machines=reads.fleet(visit), suspected=reads.suspected_changes(visit))


@router.get("/machines/{name:path}")
def machine(visit: Visiting, name: str) -> Response:
    status = visit.statuses[visit.machine(name)]
    return visit.page(
        "machine.html",
        name=name,
        status=status,
        stale=reads.is_stale(visit, name),
        troubles=reads.troubles_of(status),
        tools=sorted(reads.tools(visit, name), key=lambda tool: (URGENCY[tool.state], reads.due_at_s(tool))),
        alerts=reads.alerts(visit, name),
        nights=reads.nights(visit, name),
        types=_type_names(visit),
    )


@router.get("/tools/{life_id}")
def tool(visit: Visiting, life_id: reads.Id) -> Response:
    detail = reads.tool_detail(visit, life_id)
    ended_at = detail.tool.life.ended_at
    return visit.page(
        "tool.html",
        detail=detail,
        chart=chart_of(detail.tool.condition, detail.curve, detail.entries, forecast=not ended_at),
        last_moment=ended_at and ended_at - timedelta(milliseconds=1),
        types=_type_names(visit),
    )


@router.get("/tools/{life_id}/change")
def confirmation(visit: Visiting, life_id: reads.Id, back: str = "/") -> Response:
    return visit.page("confirmation.html", tool=reads.tool(visit, life_id), back=own_address(back))


def _type_names(visit: RequestContext) -> list[str]:
    with visit.read() as connection:
        return list(read_types(connection, with_stock=False))
