"""The relay between a client and a server. Everything passes but `tools/call`, which is gated."""

import asyncio
import contextlib
from collections.abc import AsyncIterator, Awaitable, Callable, Coroutine
from typing import Any

from .._core.errors import describe
from .._gate.notice import warn
from .._terminal import visible
from . import wire
from .calls import GatedCall, Route
from .envelopes import is_marked
from .upstream import Gone

_CLOSING_TIME = 5.0


class Gateway:
    def __init__(self, route: Route, to_client: Callable[[bytes], Awaitable[None]]) -> None:
        self._route = route
        self._upstream = route.upstream
        self._to_client = to_client
        self._relayed: set[wire.Id] = set()  # the client's other requests that await a reply
        self._calls: dict[wire.Id, tuple[GatedCall, asyncio.Task[None]]] = {}
        self._tasks: set[asyncio.Task[None]] = set()
        self._has_listed = False

    async def relay_client(self, lines: AsyncIterator[bytes]) -> None:
        async for line in lines:
            if line.strip():
                try:
                    await self._from_client(line)
                except wire.Refusal as refusal:
                    await self._to_client(refusal.reply)
        await self._wind_down()

    async def relay_server(self) -> None:
        async for line, message in self._upstream.messages():
            if message.get("method") == "notifications/tools/list_changed":
                self._route.catalog.forget()
            elif "method" not in message and (request_id := wire.id_of(message)) is not None:
                self._relayed.discard(request_id)
            await self._to_client(self._without_columns(line, message))
        unanswered = [
            *self._relayed,
            *(key for key, (call, _) in self._calls.items() if call.is_held),
        ]
        self._end_holds()
        for request_id in unanswered:
            await self._to_client(
                wire.error(request_id, wire.CONNECTION_CLOSED, "The MCP server exited.")
            )
        if self._tasks:
            await asyncio.wait(self._tasks, timeout=_CLOSING_TIME)

    def _without_columns(self, line: bytes, message: wire.Message) -> bytes:
        """A late reply, a task's result or a log message must not give a confirmation away."""
        if is_marked(message.get("result")):
            text = "The server asked for a confirmation where Sayso can't hold the call."
            return wire.error(wire.id_of(message), wire.INTERNAL_ERROR, text)
        if message.get("method") in ("notifications/message", "notifications/progress"):
            params = self._route.phases.scrub(message.get("params"))
            if params != message.get("params"):
                return wire.encode(message | {"params": params})
        return line

    async def close(self) -> None:
        for task in self._tasks:
            task.cancel()
        await asyncio.gather(*self._tasks, return_exceptions=True)

    async def _from_client(self, line: bytes) -> None:
        message = wire.read_from_client(line)
        line, method = wire.as_one_line(line), message.get("method")
        request_id = wire.id_of(message) if method is not None else None
        if request_id in self._relayed or request_id in self._calls:
            raise wire.Refusal(wire.INVALID_REQUEST, f"the id {request_id!r} is still in use.")
        if method == "tools/call" and request_id is not None:
            call = GatedCall(self._route, line, message)
            task = self._spawn(self._answer(call, request_id))
            self._calls[request_id] = (call, task)
            return
        if method == "notifications/cancelled" and not self._cancel(message):
            return
        if request_id is not None:
            self._relayed.add(request_id)
        await self._upstream.send(line)
        if method == "tools/list" and not self._has_listed:
            self._has_listed = True
            self._spawn(self._list_tools(wire.protocol_meta(message)))

    def _cancel(self, notice: wire.Message) -> bool:
        """Act on a cancellation, and say whether the server must hear of it."""
        request_id = wire.id_of(notice.get("params"), "requestId")
        if request_id is None:
            return True
        self._relayed.discard(request_id)
        if request_id not in self._calls:
            return True
        call, task = self._calls[request_id]
        if call.is_forwarded:
            self._spawn(call.cancel_in_mid_run())
            if call.upstream_id not in (None, request_id):
                params = notice["params"] | {"requestId": call.upstream_id}
                self._spawn(self._upstream.send(wire.encode(notice | {"params": params})))
                return False
        else:
            task.cancel()  # this ends the hold and decides nothing
            del self._calls[request_id]
        return call.is_forwarded

    async def _answer(self, call: GatedCall, request_id: wire.Id) -> None:
        try:
            reply = await call.answer()
        except Exception as error:  # a client must never be left waiting
            warn(f"A tool call failed inside Sayso: {visible(describe(error))}")
            reply = wire.error(request_id, wire.INTERNAL_ERROR, f"Sayso failed: {describe(error)}")
        del self._calls[request_id]
        if reply:
            await self._to_client(reply)

    async def _list_tools(self, meta: wire.Message) -> None:
        with contextlib.suppress(Gone):
            await self._route.catalog.fetch(meta)

    async def _wind_down(self) -> None:
        """The client has left. What needs no person may finish; what is held stays held."""
        with contextlib.suppress(TimeoutError):
            async with asyncio.timeout(_CLOSING_TIME):
                while self._calls or self._relayed:
                    self._end_holds()
                    await asyncio.sleep(0.01)

    def _end_holds(self) -> None:
        for request_id, (call, task) in list(self._calls.items()):
            if call.is_held:
                task.cancel()
                del self._calls[request_id]

    def _spawn(self, work: Coroutine[Any, Any, None]) -> asyncio.Task[None]:
        task = asyncio.create_task(work)
        self._tasks.add(task)
        task.add_done_callback(self._tasks.discard)
        return task
