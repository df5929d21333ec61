"""The fleet board, a machine, and a tool."""

from datetime import timedelta

from fastapi import APIRouter, Response

from toolwear.store.register import read_types
from toolwear_services.console import names, reads
from toolwear_services.console.addresses import own_address
from toolwear_services.console.chart import chart_of
from toolwear_services.console.request_context import CurrentContext, RequestContext

router = APIRouter()


@router.get("/")
def fleet(context: CurrentContext) -> Response:
    return context.page(
        "fleet.html",
        machines=reads.fleet(context),
        suspected=reads.suspected_changes(context),
        questions=names.questions(context),
    )


@router.get("/machines/{name:path}")
def machine(context: CurrentContext, name: str) -> Response:
    name = context.machine(name)
    status = context.all_statuses[name]
    return context.page(
        "machine.html",
        name=name,
        status=status,
        retired=name not in context.statuses,
        stale=reads.is_stale(context, name),
        source_faults=reads.source_faults_of(status),
        tools=reads.tools_by_urgency(context, name),
        alerts=reads.alerts(context, name),
        nights=reads.nights(context, name),
        types=_type_names(context),
    )


@router.get("/tools/{life_id}")
def tool(context: CurrentContext, life_id: reads.Id) -> Response:
    detail = reads.tool_detail(context, life_id)
    ended_at = detail.tool.life.ended_at
    return context.page(
        "tool.html",
        detail=detail,
        chart=chart_of(detail.tool.condition, detail.curve, detail.entries, forecast=not ended_at),
        last_moment=ended_at and ended_at - timedelta(milliseconds=1),
        types=_type_names(context),
    )


@router.get("/tools/{life_id}/change")
def confirmation(context: CurrentContext, life_id: reads.Id, back: str = "/") -> Response:
    return context.page("confirmation.html", tool=reads.tool(context, life_id), back=own_address(back))


def _type_names(context: RequestContext) -> list[str]:
    with context.read() as connection:
        return list(read_types(connection, with_stock=False, retired_too=False))
