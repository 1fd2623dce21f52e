"""A server that is reached over HTTP. This keeps its session alive, whatever the transport."""

import asyncio
from typing import Any

from sayso.mcp._wire import edit, jsonrpc
from sayso.mcp._wire.jsonrpc import Packet

from .base import LATE_RESULT_TIME, Background, NoAnswer, NotSent, SignInNeeded, Upstream
from .connection import Connection, Receive, SessionExpired
from .http_sse import HttpSse
from .streamable_http import NotStreamable, StreamableHttp


class RemoteServer(Upstream):
    """`sign_in_time` is how long a request waits for a sign-in. With None, no browser is opened."""

    def __init__(self, connection: Connection, *, is_sse: bool, sign_in_time: float | None) -> None:
        super().__init__()
        self._connection = connection
        self._sign_in_time = sign_in_time
        kind = HttpSse if is_sse else StreamableHttp
        self._transport = kind(connection, self._receive, self._reset)
        self._is_transport_known = is_sse
        self._initialize: Packet | None = None  # the client's, to begin a new session with
        self._sessions = 0
        self._handshake: asyncio.Task[None] | None = None  # what later messages wait for
        self._renewing = asyncio.Lock()
        self._requests: dict[jsonrpc.Id, tuple[Packet, asyncio.Task[None]]] = {}
        self._background = Background()

    def send(self, packet: Packet, schema: Any = None) -> None:
        if packet.method == jsonrpc.CANCELLED and not self._cancel(packet):
            return
        task = self._background.spawn(self._deliver(packet, schema, self._handshake))
        if packet.method in ("initialize", "notifications/initialized"):
            self._handshake = task
        if packet.method is not None and (request_id := packet.id) is not None:
            self._requests[request_id] = (packet, task)

    def pause(self, is_paused: bool) -> None:
        (self._connection.may_read.clear if is_paused else self._connection.may_read.set)()

    async def stop(self) -> int:
        await self._background.close()
        await self._transport.close()
        await self._connection.close()
        return 0

    def _reset(self) -> None:
        self.on_reset()

    def _cancel(self, notice: Packet) -> bool:
        """Handle a cancel, and return whether to send it on.

        A stateless request is cancelled by closing its stream instead.
        """
        request_id = jsonrpc.cancelled_id(notice)
        if request_id is None or request_id not in self._requests:
            return self._initialize is not None
        request, task = self._requests.pop(request_id)
        if not jsonrpc.is_stateless(request):
            asyncio.get_running_loop().call_later(LATE_RESULT_TIME, task.cancel)
            return True
        task.cancel()
        if request_id in self._expected:
            self.fail(request, NoAnswer("it was cancelled while it ran"))
        return False

    async def _deliver(self, packet: Packet, schema: Any, after: asyncio.Task[None] | None) -> None:
        def receive(received: Packet) -> None:
            if received.method is None and received.id == packet.id:
                self._forget(packet)
                if packet.method == "initialize" and received.at("result"):
                    self._initialize = packet
            self._receive(received)

        try:
            if after and not after.done():
                await asyncio.wait([after])
            try:
                await self._post_in_session(packet, schema, receive)
            except SignInNeeded as need:
                await self._sign_in(packet, need)
                await self._post_in_session(packet, schema, receive)
        except Exception as error:  # whatever it is, a client must not be left waiting
            # A request that is in neither was cancelled, and needs no answer.
            if packet.id in self._requests or packet.id in self._expected:
                known = error if isinstance(error, NoAnswer) else self._connection.broke(error)
                self.fail(packet, known)
        finally:
            self._forget(packet)

    def _forget(self, packet: Packet) -> None:
        if packet.id in self._requests and self._requests[packet.id][0] is packet:
            del self._requests[packet.id]

    async def _sign_in(self, packet: Packet, need: SignInNeeded) -> None:
        # Nobody expects a browser to open for a notification.
        if self._sign_in_time is None or packet.method is None or packet.id is None:
            raise need
        try:
            await asyncio.wait_for(need.sign_in(), self._sign_in_time)
        except TimeoutError:
            raise NotSent(f"{need}, or finish the sign-in that is open in the browser") from None
        if packet.id not in self._requests:
            raise NotSent("it was cancelled during the sign-in")

    async def _post_in_session(self, packet: Packet, schema: Any, receive: Receive) -> None:
        session = self._sessions
        try:
            await self._post(packet, schema, receive)
        except SessionExpired:  # a session can expire while a call is held
            await self._renew(session)
            await self._post(packet, schema, receive)

    async def _renew(self, expired: int) -> None:
        async with self._renewing:
            if self._sessions == expired and self._initialize:
                try:
                    again = edit.with_id(self._initialize, self.new_id())
                    await self._post(again, None, self._receive)
                    initialized = jsonrpc.packet(method="notifications/initialized")
                    await self._post(initialized, None, self._receive)
                except NotSent:
                    raise
                except NoAnswer as problem:
                    raise NotSent(str(problem)) from None
                self._sessions += 1
                self.on_reset()

    async def _post(self, packet: Packet, schema: Any, receive: Receive) -> None:
        try:
            await self._transport.post(packet, schema, receive)
        except NotStreamable:
            if self._is_transport_known or not await self._fall_back():
                raise
            await self._transport.post(packet, schema, receive)
        self._is_transport_known |= packet.id is not None

    async def _fall_back(self) -> bool:
        """Try the older transport, as the specification says to when a first POST is refused."""
        older = HttpSse(self._connection, self._receive, self._reset)
        try:
            await older.connect()
        except SignInNeeded:
            raise
        except NotSent:
            return False
        if isinstance(self._transport, HttpSse):  # another request has fallen back meanwhile
            await older.close()
        else:
            self._transport = older
        return True
