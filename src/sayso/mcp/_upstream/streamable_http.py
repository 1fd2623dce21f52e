"""The Streamable HTTP transport, in which each message is a POST with its own response."""

import asyncio
import contextlib
from collections.abc import AsyncIterator, Callable
from typing import Any

import httpx2

from sayso._system.lost_replies import may_be_lost
from sayso.mcp._wire import edit, headers, jsonrpc, sse
from sayso.mcp._wire.jsonrpc import Packet, text_of

from .base import Background, NoAnswer, NotSent
from .connection import Connection, Receive, SessionExpired

ACCEPTS = {"content-type": "application/json", "accept": f"application/json, {sse.MEDIA_TYPE}"}
_MOST_RECONNECTS = 3


class NotStreamable(NotSent):
    """The server has refused a POST in the way that one with the older HTTP+SSE transport does."""


class StreamableHttp:
    """`receive` gets the messages that belong to no request. `reset` says that some were lost."""

    def __init__(self, connection: Connection, receive: Receive, reset: Callable[[], None]) -> None:
        self._connection = connection
        self._receive = receive
        self._reset = reset
        self._session: dict[str, str] = {}  # the headers that a handshake settled
        self._listening: asyncio.Task[None] | None = None
        self._background = Background()

    async def post(self, packet: Packet, schema: Any, receive: Receive) -> None:
        """Send a message. For a request, give `receive` all that comes, up to the reply."""
        is_request = packet.method is not None and packet.id is not None
        if jsonrpc.is_stateless(packet):
            sent = headers.for_request(packet, schema)
        else:
            sent = {} if packet.method == "initialize" else self._session
        events = sse.Events()
        async with self._connection.open("POST", sent | ACCEPTS, packet.line) as response:
            if response.status_code == 404 and headers.SESSION in sent:
                raise SessionExpired(f"{self._connection.name} has ended the session")
            if packet.method == "notifications/initialized":
                self._listen()
            if not is_request:
                return

            def take(received: Packet) -> bool:
                is_reply = received.method is None and received.id == packet.id
                if is_reply and packet.method == "initialize":
                    self._begin_session(response, received)
                receive(received.on_stream_of(packet.id if packet.about is None else packet.about))
                return is_reply

            if not response.is_success or not sse.is_stream(response):
                take(await self._whole_reply(packet, response))
                return
            if await self._follow(response, events, take):
                return
        if jsonrpc.is_stateless(packet) or not await self._resume(events, take):
            raise NoAnswer(f"{self._connection.name} closed the connection before it answered")

    async def close(self) -> None:
        await self._background.close()
        if headers.SESSION in self._session:
            with contextlib.suppress(NoAnswer, TimeoutError):
                async with asyncio.timeout(1), self._connection.open("DELETE", self._session):
                    pass

    def _begin_session(self, response: httpx2.Response, reply: Packet) -> None:
        if isinstance(version := reply.at("result", "protocolVersion"), str):
            settled = {
                headers.VERSION: version,
                headers.SESSION: response.headers.get(headers.SESSION),
            }
            self._session = {
                name: text for name, text in settled.items() if text and text.isascii()
            }

    async def _whole_reply(self, request: Packet, response: httpx2.Response) -> Packet:
        body = bytearray()
        async for chunk in response.aiter_bytes():
            body += chunk
            if len(body) > jsonrpc.MAX_LINE:
                raise sse.TooLarge
        received, status = self._connection.read(bytes(body), quietly=True), response.status_code
        problem = self._connection.answered(response)
        if may_be_lost(response.status_code) and request.method == "tools/call":
            # A proxy may have made up the body.
            raise NoAnswer(f"{problem} ({text_of(received.message)})" if received else problem)
        if received and received.method is None and status not in (401, 403):
            if received.id == request.id:
                return received.with_status(status)
            if response.is_client_error and isinstance(received.at("error", "code"), int):
                return edit.with_id(received, request.id).with_status(status)
        if status in (400, 404, 405):
            raise NotStreamable(str(self._connection.refusal(response)))
        if response.is_client_error or response.is_redirect:
            raise self._connection.refusal(response)
        raise NoAnswer(f"{problem}, with no MCP reply")

    async def _follow(
        self, response: httpx2.Response, events: sse.Events, take: Callable[[Packet], bool]
    ) -> bool:
        """Read a stream until `take` has what it waits for. False if it ends before."""
        messages = events.read(response)
        with contextlib.suppress(httpx2.TransportError):
            async for data in messages:
                await self._connection.may_read.wait()
                if (received := self._connection.read(data)) and take(received):
                    await _drain(messages)
                    return True
        return False

    async def _resume(self, events: sse.Events, take: Callable[[Packet], bool]) -> bool:
        """Reconnect to a stream that the server closed early, and read on from its last event."""
        tries = 0
        while events.last_id and tries < _MOST_RECONNECTS:
            before = events.last_id
            await asyncio.sleep(events.retry)
            with contextlib.suppress(NotSent):
                async with self._connection.open("GET", self._stream_headers(events)) as response:
                    if not response.is_success:
                        break
                    if await self._follow(response, events, take):
                        return True
            tries = tries + 1 if events.last_id == before else 0
        return False

    def _listen(self) -> None:
        if self._listening:
            self._listening.cancel()
        self._listening = self._background.spawn(self._read_get_stream())

    async def _read_get_stream(self) -> None:
        def take(received: Packet) -> bool:
            self._receive(received)
            return False

        events, failures = sse.Events(), 0
        while True:
            failures += 1
            with contextlib.suppress(NoAnswer):
                async with self._connection.open("GET", self._stream_headers(events)) as response:
                    if response.is_success and sse.is_stream(response):
                        failures = 0
                        await self._follow(response, events, take)
                    elif not response.is_server_error and response.status_code != 409:
                        return  # it offers no such stream
            self._reset()
            await asyncio.sleep(min(max(events.retry, 0.1) * 2 ** min(failures, 8), 30))

    def _stream_headers(self, events: sse.Events) -> dict[str, str]:
        position = {"last-event-id": events.last_id} if events.last_id else {}
        return self._session | position | {"accept": sse.MEDIA_TYPE}


async def _drain(messages: AsyncIterator[bytes]) -> None:
    """Read a response to its end, so that its connection can be reused."""
    with contextlib.suppress(TimeoutError, httpx2.HTTPError, sse.TooLarge):
        async with asyncio.timeout(1):
            async for _ in messages:
                pass
