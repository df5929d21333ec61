"""Tool types, the register's files, and the job queue."""

from fastapi import APIRouter, HTTPException, Response

from toolwear.core.errors import ToolwearError, UnavailableError
from toolwear.plant.tools import ToolType
from toolwear_services.console import reads
from toolwear_services.console.files import MAX_UPLOAD_BYTES
from toolwear_services.console.pages.paging import Paged, PageNumber
from toolwear_services.console.request_context import Visiting

router = APIRouter(prefix="/register")


@router.get("")
def types(visit: Visiting, page: PageNumber = 1) -> Response:
    return visit.page("types.html", paged=Paged.of(reads.tool_types(visit), page))


@router.get("/type")
def tool_type(visit: Visiting, name: str = "") -> Response:
    known = {each["name"]: each for each in reads.tool_types(visit)}
    if name and name not in known:
        raise HTTPException(404, "There is no such tool type.")
    return visit.page("type.html", name=name, type=known.get(name) or ToolType(name="new").model_dump())


@router.get("/files")
def files(visit: Visiting) -> Response:
    return visit.page("files.html", most_bytes=MAX_UPLOAD_BYTES)


@router.get("/queue")
def queue(visit: Visiting, page: PageNumber = 1) -> Response:
    try:
        jobs, problem = reads.queue(visit), ""
    except UnavailableError:
        raise
    except ToolwearError as error:
        jobs, problem = [], str(error)
    return visit.page("queue.html", paged=Paged.of(jobs, page), problem=problem, most_bytes=MAX_UPLOAD_BYTES)
