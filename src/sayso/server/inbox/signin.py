"""Signing in, with a one-time link or a person's token, and signing out."""

import re
from urllib.parse import parse_qs

from fastapi import APIRouter, Request
from starlette.concurrency import run_in_threadpool
from starlette.responses import RedirectResponse, Response

from ..._core.errors import Forbidden
from ..._service.tokens import SESSION_LIFE, Kind
from ..context import Person, read_body, site_of
from .rendering import render

router = APIRouter()


@router.get("/signin")
def follow_link(request: Request, code: str = "") -> Response:
    if not code:
        return _form(request, 200)
    return _open(request, code, "link", "") or _form(
        request, 401, "That link was used or has expired."
    )


@router.post("/signin")
async def submit_token(request: Request) -> Response:
    # There is no session yet to hold a CSRF token, so the browser's word on the origin must do.
    origin, fetched_from = request.headers.get("origin"), request.headers.get("sec-fetch-site")
    is_own = origin is None or origin.partition("://")[2] == request.headers.get("host")
    if not (fetched_from in ("same-origin", "none") or (fetched_from is None and is_own)):
        raise Forbidden("Sign in from the inbox's own page.")
    fields = parse_qs((await read_body(request, 8192)).decode(errors="replace"))
    token, back = (fields.get(name, [""])[0].strip() for name in ("token", "back"))
    response = await run_in_threadpool(_open, request, token, "token", back)
    return response or _form(request, 401, "That is not a valid approver's or admin's token.", back)


@router.post("/signout")
def sign_out(request: Request, caller: Person) -> Response:
    if caller.token.kind == "session":
        caller.service.tokens.close_session(caller.token)
    response = Response(status_code=204)
    response.delete_cookie(site_of(request).cookie, path=_home(request))
    return response


def problem_page(request: Request, status: int, message: str) -> Response:
    if status == 401:
        return _form(request, 401, back=request.url.path)
    return render(request, "problem.html", status, message=message, is_missing=status == 404)


def _form(request: Request, status: int, problem: str | None = None, back: str = "") -> Response:
    return render(request, "signin.html", status, problem=problem, back=back)


def _open(request: Request, secret: str, kind: Kind, back: str) -> Response | None:
    site, home = site_of(request), _home(request)
    session = site.service.tokens.open_session(secret, kind)
    if session is None:
        return None
    is_ours = back.startswith(home) and re.fullmatch(r"(/[\w.~-]+)+", back, re.ASCII)
    response = RedirectResponse(back if is_ours else home, 303)
    response.set_cookie(
        site.cookie,
        session.token,
        max_age=SESSION_LIFE,
        path=home,
        secure=request.url.scheme == "https",
        httponly=True,
        samesite="lax",  # so that a link from a message opens the request
    )
    return response


def _home(request: Request) -> str:
    return f"{request.scope.get('root_path', '')}/"
