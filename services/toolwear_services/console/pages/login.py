"""Logging in and out. Where there is no login, people just give the name to record."""

import logging
import math
from datetime import timedelta
from typing import Annotated
from urllib.parse import quote

from fastapi import APIRouter, Form, HTTPException, Response
from fastapi.responses import RedirectResponse

from toolwear.core.errors import ToolwearError
from toolwear.shop.register.checks import checked_author
from toolwear_services.console.access.accounts import LONGEST_PASSWORD, plain_name
from toolwear_services.console.access.guard import NAME_COOKIE, SESSION_COOKIE
from toolwear_services.console.addresses import LOGIN, LOGOUT, own_address
from toolwear_services.console.request_context import CurrentContext, RequestContext

router = APIRouter()
_log = logging.getLogger(__name__)


@router.get(LOGIN)
def login_page(context: CurrentContext, back: str = "/", ended: bool = False) -> Response:
    return context.bare_page("login.html", back=own_address(back), ended=ended)


@router.post(LOGIN)
def log_in(
    context: CurrentContext,
    name: Annotated[str, Form(max_length=100)],
    password: Annotated[str, Form(max_length=LONGEST_PASSWORD)] = "",
    back: Annotated[str, Form()] = "/",
) -> Response:
    lasts = timedelta(hours=context.plant.console.session_h)
    if context.console.needs_login:
        cookie = SESSION_COOKIE, _session(context, plain_name(name), password, lasts)
    elif name.isprintable():
        cookie = NAME_COOKIE, quote(checked_author(name))
    else:
        raise ToolwearError("A name must be plain text.")
    response = RedirectResponse(own_address(back), 303)
    secure = context.request.scope["scheme"] == "https" or context.plant.console.behind_https_proxy
    response.set_cookie(
        *cookie, math.ceil(lasts.total_seconds()), secure=secure, httponly=True, samesite="lax"
    )
    return response


@router.post(LOGOUT)
def log_out(context: CurrentContext) -> Response:
    if secret := context.request.cookies.get(SESSION_COOKIE):
        context.console.accounts.log_out(secret)
    response = RedirectResponse(LOGIN, 303)
    response.delete_cookie(SESSION_COOKIE)
    return response


def _session(context: RequestContext, name: str, password: str, lasts: timedelta) -> str:
    console, address = context.console, context.request.client.host if context.request.client else ""
    with context.read():
        pass  # fails if the database is unavailable, before the try counts as a wrong one
    if wait_s := math.ceil(console.throttle.wait_s(name, address)):
        message = f"Too many wrong passwords. Try again in {math.ceil(wait_s / 60)} min."
        raise HTTPException(429, message, {"Retry-After": str(wait_s)})
    secret = console.accounts.log_in(name, password, lasts)
    if secret is None:
        # Without the name, which may be a misplaced password.
        _log.warning("A login from %s failed.", address)
        raise HTTPException(403, "That name and password do not match.")
    console.throttle.reset(name, address)
    return secret
