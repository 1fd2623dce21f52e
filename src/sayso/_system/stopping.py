"""Noticing that the web server was told to stop, so that long waits end before it cuts them off."""

import asyncio
import functools
from signal import SIGTERM, getsignal
from typing import Any

_LOOK_EVERY = 0.25


def is_server_stopping() -> bool:
    """Whether uvicorn was told to stop.

    It then waits for open requests, and tells an app nothing until they have ended. In another
    application's server, only the handler that it set for the signal leads to it.
    """
    server = getattr(getsignal(SIGTERM), "__self__", None)
    return getattr(server, "should_exit", False)


def server_stopping() -> asyncio.Future[Any]:
    """A future that is done once uvicorn was told to stop. All share it, so never cancel it."""
    return _watch(asyncio.get_running_loop())


@functools.lru_cache(maxsize=8)
def _watch(loop: asyncio.AbstractEventLoop) -> asyncio.Future[Any]:
    stopping = loop.create_future()

    def look() -> None:
        if is_server_stopping():
            stopping.set_result(None)
            _watch.cache_clear()  # the loop may go on to run another server
        else:
            loop.call_later(_LOOK_EVERY, look)

    loop.call_soon(look)
    return stopping
