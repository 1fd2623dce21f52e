"""A server that is reached over Streamable HTTP."""

import asyncio
import contextlib
from collections.abc import AsyncIterator, Callable
from typing import Any

import httpx2

from sayso._core.errors import InvalidInput, describe
from sayso._core.values import truncate
from sayso._system.network import LOOPBACK_HOSTS
from sayso.mcp._wire import edit, headers, jsonrpc, sse
from sayso.mcp._wire.jsonrpc import Packet, text_of

from .base import Background, NoAnswer, NotSent, Upstream

_LATE_RESULT_TIME = 120.0
_MOST_RECONNECTS = 3
_AFTER_FORWARDING = (303, 408, 424, 499)  # like a 5xx, these can come after the server has acted
_HINTS = {
    401: "Give its credentials with --header-env; the gateway can't sign in with OAuth",
    403: "Check the credentials in --header or --header-env",
    404: "Check --upstream",
    405: "Check --upstream; it must speak Streamable HTTP, not the older HTTP+SSE",
}


class _SessionExpired(NotSent):
    pass


def checked_url(url: str) -> httpx2.URL:
    with contextlib.suppress(httpx2.InvalidURL):
        parsed = httpx2.URL(url)
        if parsed.scheme in ("http", "https") and parsed.host:
            return parsed
    raise InvalidInput("--upstream must be a URL such as https://example.com/mcp.")


class HttpServer(Upstream):
    def __init__(self, url: httpx2.URL, own_headers: dict[str, str]) -> None:
        super().__init__()
        self._url = url
        self._name = f"the MCP server at {url.netloc.decode()}"  # the rest may be a credential
        self._client = httpx2.AsyncClient(
            headers=own_headers,
            timeout=httpx2.Timeout(30, connect=10, read=None),
            limits=httpx2.Limits(max_connections=None, keepalive_expiry=2),
            verify=url.scheme == "https",  # loading certificates is slow
            trust_env=url.host not in LOOPBACK_HOSTS,
        )
        self._session: dict[str, str] = {}  # the headers that a handshake settled
        self._initialize: Packet | None = None
        self._handshake: asyncio.Task[None] | None = None  # what later messages wait for
        self._renewing = asyncio.Lock()
        self._listening: asyncio.Task[None] | None = None
        self._requests: dict[jsonrpc.Id, tuple[Packet, asyncio.Task[None]]] = {}
        self._background = Background()
        self._may_read = asyncio.Event()

    def send(self, packet: Packet, schema: Any = None) -> None:
        if packet.method == jsonrpc.CANCELLED and not self._cancel(packet):
            return
        task = self._background.spawn(self._deliver(packet, schema, self._handshake))
        if packet.method in ("initialize", "notifications/initialized"):
            self._handshake = task
        if packet.method is not None and (request_id := packet.id) is not None:
            self._requests[request_id] = (packet, task)

    def pause(self, is_paused: bool) -> None:
        (self._may_read.clear if is_paused else self._may_read.set)()

    async def stop(self) -> int:
        await self._background.close()
        if headers.SESSION in self._session:
            with contextlib.suppress(httpx2.HTTPError):
                await self._client.delete(self._url, headers=self._session, timeout=1)
        await self._client.aclose()
        return 0

    def _cancel(self, notice: Packet) -> bool:
        """Handle a cancel, and return whether to send it on.

        A stateless request is cancelled by closing its stream instead.
        """
        request_id = jsonrpc.cancelled_id(notice)
        if request_id is None or request_id not in self._requests:
            return self._initialize is not None
        request, task = self._requests.pop(request_id)
        if not jsonrpc.is_stateless(request):
            asyncio.get_running_loop().call_later(_LATE_RESULT_TIME, task.cancel)
            return True
        task.cancel()
        if request_id in self._expected:
            self.fail(request, NoAnswer("it was cancelled while it ran"))
        return False

    async def _deliver(self, packet: Packet, schema: Any, after: asyncio.Task[None] | None) -> None:
        def receive(received: Packet) -> None:
            if received.method is None and received.id == packet.id:
                self._forget(packet)
            self._receive(received)

        try:
            if after and not after.done():
                await asyncio.wait([after])
            session = self._session
            try:
                await self._post(packet, schema, receive)
            except _SessionExpired:  # a session can expire while a call is held
                await self._renew(session)
                await self._post(packet, schema, receive)
        except Exception as error:  # whatever it is, a client must not be left waiting
            broke = NoAnswer(f"the connection to {self._name} broke ({type(error).__name__})")
            # A request that is in neither was cancelled, and needs no answer.
            if packet.id in self._requests or packet.id in self._expected:
                self.fail(packet, error if isinstance(error, NoAnswer) else broke)
        finally:
            self._forget(packet)

    def _forget(self, packet: Packet) -> None:
        if packet.id in self._requests and self._requests[packet.id][0] is packet:
            del self._requests[packet.id]

    async def _renew(self, expired: dict[str, str]) -> None:
        async with self._renewing:
            if self._session is expired and self._initialize:
                try:
                    again = edit.with_id(self._initialize, self.new_id())
                    await self._post(again, None, self._receive)
                    initialized = jsonrpc.packet(method="notifications/initialized")
                    await self._post(initialized, None, self._receive)
                except NoAnswer as problem:
                    raise NotSent(str(problem)) from None
                self.on_reset()

    async def _post(self, packet: Packet, schema: Any, receive: Callable[[Packet], None]) -> None:
        is_request = packet.method is not None and packet.id is not None
        if jsonrpc.is_stateless(packet):
            sent = headers.for_request(packet, schema)
        else:
            sent = {} if packet.method == "initialize" else self._session
        accepts = {
            "content-type": "application/json",
            "accept": f"application/json, {sse.MEDIA_TYPE}",
        }
        events = sse.Events()
        async with self._open("POST", sent | accepts, packet.line) as response:
            if response.status_code == 404 and headers.SESSION in sent:
                raise _SessionExpired(f"{self._name} has ended the session")
            if packet.method == "notifications/initialized":
                self._listen()
            if not is_request:
                return

            def take(received: Packet) -> bool:
                is_reply = received.method is None and received.id == packet.id
                if is_reply and packet.method == "initialize":
                    self._begin_session(packet, response, received)
                receive(received.on_stream_of(packet.id if packet.about is None else packet.about))
                return is_reply

            if not response.is_success or not sse.is_stream(response):
                take(await self._whole_reply(packet, response))
                return
            if await self._follow(response, events, take):
                return
        if jsonrpc.is_stateless(packet) or not await self._resume(events, take):
            raise NoAnswer(f"{self._name} closed the connection before it answered")

    def _begin_session(self, request: Packet, response: httpx2.Response, reply: Packet) -> None:
        if isinstance(version := reply.at("result", "protocolVersion"), str):
            settled = {
                headers.VERSION: version,
                headers.SESSION: response.headers.get(headers.SESSION),
            }
            self._initialize = request
            self._session = {
                name: text for name, text in settled.items() if text and text.isascii()
            }

    async def _whole_reply(self, request: Packet, response: httpx2.Response) -> Packet:
        body = bytearray()
        async for chunk in response.aiter_bytes():
            body += chunk
            if len(body) > jsonrpc.MAX_LINE:
                raise sse.TooLarge
        received, status = jsonrpc.read_from_server(bytes(body)), response.status_code
        problem = f"{self._name} answered {status} {truncate(response.reason_phrase, 40)}"
        may_have_acted = response.is_server_error or status in _AFTER_FORWARDING
        if may_have_acted and request.method == "tools/call":  # a proxy may have made up the body
            raise NoAnswer(f"{problem} ({text_of(received.message)})" if received else problem)
        if received and received.method is None and status not in (401, 403):
            if received.id == request.id:
                return received.with_status(status)
            if response.is_client_error and isinstance(received.at("error", "code"), int):
                return edit.with_id(received, request.id).with_status(status)
        if response.is_client_error or response.is_redirect:
            raise NotSent(f"{problem}. {_HINTS.get(status, _HINTS[404])}")
        raise NoAnswer(f"{problem}, with no MCP reply")

    async def _follow(
        self, response: httpx2.Response, events: sse.Events, take: Callable[[Packet], bool]
    ) -> bool:
        """Read a stream until `take` has what it waits for. False if it ends before."""
        messages = events.read(response)
        with contextlib.suppress(httpx2.TransportError):
            async for data in messages:
                await self._may_read.wait()
                if (received := self._read(data)) and take(received):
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
                async with self._open("GET", self._stream_headers(events)) as response:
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
                async with self._open("GET", self._stream_headers(events)) as response:
                    if response.is_success and sse.is_stream(response):
                        failures = 0
                        await self._follow(response, events, take)
                    elif not response.is_server_error and response.status_code != 409:
                        return  # it offers no such stream
            self.on_reset()
            await asyncio.sleep(min(max(events.retry, 0.1) * 2 ** min(failures, 8), 30))

    def _stream_headers(self, events: sse.Events) -> dict[str, str]:
        position = {"last-event-id": events.last_id} if events.last_id else {}
        return self._session | position | {"accept": sse.MEDIA_TYPE}

    @contextlib.asynccontextmanager
    async def _open(
        self, method: str, sent: dict[str, str], body: bytes | None = None
    ) -> AsyncIterator[httpx2.Response]:
        try:
            for may_move in (True, False):
                async with self._client.stream(
                    method, self._url, headers=sent, content=body
                ) as got:
                    if may_move and (moved := _moved_on_the_same_host(got)):
                        self._url = moved
                        continue
                    yield got
                    return
        except (httpx2.ConnectError, httpx2.ConnectTimeout, httpx2.ProxyError) as error:
            raise NotSent(f"{self._name} can't be reached ({describe(error)})") from None
        except httpx2.HTTPError as error:
            raise NoAnswer(
                f"the connection to {self._name} broke ({type(error).__name__})"
            ) from None
        except sse.TooLarge:
            raise NoAnswer(
                f"{self._name} sent a message of over {jsonrpc.MAX_LINE >> 20} MB"
            ) from None


def _moved_on_the_same_host(response: httpx2.Response) -> httpx2.URL | None:
    """The target of a redirect within the same origin, such as one that adds a slash.

    Other redirects are not followed, since they would carry the credentials elsewhere.
    """
    if response.status_code not in (307, 308) or response.next_request is None:
        return None
    old, new = response.url, response.next_request.url
    return new if (old.scheme, old.netloc) == (new.scheme, new.netloc) else None


async def _drain(messages: AsyncIterator[bytes]) -> None:
    """Read a response to its end, so that its connection can be reused."""
    with contextlib.suppress(TimeoutError, httpx2.HTTPError, sse.TooLarge):
        async with asyncio.timeout(1):
            async for _ in messages:
                pass
