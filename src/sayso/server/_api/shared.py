"""What the API's routes share: their router, query parameters, and calls as replies."""

import functools
from collections.abc import Callable, Coroutine
from typing import Annotated, Any

from fastapi import APIRouter, Query, Request
from fastapi.routing import APIRoute
from starlette.responses import Response

from sayso._contract.bodies import API
from sayso._contract.views import call_view
from sayso._core.errors import InvalidInput, suggest
from sayso._core.model.call import Call
from sayso._core.values import truncate
from sayso.server._auth.caller import Caller
from sayso.server.replies import json_reply

Limit = Annotated[int, Query(ge=1, le=500)]
ChatId = Annotated[str | None, Query(alias="chatId")]
CURSOR_HEADER = "Sayso-Cursor"


def api_router(tag: str) -> APIRouter:
    return APIRouter(prefix=API, tags=[tag], route_class=_StrictRoute)


class _StrictRoute(APIRoute):
    """Refuses unknown query parameters, since a misspelt filter would seem to have been applied."""

    def get_route_handler(self) -> Callable[[Request], Coroutine[Any, Any, Response]]:
        handle = super().get_route_handler()
        # Every route takes `tenant`, which is applied when the caller is authenticated.
        known = [*(field.alias for field in self.dependant.query_params), "tenant"]

        async def check_and_handle(request: Request) -> Response:
            for name in request.query_params:
                if name not in known:
                    problem = f"This route has no query parameter {truncate(name, 60)!r}."
                    raise InvalidInput(f"{problem} {suggest(name, known)}")
                if len(request.query_params.getlist(name)) > 1:
                    raise InvalidInput(f"The query parameter {name} is given twice. Give it once.")
            return await handle(request)

        return check_and_handle


def call_reply(caller: Caller, found: Call | list[Call]) -> Response:
    view = functools.partial(call_view, with_steps=caller.token.role == "agent")
    return json_reply(view(found) if isinstance(found, Call) else list(map(view, found)))


async def until_disconnected(request: Request) -> None:
    while (await request.receive())["type"] != "http.disconnect":
        pass
