"""Who entered what, and when."""

from fastapi import APIRouter, Response

from toolwear_services.console import reads
from toolwear_services.console.pages.paging import Paged, PageNumber
from toolwear_services.console.request_context import CurrentContext

router = APIRouter()


@router.get("/log")
def log(context: CurrentContext, machine: str = "", page: PageNumber = 1) -> Response:
    return context.page(
        "log.html", paged=Paged.of(reads.entries(context, machine, limit=1000), page), machine=machine
    )
