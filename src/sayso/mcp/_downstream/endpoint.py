"""The Streamable HTTP endpoint, as an ASGI app."""

import asyncio
import hmac
from collections.abc import AsyncIterator, Collection
from typing import Any
from urllib.parse import parse_qsl

from starlette.types import Receive, Scope, Send

from sayso._core.errors import Error
from sayso._system.bodies import TooLarge, whole_body
from sayso.mcp._wire import headers, jsonrpc, sse
from sayso.mcp._wire.jsonrpc import Packet

from .identities import Sender
from .sessions import Session, Sessions, Stream

PATH = "/mcp"

_HANDSHAKE_VERSIONS = (None, "2024-11-05", "2025-03-26", "2025-06-18", "2025-11-25")
_QUIET_TIME = 10.0
_STATUS_OF = {jsonrpc.METHOD_NOT_FOUND: 404} | dict.fromkeys(
    (jsonrpc.HEADER_MISMATCH, -32021, -32022), 400
)


class _Rejection(Exception):
    def __init__(
        self, status: int, text: str, code: int = jsonrpc.INVALID_REQUEST, to: Packet | None = None
    ) -> None:
        self.status, self.reply = status, jsonrpc.error(to.id if to else None, code, text)


class _Exchange:
    """One HTTP request and its response."""

    def __init__(self, scope: Scope, receive: Receive, send: Send) -> None:
        self.method, self.path = scope["method"], scope["path"]
        self.headers: dict[str, str] = {}
        for raw_name, raw_value in scope["headers"]:
            name, value = raw_name.decode("latin-1"), raw_value.decode("latin-1").strip()
            self.headers[name] = f"{self.headers[name]}, {value}" if name in self.headers else value
        query = dict(parse_qsl(scope["query_string"].decode("latin-1")))
        self.sender = Sender(query.get("client"), (scope.get("client") or [""])[0], self.headers)
        self.reply_headers: dict[str, str] = {"cache-control": "no-store"}
        self._receive, self._send = receive, send

    async def packet(self) -> Packet:
        declared = self.headers.get("content-length")
        try:
            async with whole_body(self._chunks(), declared, jsonrpc.MAX_LINE) as body:
                return jsonrpc.read_from_client(body)
        except TooLarge:
            raise _Rejection(413, jsonrpc.too_large().reply.at("error", "message")) from None

    async def _chunks(self) -> AsyncIterator[bytes]:
        while True:
            event = await self._receive()
            yield event.get("body", b"")
            if not event.get("more_body"):
                return

    async def disconnected(self) -> None:
        while (await self._receive())["type"] != "http.disconnect":
            pass

    async def respond(self, status: int, packet: Packet | None = None) -> None:
        body = packet.line if packet else b""
        kind = {"content-type": "application/json"} if packet else {}
        await self.begin(
            status, kind | ({} if status == 204 else {"content-length": str(len(body))})
        )
        await self.write(body, is_last=True)

    async def begin(self, status: int, own: dict[str, str]) -> None:
        pairs = [(k.encode(), v.encode("latin-1")) for k, v in (self.reply_headers | own).items()]
        await self._send({"type": "http.response.start", "status": status, "headers": pairs})

    async def write(self, body: bytes, *, is_last: bool = False) -> None:
        await self._send({"type": "http.response.body", "body": body, "more_body": not is_last})


class Endpoint:
    def __init__(self, sessions: Sessions, token: str, origins: Collection[str]) -> None:
        self._sessions = sessions
        self._token = token.encode()
        self._origins = origins

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        exchange = _Exchange(scope, receive, send)
        try:
            await self._serve(exchange)
        except _Rejection as rejection:
            await exchange.respond(rejection.status, rejection.reply)
        except jsonrpc.Refusal as refusal:
            await exchange.respond(400, refusal.reply)
        except Error as error:
            await exchange.respond(503, jsonrpc.error(None, jsonrpc.INTERNAL_ERROR, str(error)))

    async def _serve(self, exchange: _Exchange) -> None:
        self._check_origin(exchange)
        if exchange.method == "OPTIONS":  # a browser sends it without the token
            exchange.reply_headers["access-control-allow-methods"] = "GET, POST, DELETE"
            asked = exchange.headers.get("access-control-request-headers", "")
            exchange.reply_headers["access-control-allow-headers"] = asked
            return await exchange.respond(204)
        self._check_token(exchange)
        if exchange.path.rstrip("/") != PATH:
            raise _Rejection(404, f"The MCP endpoint is at {PATH}.")
        if exchange.method == "POST":
            return await self._post(exchange)
        if exchange.method not in ("GET", "DELETE") or headers.SESSION not in exchange.headers:
            exchange.reply_headers["allow"] = "POST"
            raise _Rejection(405, "Send each MCP message in a POST.")
        session = self._session_of(exchange)
        if exchange.method == "GET":
            await _relay(exchange, session, session.listen(), streams_at_once=True)
            return None
        session.ending.set()
        return await exchange.respond(200)

    def _check_origin(self, exchange: _Exchange) -> None:
        if (origin := exchange.headers.get("origin")) is None:
            return
        if origin.lower() not in self._origins:
            raise _Rejection(403, "That origin is not allowed. The gateway takes --allow-origin.")
        exchange.reply_headers["access-control-allow-origin"] = origin
        exchange.reply_headers["access-control-expose-headers"] = headers.SESSION

    def _check_token(self, exchange: _Exchange) -> None:
        scheme, _, token = exchange.headers.get("authorization", "").partition(" ")
        is_right = hmac.compare_digest(token.strip().encode("latin-1"), self._token)
        if scheme.lower() != "bearer" or not is_right:
            exchange.reply_headers["www-authenticate"] = 'Bearer realm="sayso"'
            raise _Rejection(401, "Send the gateway's token in the header Authorization: Bearer.")

    def _session_of(self, exchange: _Exchange, packet: Packet | None = None) -> Session:
        if not (session_id := exchange.headers.get(headers.SESSION)):
            raise _Rejection(400, "Send initialize first, and then its Mcp-Session-Id.", to=packet)
        if session := self._sessions.find(session_id):
            return session
        raise _Rejection(404, "That session has ended. Send initialize again.", to=packet)

    async def _post(self, exchange: _Exchange) -> None:
        if not exchange.headers.get("content-type", "").lower().startswith("application/json"):
            raise _Rejection(415, "Send the message as application/json.")
        packet = await exchange.packet()
        version = exchange.headers.get(headers.VERSION)
        is_stateless = jsonrpc.is_stateless(packet) or version not in _HANDSHAKE_VERSIONS
        if packet.method is None or packet.id is None:
            if not is_stateless:
                self._session_of(exchange).pass_on(packet)
            await exchange.respond(202)
        elif is_stateless:
            await self._stateless(exchange, packet)
        elif packet.method == "initialize":
            await self._initialize(exchange, packet)
        else:
            session = self._session_of(exchange, packet)
            stream = session.request(packet, exchange.sender.identity(packet))
            await _relay(exchange, session, stream, streams_at_once=True)

    async def _initialize(self, exchange: _Exchange, request: Packet) -> None:
        session_id, session = await self._sessions.begin()
        exchange.reply_headers[headers.SESSION] = session_id
        reply = await _relay(exchange, session, session.request(request, session_id))
        if reply is None or "result" not in reply.message:
            session.ending.set()

    async def _stateless(self, exchange: _Exchange, request: Packet) -> None:
        for key in (jsonrpc.VERSION, jsonrpc.CAPABILITIES):
            if request.at("params", "_meta", key) is None:
                problem = f"Under that protocol version, params._meta needs {key}."
                raise _Rejection(400, problem, jsonrpc.INVALID_PARAMS, request)
        _check_headers(exchange, request, None)
        if request.method == "initialize":
            problem = "That protocol version has no initialize."
            raise _Rejection(404, problem, jsonrpc.METHOD_NOT_FOUND, request)
        session = await self._sessions.stateless()
        if request.method == "tools/call":
            _check_headers(exchange, request, await session.gateway.schema_for(request))
        if cookie := exchange.sender.new_cookie(request):
            exchange.reply_headers["set-cookie"] = cookie
        stream = session.request(request, exchange.sender.identity(request))
        await _relay(exchange, session, stream)


def _check_headers(exchange: _Exchange, request: Packet, schema: Any) -> None:
    if name := headers.mismatch(request, schema, exchange.headers):
        problem = f"The header {name} does not match the request's body."
        raise _Rejection(400, problem, jsonrpc.HEADER_MISMATCH, request)


async def _relay(
    exchange: _Exchange,
    session: Session,
    stream: Stream,
    *,
    streams_at_once: bool = False,
) -> Packet | None:
    """Send a stream's messages, and return the last. A lone reply is sent as plain JSON."""

    def disconnect(_: object = None) -> None:
        stream.close()
        session.release(stream)

    watching = asyncio.create_task(exchange.disconnected())
    watching.add_done_callback(disconnect)
    accepted = exchange.headers.get("accept", "*/*")
    takes_events = stream.request is None or sse.MEDIA_TYPE in accepted or "*/*" in accepted
    try:
        packet = None if streams_at_once and takes_events else await stream.next(_QUIET_TIME)
        while not takes_events and (packet.method if packet else not stream.is_closed):
            packet = await stream.next(_QUIET_TIME)
        if packet and packet.method is None:
            await exchange.respond(_status_of(stream, packet), packet)
            return packet
        await exchange.begin(200, {"content-type": sse.MEDIA_TYPE, "x-accel-buffering": "no"})
        last = packet
        await exchange.write(sse.event(packet.line) if packet else b"")
        while (packet := await stream.next(_QUIET_TIME)) or not stream.is_closed:
            await exchange.write(sse.event(packet.line) if packet else sse.KEEP_ALIVE)
            last = packet or last
        await exchange.write(b"", is_last=True)
        return last
    finally:
        watching.remove_done_callback(disconnect)
        watching.cancel()
        disconnect()


def _status_of(stream: Stream, reply: Packet) -> int:
    if stream.request is None or not jsonrpc.is_stateless(stream.request):
        return 200
    code = reply.at("error", "code")
    return reply.status or (_STATUS_OF.get(code, 200) if isinstance(code, int) else 200)
