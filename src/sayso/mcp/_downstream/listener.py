"""Serving the gateway over Streamable HTTP."""

import asyncio
import contextlib
import ipaddress
import socket
import sys
from collections.abc import Collection, Iterator

import uvicorn

from sayso._core.errors import InvalidInput
from sayso._gate.running.waiting import warn
from sayso._system.network import LOOPBACK_HOSTS, bind, http_origin
from sayso._system.terminal import visible
from sayso.mcp._gateway.catalog import Catalog, ListingRefused
from sayso.mcp._gateway.settings import Settings
from sayso.mcp._upstream.base import NoAnswer
from sayso.mcp._upstream.stdio import StdioServer
from sayso.mcp._wire import jsonrpc

from .endpoint import PATH, Endpoint
from .sessions import Sessions
from .stdio import on_stop_signal

_TRIAL_TIME = 60.0
_HELLO = {"capabilities": {}, "clientInfo": {"name": "sayso", "version": "1"}}


async def serve(
    settings: Settings, host: str, port: int, token: str, origins: Collection[str]
) -> int:
    with bind(host, port, "Give --listen another port.") as listener:
        port = listener.getsockname()[1]
        own = {http_origin(name, port) for name in LOOPBACK_HOSTS}
        sessions = Sessions(settings)
        server = _Server(Endpoint(sessions, token, own | set(origins)))
        stopping = asyncio.Event()
        check = asyncio.create_task(_try_server(settings))

        def stop() -> None:
            if not stopping.is_set():
                stopping.set()
                check.cancel()

        on_stop_signal(stop)
        await asyncio.wait([check])
        if check.cancelled():
            return 0
        check.result()
        _announce(listener, settings.server)
        serving = asyncio.create_task(server.serve([listener]))
        serving.add_done_callback(lambda _: stop())
        try:
            await stopping.wait()
        finally:
            server.should_exit = True
            await sessions.close()
            await serving
            await sessions.close()  # any that began meanwhile
    return 0


class _Server(uvicorn.Server):
    def __init__(self, app: Endpoint) -> None:
        config = uvicorn.Config(
            app,
            interface="asgi3",
            lifespan="off",
            ws="none",
            log_level="warning",
            access_log=False,
            server_header=False,
            timeout_keep_alive=30,
            timeout_graceful_shutdown=7,
        )
        super().__init__(config)

    @contextlib.contextmanager
    def capture_signals(self) -> Iterator[None]:
        yield  # `serve` handles signals, because it must end open streams first


def _announce(listener: socket.socket, server: str) -> None:
    host, port = listener.getsockname()[:2]
    url = http_origin(host, port) + PATH
    print(f"Gating {visible(server)} at {url}", file=sys.stderr, flush=True)
    if not ipaddress.ip_address(host).is_loopback:
        warn("Other machines can connect, and the token travels unencrypted. Put TLS in front.")


async def _try_server(settings: Settings) -> None:
    """Start the server once, so that a wrong command or a misspelt rule is reported at once."""
    upstream = await settings.connect()
    upstream.pause(False)
    try:
        async with asyncio.timeout(_TRIAL_TIME):
            reply = await upstream.request("initialize", _HELLO | {"protocolVersion": "2025-11-25"})
            meta: jsonrpc.Message = {jsonrpc.VERSION: "2026-07-28", jsonrpc.CAPABILITIES: {}}
            if "result" in reply.message:
                upstream.send(jsonrpc.packet(method="notifications/initialized"))
                meta = {}
            await Catalog(upstream, settings).refresh(meta)
    except (NoAnswer, TimeoutError) as error:
        problem = visible(str(error) or "the MCP server did not answer in time")
        if isinstance(upstream, StdioServer) and not isinstance(
            error, ListingRefused | TimeoutError
        ):
            raise InvalidInput(
                f"Not listening, as {problem}. Check the command after --."
            ) from None
        warn(f"Listening, although {problem}.")
    finally:
        await upstream.stop()
