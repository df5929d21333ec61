"""Every failure as a sentence: on a page for people, and as JSON for programs."""

import logging
from collections.abc import Mapping
from typing import Any
from urllib.parse import urlencode

from fastapi import Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.responses import JSONResponse, RedirectResponse
from starlette.exceptions import HTTPException

from toolwear.core.errors import ToolwearError, UnavailableError
from toolwear_services.console.addresses import API, LOGIN
from toolwear_services.console.files import MAX_UPLOAD_BYTES
from toolwear_services.console.request_context import RequestContext

EXPECTED = (ToolwearError, HTTPException, RequestValidationError)
_log = logging.getLogger(__name__)
_HEADINGS = {404: "Not found", 500: "Something went wrong", 503: "The database is unavailable"}
_PLAIN_MESSAGES = {
    "Not Found": "There is nothing at this address.",
    "Content Too Large": f"That is too large. A file may be up to {MAX_UPLOAD_BYTES // 2**20} MiB.",
}


def answer_problem(request: Request, error: Exception) -> Response:
    status, message, headers = _explained(error)
    if request.scope["path"].startswith(f"{API}/") or request.headers.get("accept") == "application/json":
        return JSONResponse({"detail": message}, status, headers)
    if status == 401:
        asked = f"{request.scope['raw_path'].decode()}?{request.url.query}".rstrip("?")
        return RedirectResponse(
            f"{LOGIN}?{urlencode({'back': asked if request.method == 'GET' else '/'})}", 303
        )
    heading = _HEADINGS.get(status, "That was not done")
    retries = status == 503 and request.method == "GET"
    page = RequestContext(request).bare_page(
        "problem.html", status, heading=heading, message=message, retries=retries
    )
    page.headers.update(headers)
    return page


def _explained(error: Exception) -> tuple[int, str, Mapping[str, str]]:
    match error:
        case UnavailableError():
            # The cause names hosts and roles, and whoever is asking may not have logged in.
            _log.warning("%s", error)
            message = "The console cannot reach its database, so nothing can be shown or recorded now."
            return 503, message, {"Retry-After": "10"}
        case ToolwearError():
            return 400, str(error), {}
        case RequestValidationError():
            return 400, " ".join(_in_words(problem) for problem in error.errors()[:5]), {}
        case HTTPException():
            return error.status_code, _PLAIN_MESSAGES.get(error.detail, error.detail), error.headers or {}
    _log.error("A request failed.", exc_info=error)
    return 500, "This is a fault in toolwear. The console's log has the details.", {}


def _in_words(problem: Mapping[str, Any]) -> str:
    names = [str(part) for part in problem["loc"] if part not in ("body", "query", "path")]
    name = ascii(names[0][:50]).strip("'") if names and problem["type"] != "json_invalid" else "The body"
    return f"{name}: {problem['msg']}."
