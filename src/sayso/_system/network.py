"""Listening on a port, and naming this machine."""

import socket

from sayso._core.errors import InvalidInput

LOOPBACK_HOSTS = ("localhost", "127.0.0.1", "::1")


def bind(host: str, port: int, advice: str) -> socket.socket:
    """Open a listening socket. If that fails, the error message ends with `advice`."""
    try:
        family = socket.AF_INET6 if ":" in host else socket.AF_INET
        listener = socket.create_server((host, port), family=family, backlog=2048)
    except OSError as error:
        raise InvalidInput(f"Can't listen on {host}:{port}: {error.strerror}. {advice}") from None
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener


def may_use_proxy(host: str) -> bool:
    """Whether the environment's proxy settings apply. A proxy can't reach our own loopback."""
    return host not in LOOPBACK_HOSTS


def http_origin(host: str, port: int) -> str:
    return f"http://[{host}]:{port}" if ":" in host else f"http://{host}:{port}"
