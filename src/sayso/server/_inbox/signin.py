"""Signing in, with a one-time link, an invitation or a person's token, and signing out."""

import re
from urllib.parse import parse_qs

from fastapi import APIRouter, Request
from starlette.concurrency import run_in_threadpool
from starlette.responses import RedirectResponse, Response

from sayso._contract.records import SESSION_LIFE, Kind, NewToken, Token
from sayso._core.errors import Forbidden
from sayso.server._auth.body import read_body
from sayso.server._auth.caller import Person, Removed
from sayso.server.state import state_of

from .rendering import render

router = APIRouter()

_REFUSALS: dict[Kind, str] = {
    "link": "That link was used or has expired.",
    "invitation": "That link was used, was withdrawn or has expired. Ask for another.",
    "token": "That is not a valid approver's or admin's token.",
}


@router.get("/signin")
def follow_link(request: Request, code: str = "") -> Response:
    """Sign in with the link that a server prints for its operator. Sent links use `/join`."""
    return _open(request, code, "link", "") if code else form(request, 200)


@router.post("/signin")
async def submit_token(request: Request) -> Response:
    token, back = await _fields(request, "token", "back")
    return await run_in_threadpool(_open, request, token, "token", back)


@router.get("/join")
def show_invitation(request: Request, code: str = "") -> Response:
    """Show an invitation without using it up, because mail scanners open links."""
    if invitation := _invitation(request, code):
        return render(request, "join.html", invitation=invitation, code=code)
    return refuse(request, "invitation", _REFUSALS["invitation"])


@router.post("/join")
async def accept_invitation(request: Request) -> Response:
    [code] = await _fields(request, "code")
    found = await run_in_threadpool(_invitation, request, code)
    if found and found.kind == "link":
        return await run_in_threadpool(_open, request, code, "link", "")
    return await run_in_threadpool(_open, request, code, "invitation", f"{_home(request)}account")


def _invitation(request: Request, code: str) -> Token | None:
    sessions = state_of(request).ledger.sessions
    found = sessions.find(code, "invitation") or sessions.find(code, "link")
    return found[0] if found else None


@router.post("/signout")
def sign_out(request: Request, caller: Person) -> Response:
    if caller.token.kind == "session":
        state_of(request).ledger.sessions.close(caller.token)
    response = Response(status_code=204)
    response.delete_cookie(state_of(request).cookie, path=_home(request))
    return response


def problem_page(request: Request, status: int, code: str, message: str) -> Response:
    if status == 401:
        return form(request, 401, message if code == Removed.code else None, request.url.path)
    return render(request, "problem.html", status, message=message, is_missing=status == 404)


def form(request: Request, status: int, problem: str | None = None, back: str = "") -> Response:
    has_provider = state_of(request).provider is not None
    return render(
        request, "signin.html", status, problem=problem, back=back, has_provider=has_provider
    )


def refuse(request: Request, method: str, problem: str, back: str = "") -> Response:
    address = request.client.host if request.client else None
    database = state_of(request).ledger.database
    database.log_refusal("sign-in", None, method=method, reason=problem, address=address)
    return form(request, 401, problem, back)


def welcome(request: Request, session: NewToken, back: str) -> Response:
    """Set the session's cookie, and redirect to the page that the person came from."""
    response = RedirectResponse(own_path(request, back), 303)
    life = (session.expires_at - session.created_at).total_seconds() if session.expires_at else 0
    set_cookie(
        request, response, state_of(request).cookie, session.token, int(life or SESSION_LIFE)
    )
    return response


def own_path(request: Request, path: str) -> str:
    """The path if it is one of this inbox's, and otherwise its front page."""
    is_ours = path.startswith(_home(request)) and re.fullmatch(r"(/[\w.~-]+)+", path, re.ASCII)
    return path if is_ours else _home(request)


def set_cookie(request: Request, response: Response, name: str, value: str, life: int) -> None:
    response.set_cookie(
        name,
        value,
        max_age=life,
        path=_home(request),
        secure=request.url.scheme == "https",
        httponly=True,
        samesite="lax",  # so that a link from a message opens the request
    )


async def _fields(request: Request, *names: str) -> list[str]:
    # There is no session yet to hold a CSRF token, so rely on the browser's origin headers.
    origin, fetched_from = request.headers.get("origin"), request.headers.get("sec-fetch-site")
    is_own = origin is None or origin.partition("://")[2] == request.headers.get("host")
    if not (fetched_from in ("same-origin", "none") or (fetched_from is None and is_own)):
        raise Forbidden("Sign in from the inbox's own page.")
    fields = parse_qs((await read_body(request, 8192)).decode(errors="replace"))
    return [fields.get(name, [""])[0].strip() for name in names]


def _open(request: Request, secret: str, kind: Kind, back: str) -> Response:
    sessions = state_of(request).ledger.sessions
    if session := sessions.open(secret, kind):
        return welcome(request, session, back)
    problem = str(Removed()) if sessions.was_removed(secret) else _REFUSALS[kind]
    return refuse(request, kind, problem, back)


def _home(request: Request) -> str:
    return f"{request.scope.get('root_path', '')}/"
