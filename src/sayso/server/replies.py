"""JSON replies."""

import json
from collections.abc import Mapping
from typing import Any

import msgspec
from starlette.responses import Response

from sayso._contract.views import Problem, problem_of
from sayso._core.record import Record


def encode(value: Any) -> bytes:
    try:
        return msgspec.json.encode(value)
    except UnicodeEncodeError:  # a tool's result may hold half a surrogate pair
        return json.dumps(msgspec.to_builtins(value)).encode()


def json_reply(value: Any, status: int = 200, headers: Mapping[str, str] | None = None) -> Response:
    return Response(encode(value), status, headers, "application/json")


class ErrorReply(Record, frozen=True, kw_only=True):
    error: Problem


def error_reply(status: int, code: str, message: str, error: Exception | None = None) -> Response:
    headers = {"WWW-Authenticate": "Bearer"} if status == 401 else None
    return json_reply(ErrorReply(error=problem_of(code, message, error)), status, headers)
