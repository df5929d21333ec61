"""Will the tools last the unattended run?"""

from fastapi import APIRouter, Response

from toolwear_services.console import reads
from toolwear_services.console.request_context import Visiting

router = APIRouter()


@router.get("/night")
def night(visit: Visiting) -> Response:
    return visit.page("night.html", nights=reads.nights(visit))
