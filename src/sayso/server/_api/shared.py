"""What several routes share: query parameters, calls as replies, and noticing a disconnect."""

import functools
from typing import Annotated

from fastapi import Query, Request
from starlette.responses import Response

from sayso._contract.views import call_view
from sayso._core.model.call import Call
from sayso.server._auth.caller import Caller
from sayso.server.replies import json_reply

Limit = Annotated[int, Query(ge=1, le=500)]
ChatId = Annotated[str | None, Query(alias="chatId")]
CURSOR_HEADER = "Sayso-Cursor"


def call_reply(caller: Caller, found: Call | list[Call]) -> Response:
    view = functools.partial(call_view, with_steps=caller.token.role == "agent")
    return json_reply(view(found) if isinstance(found, Call) else list(map(view, found)))


async def until_disconnected(request: Request) -> None:
    while (await request.receive())["type"] != "http.disconnect":
        pass
