"""JSON replies."""

import json
from collections.abc import Mapping
from typing import Any

import msgspec
from starlette.responses import Response

from sayso._core.record import Record
from sayso._core.values import truncate


def encode(value: Any) -> bytes:
    try:
        return msgspec.json.encode(value)
    except UnicodeEncodeError:  # a tool's result may hold half a surrogate pair
        return json.dumps(msgspec.to_builtins(value)).encode()


def json_reply(value: Any, status: int = 200, headers: Mapping[str, str] | None = None) -> Response:
    return Response(encode(value), status, headers, "application/json")


class Problem(Record, frozen=True, kw_only=True, omit_defaults=True):
    code: str
    message: str
    by: str | None = None  # in a conflict, who decided first
    field: int | str | None = None  # for the inbox's forms, the field that can't be read
    call_id: str | None = None  # in a conflict over a run, the call


class ErrorReply(Record, frozen=True, kw_only=True):
    error: Problem


def error_reply(status: int, code: str, message: str, error: Exception | None = None) -> Response:
    facts = {name: getattr(error, name, None) for name in ("by", "field", "call_id")}
    problem = Problem(code=code, message=truncate(message), **facts)
    headers = {"WWW-Authenticate": "Bearer"} if status == 401 else None
    return json_reply(ErrorReply(error=problem), status, headers)
