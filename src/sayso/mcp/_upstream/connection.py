"""HTTP requests to a remote server: credentials, redirects, and what each failure means."""

import asyncio
import contextlib
from collections.abc import AsyncIterator, Callable

import httpx2

from sayso._core.errors import InvalidInput, describe
from sayso._core.values import truncate
from sayso._system.network import may_use_proxy
from sayso.mcp._wire import jsonrpc, sse
from sayso.mcp._wire.jsonrpc import Packet

from .base import NoAnswer, NotSent, read_packet
from .credentials import Credentials

Receive = Callable[[Packet], None]


class SessionExpired(NotSent):
    """The server has forgotten the session, and refused the message unread."""


def checked_url(url: str) -> httpx2.URL:
    with contextlib.suppress(httpx2.InvalidURL):
        parsed = httpx2.URL(url.strip())
        if parsed.scheme in ("http", "https") and parsed.host:
            return parsed
    raise InvalidInput("The server's address must be a URL such as https://example.com/mcp.")


class Connection:
    def __init__(self, url: httpx2.URL, credentials: Credentials) -> None:
        self.url = url
        self.name = f"the MCP server at {url.netloc.decode()}"  # the rest may be a credential
        self.may_read = asyncio.Event()  # cleared while a slow client catches up
        self._credentials = credentials
        self._client = httpx2.AsyncClient(
            timeout=httpx2.Timeout(30, connect=10, read=None),
            limits=httpx2.Limits(max_connections=None, keepalive_expiry=2),
            verify=url.scheme == "https",  # loading certificates is slow
            trust_env=may_use_proxy(url.host),
        )

    @contextlib.asynccontextmanager
    async def open(
        self,
        method: str,
        headers: dict[str, str],
        body: bytes | None = None,
        url: httpx2.URL | None = None,
    ) -> AsyncIterator[httpx2.Response]:
        """Send a request, and give its response with the body still unread."""
        try:
            response = await self._send(method, url or self.url, headers, body)
            async with contextlib.aclosing(response):
                yield response
        except (httpx2.ConnectError, httpx2.ConnectTimeout, httpx2.ProxyError) as error:
            raise NotSent(f"{self.name} can't be reached ({describe(error)})") from None
        except httpx2.HTTPError as error:
            raise self.broke(error) from None
        except sse.TooLarge:
            raise NoAnswer(
                f"{self.name} sent a message of over {jsonrpc.MAX_LINE >> 20} MB"
            ) from None

    def read(self, data: bytes, *, quietly: bool = False) -> Packet | None:
        """Parse a message. With `quietly`, text that is not MCP gives no warning."""
        data = self._credentials.hide_in(data)
        return jsonrpc.read_from_server(data) if quietly else read_packet(data)

    def is_own(self, url: httpx2.URL) -> bool:
        """Whether a URL is on the server's origin. No other may get the credentials."""
        return (url.scheme, url.netloc) == (self.url.scheme, self.url.netloc)

    def answered(self, response: httpx2.Response) -> str:
        return f"{self.name} answered {response.status_code} {truncate(response.reason_phrase, 40)}"

    def refusal(self, response: httpx2.Response) -> NotSent:
        is_about_access = response.status_code in (401, 403)
        hint = "Check the credentials in its headers" if is_about_access else "Check its URL"
        return NotSent(f"{self.answered(response)}. {hint}")

    def broke(self, error: Exception) -> NoAnswer:
        return NoAnswer(f"the connection to {self.name} broke ({type(error).__name__})")

    async def close(self) -> None:
        await self._client.aclose()

    async def _send(
        self, method: str, url: httpx2.URL, headers: dict[str, str], body: bytes | None
    ) -> httpx2.Response:
        """Send again only after a redirect or a refusal, where the server has not acted."""
        may_move = may_renew = True
        while True:
            credentials = await self._credentials.headers()
            request = self._client.build_request(
                method, url, headers=credentials | headers, content=body
            )
            response = await self._client.send(request, stream=True)
            async with contextlib.AsyncExitStack() as unless_returned:
                unless_returned.push_async_callback(response.aclose)
                if may_move and (moved := self._redirect(response)):
                    self.url = moved if url == self.url else self.url
                    url, may_move = moved, False
                elif may_renew and await self._credentials.renew(credentials, response):
                    may_renew = False
                else:
                    unless_returned.pop_all()
                    return response

    def _redirect(self, response: httpx2.Response) -> httpx2.URL | None:
        """The target of a redirect within the origin, such as one that adds a slash."""
        if response.status_code not in (307, 308) or response.next_request is None:
            return None
        target = response.next_request.url
        return target if self.is_own(target) else None
