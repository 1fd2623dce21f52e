"""Turning errors into replies: {"error": {"code", "message"}} for the API, and HTML for pages."""

from fastapi import FastAPI, Request
from fastapi.exceptions import RequestValidationError
from starlette.exceptions import HTTPException
from starlette.responses import Response

from sayso._contract.bodies import API
from sayso._core import errors
from sayso._system.bodies import TooLarge

from ._auth.caller import Unauthenticated
from ._inbox.signin import problem_page
from .replies import error_reply

_STATUS: dict[type[errors.Error], int] = {
    TooLarge: 413,
    errors.InvalidInput: 400,
    Unauthenticated: 401,
    errors.TooManyPending: 429,
    errors.Forbidden: 403,
    errors.NotFound: 404,
    errors.Conflict: 409,
    errors.PolicyError: 503,
    errors.LedgerError: 503,
}


def install(app: FastAPI) -> None:
    for kind in (errors.Error, HTTPException, RequestValidationError, Exception):
        app.add_exception_handler(kind, _handle)


async def _handle(request: Request, error: Exception) -> Response:
    status, code, message = _classify(error)
    is_api = request.url.path.startswith(request.scope.get("root_path", "") + API)
    if request.method == "GET" and not is_api and "text/html" in request.headers.get("accept", ""):
        return problem_page(request, status, code, message)
    response = error_reply(status, code, message, error)
    response.headers.update(getattr(error, "headers", None) or {})
    return response


def _classify(error: Exception) -> tuple[int, str, str]:
    if isinstance(error, errors.Error):
        status = next((each for kind, each in _STATUS.items() if isinstance(error, kind)), 500)
        return status, error.code, str(error)
    if isinstance(error, RequestValidationError):
        problems = (f"{each['loc'][-1]}: {each['msg']}" for each in error.errors())
        return 400, errors.InvalidInput.code, "; ".join(problems)
    if isinstance(error, HTTPException):
        return error.status_code, error.detail.lower().replace(" ", "_"), f"{error.detail}."
    return 500, "internal_error", "Sayso failed. The server's log says why."
