"""Running the app with uvicorn."""

import asyncio
import ipaddress
import logging
import socket

import uvicorn
from fastapi import FastAPI

from sayso._system import logs
from sayso._system.network import bind, http_origin


def listen(host: str, port: int) -> socket.socket:
    """Open the socket. Do this before printing a link, so that the link works at once."""
    return bind(host, port, "Try --port.")


def address_of(listener: socket.socket) -> tuple[str, bool]:
    """The socket's URL, and whether another device could reach it."""
    host, port = listener.getsockname()[:2]
    if ipaddress.ip_address(host).is_unspecified:
        host = _own_address()
    return http_origin(host, port), not ipaddress.ip_address(host).is_loopback


def _own_address() -> str:
    """The machine's first address on a local network."""
    import ifaddr

    for adapter in ifaddr.get_adapters():
        for found in adapter.ips:
            if isinstance(found.ip, str) and not found.ip.startswith(("127.", "169.254.")):
                return found.ip
    return "127.0.0.1"


class _Server(uvicorn.Server):
    async def shutdown(self, sockets: list[socket.socket] | None = None) -> None:
        assert isinstance(self.config.app, FastAPI)
        self.config.app.state.shared.feed.close()
        await super().shutdown(sockets)


def _is_fault(record: logging.LogRecord) -> bool:
    """A request that the shutdown cuts off is no fault, so it gets no traceback."""
    error = record.exc_info and record.exc_info[1]
    # Starlette reports a lifespan that a second Ctrl-C cut off as text.
    is_cut_off = record.getMessage().rstrip().endswith("asyncio.exceptions.CancelledError")
    return not (is_cut_off or isinstance(error, asyncio.CancelledError | KeyboardInterrupt))


def run(app: FastAPI, listener: socket.socket) -> None:
    logs.configure()
    logging.getLogger("uvicorn.error").addFilter(_is_fault)
    logging.getLogger("sayso").info("Listening", extra={"fields": {"url": address_of(listener)[0]}})
    config = uvicorn.Config(
        app,
        log_config=None,
        log_level="warning",
        access_log=False,  # a sign-in link's URL is a secret
        server_header=False,
        timeout_keep_alive=30,
        timeout_graceful_shutdown=2,
        ws="none",
    )
    _Server(config).run([listener])
