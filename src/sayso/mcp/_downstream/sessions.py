"""The clients of the HTTP gateway, and which of a client's open responses each message goes on."""

import asyncio
import contextlib
import itertools
import secrets
import time
from collections import deque

from sayso._core.errors import Conflict
from sayso.mcp._gateway.gateway import Gateway
from sayso.mcp._gateway.settings import Settings
from sayso.mcp._upstream.base import Upstream
from sayso.mcp._wire import edit, jsonrpc
from sayso.mcp._wire.jsonrpc import Packet

_MOST_UNREAD = 2 * jsonrpc.MAX_LINE
_MOST_KEPT = 100
_TOKEN = ("params", "_meta", "progressToken")
_SUBSCRIPTION = f"{jsonrpc.META}subscriptionId"
_MOST_SESSIONS = 100
_IDLE_TIME = 1800.0
_STATELESS = ""


class Stream:
    """The messages for one HTTP response. `request` is None for a GET."""

    def __init__(self, request: Packet | None) -> None:
        self.request = request
        self.is_closed = False
        self._packets: deque[Packet] = deque()
        self._unread = 0
        self._changed = asyncio.Event()

    def put(self, packet: Packet) -> None:
        self._packets.append(packet)
        self._unread += len(packet.line)
        self._changed.set()
        if self._unread > _MOST_UNREAD:
            self._packets.clear()
            self.close()

    def close(self) -> None:
        self.is_closed = True
        self._changed.set()

    async def next(self, timeout: float) -> Packet | None:
        """The next message, or None if the stream is closed or stays quiet for `timeout`."""
        if not self._packets and not self.is_closed:
            self._changed.clear()
            timer = asyncio.get_running_loop().call_later(timeout, self._changed.set)
            try:
                await self._changed.wait()
            finally:
                timer.cancel()
        if not self._packets:
            return None
        self._unread -= len(self._packets[0].line)
        return self._packets.popleft()


class Session:
    """One client's session, which began with a handshake. It has its own gateway and server."""

    def __init__(self, settings: Settings, upstream: Upstream) -> None:
        # The open responses by request id. The key None holds the GET stream.
        self._streams: dict[jsonrpc.Id | None, Stream] = {}
        self._undelivered: deque[Packet] = deque(maxlen=_MOST_KEPT)
        self._used_at = time.monotonic()
        self.ending = asyncio.Event()
        self.gateway = Gateway(settings, upstream, self._deliver)
        upstream.ended.add_done_callback(lambda _: self.ending.set())

    @property
    def idle_for(self) -> float:
        return 0 if self._streams else time.monotonic() - self._used_at

    def request(self, request: Packet, client: str) -> Stream:
        if request.id in self._streams:
            raise jsonrpc.id_in_use(request.id)
        stream = self._streams[request.id] = Stream(request)
        try:
            self.gateway.from_client(request, client)
        except jsonrpc.Refusal:
            del self._streams[request.id]
            raise
        return stream

    def pass_on(self, packet: Packet) -> None:
        """Pass on a notification or a reply."""
        self._used_at = time.monotonic()
        self.gateway.from_client(packet)
        cancelled = jsonrpc.cancelled_id(packet)
        if cancelled is not None and cancelled in self._streams:
            self._streams.pop(cancelled).close()

    def listen(self) -> Stream:
        if earlier := self._streams.get(None):
            earlier.close()
        stream = self._streams[None] = Stream(None)
        while self._undelivered:
            stream.put(self._undelivered.popleft())
        return stream

    def release(self, stream: Stream) -> None:
        """Forget a stream whose response has ended, whether or not the reply was sent."""
        self._used_at = time.monotonic()
        for key in [key for key, each in self._streams.items() if each is stream]:
            del self._streams[key]
            if key is not None:
                self._abandon(key)

    async def close(self) -> None:
        try:
            await self.gateway.drain()
        finally:
            for stream in self._streams.values():
                if stream.request:
                    text = "Sayso stopped before the MCP server answered. It may have taken effect."
                    stream.put(jsonrpc.error(stream.request.id, jsonrpc.CONNECTION_CLOSED, text))
                stream.close()
            await self.gateway.close()

    def _abandon(self, request_id: jsonrpc.Id) -> None:
        self.gateway.disconnect(request_id)

    def _deliver(self, packet: Packet) -> None:
        if packet.method is None:
            if packet.id is not None and (stream := self._streams.pop(packet.id, None)):
                stream.put(packet)
                stream.close()
        elif stream := self._stream_for(packet):
            stream.put(packet)
        else:
            self._undelivered.append(packet)

    def _stream_for(self, packet: Packet) -> Stream | None:
        """Choose a stream for a server's message, which on stdio does not name its request."""
        if packet.about is not None and packet.about in self._streams:
            return self._streams[packet.about]
        requests = [(each, each.request) for each in self._streams.values() if each.request]
        if (token := packet.at("params", "progressToken")) is not None:
            return next((each for each, sent in requests if sent.at(*_TOKEN) == token), None)
        open_ones = [each for each, sent in requests if sent.method != "initialize"]
        if open_ones and (packet.id is not None or packet.method == "notifications/message"):
            return open_ones[-1]
        return self._streams.get(None) or (open_ones[-1] if open_ones else None)


class StatelessSession(Session):
    """The session that all stateless clients share. It makes their ids and tokens unique."""

    def __init__(self, settings: Settings, upstream: Upstream) -> None:
        super().__init__(settings, upstream)
        self._ids = itertools.count(1)

    def request(self, request: Packet, client: str) -> Stream:
        own_id = next(self._ids)
        renamed = edit.with_id(request, own_id)
        if request.at(*_TOKEN) is not None:
            renamed = edit.put(renamed, _TOKEN, own_id)
        stream = self._streams[own_id] = Stream(request)
        self.gateway.from_client(renamed, client)
        return stream

    def _abandon(self, request_id: jsonrpc.Id) -> None:
        self.gateway.from_client(
            jsonrpc.packet(method=jsonrpc.CANCELLED, params={"requestId": request_id})
        )

    def _deliver(self, packet: Packet) -> None:
        own_id = self._owner_of(packet)
        stream = None if own_id is None else self._streams.get(own_id)
        if stream is None or stream.request is None:
            return
        request = stream.request
        for part in ("params", "result"):
            if packet.at(part, "_meta", _SUBSCRIPTION) is not None:
                packet = edit.put(packet, (part, "_meta", _SUBSCRIPTION), request.id)
        if packet.method == "notifications/progress":
            packet = edit.put(packet, ("params", "progressToken"), request.at(*_TOKEN))
        if packet.method is None:
            stream.put(edit.with_id(packet, request.id))
        elif packet.method != jsonrpc.CANCELLED:
            stream.put(packet)
            return
        self._streams.pop(own_id).close()

    def _owner_of(self, packet: Packet) -> jsonrpc.Id | None:
        if packet.method is None:
            return packet.id
        params = packet.at("params")
        for named in (
            packet.about,
            jsonrpc.id_of(jsonrpc.dig(params, "_meta"), _SUBSCRIPTION),
            jsonrpc.id_of(params, "progressToken"),
            jsonrpc.id_of(params, "requestId"),
        ):
            if named is not None:
                return named
        if packet.method != "notifications/message":
            return None
        level = ("params", "_meta", f"{jsonrpc.META}logLevel")
        logging = [key for key, s in self._streams.items() if s.request and s.request.at(*level)]
        return logging[0] if len(logging) == 1 else None  # if in doubt, send it to nobody


class Sessions:
    """All the open sessions. Ending a session also stops its server."""

    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self._open: dict[str, Session] = {}
        self._starting = asyncio.Lock()
        self._closers: set[asyncio.Task[None]] = set()

    def find(self, session_id: str) -> Session | None:
        found = self._open.get(session_id)
        return found if found and not found.ending.is_set() else None

    async def begin(self) -> tuple[str, Session]:
        async with self._starting:
            live = [each for each in self._open.values() if not each.ending.is_set()]
            if len(live) >= _MOST_SESSIONS:
                idlest = max(live, key=lambda each: each.idle_for)
                if not idlest.idle_for:
                    raise Conflict(f"All {_MOST_SESSIONS} sessions are in use. Close one.")
                idlest.ending.set()
            session_id = secrets.token_urlsafe(24)
            return session_id, await self._start(session_id, Session)

    async def stateless(self) -> Session:
        if found := self.find(_STATELESS):
            return found
        async with self._starting:
            return self.find(_STATELESS) or await self._start(_STATELESS, StatelessSession)

    async def close(self) -> None:
        for session in self._open.values():
            session.ending.set()
        if self._closers:
            await asyncio.wait(self._closers)

    async def _start(self, session_id: str, kind: type[Session]) -> Session:
        session = self._open[session_id] = kind(self._settings, await self._settings.connect())
        closer = asyncio.create_task(self._close_when_over(session_id, session))
        self._closers.add(closer)
        closer.add_done_callback(self._closers.discard)
        return session

    async def _close_when_over(self, session_id: str, session: Session) -> None:
        try:
            while not session.ending.is_set() and session.idle_for < _IDLE_TIME:
                with contextlib.suppress(TimeoutError):
                    await asyncio.wait_for(session.ending.wait(), _IDLE_TIME / 10)
        finally:
            if self._open.get(session_id) is session:
                del self._open[session_id]
            await session.close()
