"""Telling the HTTP gateway's clients apart, so that none can spend another's approval.

All clients share one token, and a stateless client has no session. So the gateway gives it a
cookie. If it keeps no cookies, the gateway uses its address and its description of itself.
"""

import secrets
from collections.abc import Mapping
from http.cookies import SimpleCookie
from typing import NamedTuple

from sayso._core.values import hash_text
from sayso.mcp._wire import headers, jsonrpc
from sayso.mcp._wire.jsonrpc import Packet

_COOKIE = "sayso_client"
_OPENINGS = ("server/discover", "tools/list")


class Sender(NamedTuple):
    name: str | None  # from `?client=` in the URL
    address: str
    headers: Mapping[str, str]

    def identity(self, request: Packet) -> str:
        session = None if jsonrpc.is_stateless(request) else self.headers.get(headers.SESSION)
        if self.name:
            marks: list[object] = [self.name]
        elif session:
            marks = ["session", session]
        else:
            described = request.at("params", "_meta", f"{jsonrpc.META}clientInfo")
            address = [self.address, self.headers.get("x-forwarded-for")]
            marks = [self._cookie() or address, self.headers.get("user-agent"), described]
        return hash_text(ascii(marks))[:32]

    def new_cookie(self, request: Packet) -> str | None:
        """A cookie to set, if the client needs one.

        None is set on a tool call, because the retry would then seem to come from another client.
        """
        if self._cookie() or request.method not in _OPENINGS:
            return None
        return f"{_COOKIE}={secrets.token_urlsafe(24)}; HttpOnly; SameSite=Strict"

    def _cookie(self) -> str | None:
        found = SimpleCookie(self.headers.get("cookie", "")).get(_COOKIE)
        return found.value if found else None
