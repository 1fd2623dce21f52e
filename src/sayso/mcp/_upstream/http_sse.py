"""The older HTTP+SSE transport. One event stream is the session, and carries every reply."""

import asyncio
import contextlib
from collections.abc import Callable
from typing import Any

import httpx2

from sayso._system.lost_replies import may_be_lost
from sayso.mcp._wire import jsonrpc, sse
from sayso.mcp._wire.jsonrpc import Packet

from .base import Background, NoAnswer, NotSent
from .connection import Connection, Receive, SessionExpired

_OPENING_TIME = 30


class HttpSse:
    """`receive` gets the messages that belong to no request. `reset` says that some were lost."""

    def __init__(self, connection: Connection, receive: Receive, reset: Callable[[], None]) -> None:
        self._connection = connection
        self._receive = receive
        self._reset = reset
        self._endpoint: httpx2.URL | None = None  # where to post, while the stream is open
        self._has_session = False
        self._opening = asyncio.Lock()
        self._replies: dict[jsonrpc.Id, asyncio.Future[Packet | None]] = {}
        self._background = Background()

    async def connect(self) -> httpx2.URL:
        """Open the stream unless it is open, and return where to post."""
        async with self._opening:
            if self._endpoint is None:
                opened: asyncio.Future[httpx2.URL] = asyncio.get_running_loop().create_future()
                reading = self._background.spawn(self._read_stream(opened))
                try:
                    return await asyncio.wait_for(opened, _OPENING_TIME)
                except TimeoutError:
                    raise NotSent(f"{self._connection.name} named no endpoint in time") from None
                finally:
                    if opened.cancelled():
                        reading.cancel()
            return self._endpoint

    async def post(self, packet: Packet, schema: Any, receive: Receive) -> None:
        """Send a message. For a request, wait for the reply and give it to `receive`."""
        if self._endpoint is None and self._has_session and packet.method != "initialize":
            raise SessionExpired(f"{self._connection.name} has ended the session")
        endpoint = await self.connect()
        if packet.method is None or packet.id is None:
            await self._send(packet, endpoint)
            return
        self._has_session |= packet.method == "initialize"
        reply = self._replies[packet.id] = asyncio.get_running_loop().create_future()
        try:
            await self._send(packet, endpoint)
            if (received := await reply) is None:
                raise NoAnswer(f"{self._connection.name} closed the connection before it answered")
        finally:
            del self._replies[packet.id]
        receive(received.on_stream_of(packet.id if packet.about is None else packet.about))

    async def close(self) -> None:
        await self._background.close()

    async def _send(self, packet: Packet, endpoint: httpx2.URL) -> None:
        sent = {"content-type": "application/json"}
        async with self._connection.open("POST", sent, packet.line, endpoint) as response:
            if may_be_lost(response.status_code):
                raise NoAnswer(self._connection.answered(response))
            if response.status_code == 404:
                await self._background.close()
                raise SessionExpired(f"{self._connection.name} has ended the session")
            if not response.is_success:
                raise self._connection.refusal(response)

    async def _read_stream(self, opened: asyncio.Future[httpx2.URL]) -> None:
        problem = NotSent(f"{self._connection.name} named no endpoint. Check its URL")
        try:
            async with self._connection.open("GET", {"accept": sse.MEDIA_TYPE}) as response:
                if not response.is_success:
                    raise self._connection.refusal(response)
                async for event in sse.events_of(response):
                    if event.event == "endpoint" and not opened.done():
                        self._endpoint = self._checked_endpoint(event.data)
                        opened.set_result(self._endpoint)
                    elif event.event == "message" and event.data.strip():
                        await self._connection.may_read.wait()
                        self._take(f"{event.data}\n".encode())
        except NoAnswer as error:
            problem = error if isinstance(error, NotSent) else NotSent(str(error))
        finally:
            self._endpoint = None
            if not opened.done():
                opened.set_exception(problem)
            for reply in self._replies.values():
                if not reply.done():
                    reply.set_result(None)
            self._reset()

    def _checked_endpoint(self, text: str) -> httpx2.URL:
        with contextlib.suppress(httpx2.InvalidURL):
            if self._connection.is_own(url := self._connection.url.join(text.strip())):
                return url
        raise NotSent(f"{self._connection.name} named an endpoint that is not on the same origin")

    def _take(self, data: bytes) -> None:
        if not (packet := self._connection.read(data)):
            return
        request_id = packet.id if packet.method is None else None
        if request_id is None or request_id not in self._replies:
            self._receive(packet)
        elif not self._replies[request_id].done():
            self._replies[request_id].set_result(packet)
