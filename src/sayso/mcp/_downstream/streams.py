"""One client over HTTP: its gateway, and which of its open responses each message goes on."""

import asyncio
import itertools
import time
from collections import deque

from sayso.mcp._gateway.gateway import Gateway
from sayso.mcp._gateway.settings import Settings
from sayso.mcp._upstream.base import Upstream
from sayso.mcp._wire import edit, jsonrpc
from sayso.mcp._wire.jsonrpc import Packet

_MOST_UNREAD = 2 * jsonrpc.MAX_LINE
_MOST_KEPT = 100
_TOKEN = ("params", "_meta", "progressToken")
_SUBSCRIPTION = f"{jsonrpc.META}subscriptionId"


class Stream:
    """The messages for one HTTP response. `request` is None for a GET."""

    def __init__(self, request: Packet | None) -> None:
        self.request = request
        self.is_closed = False
        self._packets: deque[Packet] = deque()
        self._unread = 0
        self._news = asyncio.Event()

    def put(self, packet: Packet) -> None:
        self._packets.append(packet)
        self._unread += len(packet.line)
        self._news.set()
        if self._unread > _MOST_UNREAD:
            self._packets.clear()
            self.close()

    def close(self) -> None:
        self.is_closed = True
        self._news.set()

    async def next(self, patience: float) -> Packet | None:
        """None if it is closed, or quiet for that long."""
        if not self._packets and not self.is_closed:
            self._news.clear()
            timer = asyncio.get_running_loop().call_later(patience, self._news.set)
            try:
                await self._news.wait()
            finally:
                timer.cancel()
        if not self._packets:
            return None
        self._unread -= len(self._packets[0].line)
        return self._packets.popleft()


class Conversation:
    """A session that began with a handshake. It has a server to itself."""

    def __init__(self, settings: Settings, upstream: Upstream) -> None:
        self._streams: dict[jsonrpc.Id | None, Stream] = {}  # by request; under None, the GET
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
            raise jsonrpc.Refusal(
                jsonrpc.INVALID_REQUEST, f"the id {request.id!r} is still in use."
            )
        stream = self._streams[request.id] = Stream(request)
        try:
            self.gateway.from_client(request, client)
        except jsonrpc.Refusal:
            del self._streams[request.id]
            raise
        return stream

    def tell(self, packet: Packet) -> None:
        """Pass on a notification or a reply."""
        self._used_at = time.monotonic()
        self.gateway.from_client(packet)
        cancelled = jsonrpc.id_of(packet.at("params"), "requestId")
        if (
            packet.method == jsonrpc.CANCELLED
            and cancelled is not None
            and cancelled in self._streams
        ):
            self._streams.pop(cancelled).close()

    def listen(self) -> Stream:
        if earlier := self._streams.get(None):
            earlier.close()
        stream = self._streams[None] = Stream(None)
        while self._undelivered:
            stream.put(self._undelivered.popleft())
        return stream

    def release(self, stream: Stream) -> None:
        """Its response is over, whether or not the client stayed for the reply."""
        self._used_at = time.monotonic()
        for key in [key for key, each in self._streams.items() if each is stream]:
            del self._streams[key]
            if key is not None:
                self._abandon(key)

    async def close(self) -> None:
        try:
            await self.gateway.wind_down()
        finally:
            for stream in self._streams.values():
                if stream.request:
                    text = "Sayso stopped before the MCP server answered. It may have taken effect."
                    stream.put(jsonrpc.error(stream.request.id, jsonrpc.CONNECTION_CLOSED, text))
                stream.close()
            await self.gateway.close()

    def _abandon(self, request_id: jsonrpc.Id) -> None:
        self.gateway.hang_up(request_id)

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
        """A child process does not say which request a message belongs to."""
        if packet.about is not None and packet.about in self._streams:
            return self._streams[packet.about]
        requests = [(each, each.request) for each in self._streams.values() if each.request]
        if (token := packet.at("params", "progressToken")) is not None:
            return next((each for each, sent in requests if sent.at(*_TOKEN) == token), None)
        open_ones = [each for each, sent in requests if sent.method != "initialize"]
        if open_ones and (packet.id is not None or packet.method == "notifications/message"):
            return open_ones[-1]
        return self._streams.get(None) or (open_ones[-1] if open_ones else None)


class Stateless(Conversation):
    """All stateless clients share one server, so their ids and tokens are made unique."""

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
        return logging[0] if len(logging) == 1 else None  # never to a client that it is not for
