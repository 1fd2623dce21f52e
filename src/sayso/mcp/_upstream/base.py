"""The interface to the real server, whatever its transport."""

import asyncio
import itertools
from abc import ABC, abstractmethod
from collections.abc import Awaitable, Callable, Coroutine
from typing import Any

from sayso._gate.running.waiting import warn
from sayso._system.ids import new_id
from sayso._system.terminal import visible
from sayso.mcp._wire import jsonrpc
from sayso.mcp._wire.jsonrpc import Packet

LATE_RESULT_TIME = 120.0  # how many seconds to await the reply to a request that was cancelled


class NoAnswer(Exception):
    """The server will not answer a request, which it may have acted on."""


class NotSent(NoAnswer):
    """The request did not reach the server, or was refused unread, so it had no effect."""


class SignInNeeded(NotSent):
    """A person must sign in first. `sign_in` opens their browser, and waits for them."""

    def __init__(self, problem: str, sign_in: Callable[[], Awaitable[None]]) -> None:
        super().__init__(problem)
        self.sign_in = sign_in


class Upstream(ABC):
    """A connection to the real server.

    Its messages go to `on_message`, except for the replies that `exchange` waits for.
    """

    def __init__(self) -> None:
        self.on_message: Callable[[Packet], None] = lambda _: None
        # Called when the server may have changed, so that cached answers are dropped.
        self.on_reset: Callable[[], None] = lambda: None
        self.ended: asyncio.Future[str] = asyncio.get_running_loop().create_future()
        self._expected: dict[jsonrpc.Id, asyncio.Future[Packet]] = {}
        self._own_prefix = f"sayso-{new_id()[:8]}-"
        self._own_ids = itertools.count(1)

    @abstractmethod
    def send(self, packet: Packet, schema: Any = None) -> None:
        """Send a message. For a tool call, `schema` describes its arguments."""

    @abstractmethod
    def pause(self, is_paused: bool) -> None:
        """Stop or resume reading from the server, so that a slow client can keep up."""

    @abstractmethod
    async def stop(self) -> int:
        """Close the connection, and return the server's exit status."""

    async def exchange(self, request: Packet, schema: Any = None) -> Packet:
        """Send a request and return its reply, which is not relayed to the client."""
        if self.ended.done():
            raise NotSent(self.ended.result())
        assert request.id is not None
        reply: asyncio.Future[Packet] = asyncio.get_running_loop().create_future()
        self._expected[request.id] = reply
        try:
            self.send(request, schema)
            return await reply
        finally:
            del self._expected[request.id]

    def new_id(self) -> str:
        return f"{self._own_prefix}{next(self._own_ids)}"

    async def request(
        self, method: str, params: jsonrpc.Message, meta: jsonrpc.Message | None = None
    ) -> Packet:
        """Make a request of the gateway's own, and return its reply."""
        params = params | {"_meta": meta} if meta else params
        return await self.exchange(jsonrpc.packet(id=self.new_id(), method=method, params=params))

    def _receive(self, packet: Packet) -> None:
        request_id = packet.id if packet.method is None else None
        if request_id is not None and (expected := self._expected.get(request_id)):
            if not expected.done():
                expected.set_result(packet)
        elif not self._is_own(request_id):
            self.on_message(packet)

    def fail(self, packet: Packet, problem: NoAnswer) -> None:
        """Answer a request with an error, in place of the server."""
        request_id = None if packet.method is None else packet.id
        if request_id is None:
            return
        if expected := self._expected.get(request_id):
            if not expected.done():
                expected.set_exception(problem)
        elif not self._is_own(request_id):
            self.on_message(
                jsonrpc.error(request_id, jsonrpc.CONNECTION_CLOSED, f"Sayso: {problem}.")
            )

    def _end(self, why: str) -> None:
        if not self.ended.done():
            self.ended.set_result(why)
        for reply in self._expected.values():
            if not reply.done():
                reply.set_exception(NoAnswer(f"{why} before it answered"))

    def _is_own(self, request_id: jsonrpc.Id | None) -> bool:
        return isinstance(request_id, str) and request_id.startswith(self._own_prefix)


def read_packet(text: bytes) -> Packet | None:
    packet = jsonrpc.read_from_server(text)
    if packet is None and (shown := text[:200].decode(errors="replace").strip()):
        warn(f"The MCP server sent something that is not MCP: {visible(shown)}")
    return packet


class Background:
    """Tasks that are cancelled when their owner closes."""

    def __init__(self) -> None:
        self._tasks: set[asyncio.Task[None]] = set()

    def spawn(self, work: Coroutine[Any, Any, None]) -> asyncio.Task[None]:
        task = asyncio.create_task(work)
        self._tasks.add(task)
        task.add_done_callback(self._tasks.discard)
        return task

    async def close(self) -> None:
        for task in self._tasks:
            task.cancel()
        await asyncio.gather(*self._tasks, return_exceptions=True)
