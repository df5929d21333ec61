"""The alerts."""

from fastapi import APIRouter, Response

from toolwear_services.console import reads
from toolwear_services.console.pages.paging import Paged, PageNumber
from toolwear_services.console.request_context import Visiting

router = APIRouter()


@router.get("/alerts")
def alerts(visit: Visiting, machine: str = "", closed_too: bool = False, page: PageNumber = 1) -> Response:
    found = reads.alerts(visit, machine, closed_too, limit=1000 if closed_too else reads.MOST_ROWS)
    if not closed_too:
        found.sort(key=lambda alert: (alert.status != "open", alert.kind not in ("breakage", "worn")))
    return visit.page("alerts.html", paged=Paged.of(found, page), machine=machine, closed_too=closed_too)
