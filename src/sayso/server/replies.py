"""JSON replies."""

import json
from collections.abc import Mapping
from typing import Any

import msgspec
from fastapi import Request
from msgspec.structs import replace
from starlette.responses import Response

from sayso._contract.bodies import RECORD_TYPE
from sayso._contract.views import call_view
from sayso._core.model.call import Call


def encode(value: Any) -> bytes:
    try:
        return msgspec.json.encode(value)
    except UnicodeEncodeError:  # a tool's result may hold half a surrogate pair
        return json.dumps(msgspec.to_builtins(value)).encode()


def json_reply(value: Any, status: int = 200, headers: Mapping[str, str] | None = None) -> Response:
    return Response(encode(value), status, headers, "application/json")


def wants_records(request: Request) -> bool:
    return request.headers.get("accept") == RECORD_TYPE


def record_of(call: Call) -> Call:
    """That a call has secrets is told. What they are is not, even encrypted."""
    return replace(call, sealed=dict.fromkeys(call.sealed, "")) if call.sealed else call


def call_reply(request: Request, found: Call | list[Call]) -> Response:
    def shape(call: Call) -> object:
        if not wants_records(request):
            return call_view(call)
        # A step's result may repeat a secret, and only the agent needs it.
        return record_of(call if request.state.is_agent else replace(call, steps=()))

    return json_reply(shape(found) if isinstance(found, Call) else list(map(shape, found)))
