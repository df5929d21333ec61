"""Will the tools last the unattended run?"""

from fastapi import APIRouter, Response

from toolwear_services.console import reads
from toolwear_services.console.request_context import CurrentContext

router = APIRouter()


@router.get("/night")
def night(context: CurrentContext) -> Response:
    return context.page("night.html", nights=reads.nights(context))
