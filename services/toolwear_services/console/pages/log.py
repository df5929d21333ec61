"""Who entered what, and when."""

from fastapi import APIRouter, Response

from toolwear_services.console import reads
from toolwear_services.console.pages.paging import Paged, PageNumber
from toolwear_services.console.request_context import Visiting

router = APIRouter()


@router.get("/log")
def log(visit: Visiting, machine: str = "", page: PageNumber = 1) -> Response:
    return visit.page(
        "log.html", paged=Paged.of(reads.entries(visit, machine, limit=1000), page), machine=machine
    )
