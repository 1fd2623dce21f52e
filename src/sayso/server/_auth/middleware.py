"""What every request goes through: the Host check, the path prefix and the security headers."""

import functools
import ipaddress
import re
from typing import NamedTuple, Self
from urllib.parse import urlsplit

from starlette.datastructures import Headers
from starlette.middleware.cors import CORSMiddleware
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from sayso._core.errors import InvalidInput
from sayso.server.replies import error_reply

EMBED = "/embed"

_POLICY = (
    "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self';"
    " manifest-src 'self'; worker-src 'self';"
    " form-action 'self'; base-uri 'none'; frame-ancestors 'none'"
)
_HEADERS = [
    (b"content-security-policy", _POLICY.encode()),
    (b"x-content-type-options", b"nosniff"),
    (b"referrer-policy", b"same-origin"),
    (b"cross-origin-resource-policy", b"same-origin"),
]


class PublicURL(NamedTuple):
    scheme: str
    host: str
    prefix: str

    @classmethod
    def parse(cls, text: str) -> Self:
        found = re.fullmatch(r"(https?)://([\w.:\[\]-]+)((?:/[\w.~-]+)*)/?", text, re.ASCII)
        if not (found and _host_name(found[2])):
            raise InvalidInput(
                f"The public URL must be like https://example.com/sayso, not {text!r}."
            )
        return cls(found[1], _host_name(found[2]), found[3])


class SecurityMiddleware:
    def __init__(self, app: ASGIApp, public: PublicURL | None, allowed_hosts: list[str]) -> None:
        self._app = app
        # These routes take no cookie, and each token names the one origin that may use it.
        self._embedded = CORSMiddleware(app, ["*"], ["GET", "POST"], ["Authorization"])
        self._public = public
        self._hosts = {"localhost", *map(_host_name, allowed_hosts)} - {""}
        if public:
            self._hosts.add(public.host)

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            await self._app(scope, receive, send)
            return

        async def send_with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                # A browser may cache a static file, but must check that it is still current.
                is_file = any(name == b"etag" for name, _ in message["headers"])
                caching = (b"cache-control", b"no-cache" if is_file else b"no-store")
                message["headers"] = [*message["headers"], *_HEADERS, caching]
            await send(message)

        if self._public:
            self._as_published(scope, self._public)
        is_embedded = scope["path"].startswith(f"{scope.get('root_path', '')}{EMBED}/")
        app = self._embedded if is_embedded else self._app
        host = _host_name(Headers(scope=scope).get("host", ""))
        # Unknown names are refused to stop DNS rebinding. An IP address can't be rebound.
        if host not in self._hosts and not _is_address(host):
            problem = f"This server does not answer to {host!r}. Name it in --allow-host."
            app = error_reply(400, "unknown_host", problem)
        await app(scope, receive, send_with_headers)

    @staticmethod
    def _as_published(scope: Scope, public: PublicURL) -> None:
        """Give the request the public scheme and prefix, whether or not the proxy stripped them."""
        scope["scheme"] = "https" if public.scheme == "https" else scope["scheme"]
        if public.prefix and not scope.get("root_path"):
            scope["root_path"] = public.prefix
            if scope["path"] == public.prefix:
                scope["path"] += "/"
            elif not scope["path"].startswith(f"{public.prefix}/"):
                scope["path"] = public.prefix + scope["path"]


@functools.lru_cache(maxsize=16)
def _is_address(host: str) -> bool:
    try:
        ipaddress.ip_address(host)
    except ValueError:
        return False
    return True


@functools.lru_cache(maxsize=16)
def _host_name(authority: str) -> str:
    try:
        parts = urlsplit(f"//{authority}")
        return (parts.hostname or "") if parts.port != 0 else ""  # reading the port checks it
    except ValueError:
        return ""
