"""Calls as replies."""

import functools

from starlette.responses import Response

from sayso._contract.views import call_view
from sayso._core.model.call import Call
from sayso.server._auth.caller import Caller
from sayso.server.replies import json_reply


def call_reply(caller: Caller, found: Call | list[Call]) -> Response:
    view = functools.partial(call_view, with_steps=caller.token.role == "agent")
    return json_reply(view(found) if isinstance(found, Call) else list(map(view, found)))
