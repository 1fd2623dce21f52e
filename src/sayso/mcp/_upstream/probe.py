"""Asking a remote server whether it wants a sign-in, since a client's file often does not say."""

import httpx2

from sayso._system.network import may_use_proxy
from sayso.mcp._wire import jsonrpc, sse

from .streamable_http import ACCEPTS

_SECONDS = 5


def wants_sign_in(url: str) -> bool:
    """Send a ping with no credentials. A server that can't be reached counts as open."""
    ping = jsonrpc.packet(id=1, method="ping").line
    trusts_proxy = may_use_proxy(httpx2.URL(url).host)
    try:
        with httpx2.Client(timeout=_SECONDS, trust_env=trusts_proxy, follow_redirects=True) as http:
            with http.stream("POST", url, headers=ACCEPTS, content=ping) as response:
                if response.status_code not in (404, 405):
                    return response.status_code == 401
            with http.stream("GET", url, headers={"accept": sse.MEDIA_TYPE}) as response:
                return response.status_code == 401  # the older transport starts with a GET
    except httpx2.HTTPError:
        return False
