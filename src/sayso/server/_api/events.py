"""The stream of events."""

import asyncio
import contextlib
from collections.abc import Awaitable, Callable
from typing import Annotated

from fastapi import Header, Query, Request
from starlette.concurrency import run_in_threadpool
from starlette.responses import Response
from starlette.types import Receive, Scope, Send

from sayso._core.errors import Error, InvalidInput
from sayso.server._auth.caller import Anyone, Caller, identify
from sayso.server.feed import Feed
from sayso.server.state import state_of

from .openapi import documented
from .shared import api_router, until_disconnected

router = api_router("Events")

HEARTBEAT = 15.0
SLOW_READER = 10.0
_CURSOR = r"^[0-9]{0,18}$"


class EventStream(Response):
    """Server-sent events for one caller, until they leave, fall behind or lose their credential."""

    media_type = "text/event-stream"

    def __init__(
        self, request: Request, caller: Caller, position: int, status_code: int = 200
    ) -> None:
        self.status_code = status_code
        self.background = None
        self.init_headers({"X-Accel-Buffering": "no"})
        self._request = request
        self._feed: Feed = state_of(request).feed
        self._caller = caller
        self._position = position

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        await send({"type": "http.response.start", "status": 200, "headers": self.raw_headers})
        tasks = [
            asyncio.create_task(self._stream(send)),
            asyncio.create_task(until_disconnected(self._request)),
        ]
        try:
            for ended in (await asyncio.wait(tasks, return_when=asyncio.FIRST_COMPLETED))[0]:
                ended.result()
        finally:
            for task in tasks:
                task.cancel()

    async def _stream(self, send: Send) -> None:
        async def write(text: bytes, *, more: bool = True) -> None:
            async with asyncio.timeout(SLOW_READER):
                await send({"type": "http.response.body", "body": text, "more_body": more})

        # However the stream ends, the client reconnects with its last id and misses nothing.
        with contextlib.suppress(TimeoutError):
            with contextlib.suppress(Error):
                await self._follow(write)
            await write(b"", more=False)

    async def _follow(self, write: Callable[[bytes], Awaitable[None]]) -> None:
        agent, clock = self._caller.ledger.actor.agent, asyncio.get_running_loop().time
        # An embed token opens its holder's queue only, so it is not told about other calls.
        is_embedded = self._caller.token.kind == "embed"
        with self._feed.following(self._caller.tenant, agent) as signal:
            await write(b"retry: 1000\nid: %d\n: connected\n\n" % self._position)
            checked_at = clock()
            while self._feed.is_open:
                if clock() - checked_at >= HEARTBEAT:
                    if not await self._is_still_valid():
                        break
                    checked_at = clock()
                    await write(b": still here\n\n")
                if frames := await self._feed.after(self._position):
                    is_private = not agent and any(frame.audience for frame in frames)
                    if is_private and not await self._is_still_valid():
                        break
                    self._position, actor = frames[-1].position, self._caller.ledger.actor
                    for frame in frames:
                        if actor.sees(frame.tenant, frame.agent, frame.audience):
                            await write(b": changed\n\n" if is_embedded else frame.events)
                else:
                    await signal.await_(max(0, checked_at + HEARTBEAT - clock()))

    async def _is_still_valid(self) -> bool:
        """Check the caller's credential again, and pick up any change of role or groups."""
        ledger = state_of(self._request).ledger
        caller = await run_in_threadpool(
            identify, ledger, self._caller.secret, self._caller.token.kind
        )
        if caller:
            self._caller = caller._replace(ledger=caller.ledger.within(self._caller.tenant))
        return caller is not None


@router.get("/events", response_class=EventStream, **documented())
def events(
    request: Request,
    caller: Anyone,
    cursor: Annotated[str, Query(pattern=_CURSOR)] = "",
    last_event_id: Annotated[str, Header(pattern=_CURSOR)] = "",
) -> Response:
    """Server-sent events, from `Last-Event-ID`, else from a snapshot's `cursor`, else from now.

    A `request` event holds a request's current state. A `call` event says what happened to a call.
    """
    latest = state_of(request).feed.cursor()
    position = int(last_event_id or cursor or latest)
    if position > latest:
        raise InvalidInput("That cursor is ahead of this ledger. Take a new snapshot.")
    return EventStream(request, caller, position)
