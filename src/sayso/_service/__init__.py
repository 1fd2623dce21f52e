"""The commands: load a call, let the core decide, save."""

import os
from pathlib import Path
from typing import TYPE_CHECKING

from .._core.errors import InvalidInput
from .._settings import default_url, env
from .protocol import Service

if TYPE_CHECKING:
    from .transport import Transport


def ledger_url(url: str | None) -> str:
    """The URL to use, in a form that means the same from any folder."""
    if url is not None and not isinstance(url, str):
        raise InvalidInput(f"A ledger's URL is text, such as 'sqlite:///{url}'.")
    chosen = url or env("SAYSO_URL") or default_url()
    if chosen.startswith("sqlite:///"):
        from .._store.sqlite import absolute_url

        return absolute_url(chosen)
    return chosen


def is_server(url: str) -> bool:
    return url.startswith(("https://", "http://"))


def ledger_exists(url: str | None) -> bool:
    """False only where opening it would make a new, empty one."""
    location = ledger_url(url)
    path = Path(location.removeprefix("sqlite:///").partition("?")[0])
    return not location.startswith("sqlite:///") or (path.exists() and path.stat().st_size > 0)


def connect(
    url: str | None = None,
    *,
    policy: str | os.PathLike[str] | None = None,
    token: str | None = None,
    judges: bool = True,
) -> Service:
    """Open a ledger. A process that only decides or reads passes `judges=False`."""
    from .._policy.source import PolicySource

    source = PolicySource(policy)
    if judges:
        source.current()  # a broken policy stops the program now, and not at its first call
    location = ledger_url(url)
    if is_server(location):
        from .remote import RemoteService

        return RemoteService(location, token or env("SAYSO_TOKEN"), source)
    from .._store import open_store
    from .local import LocalService

    return LocalService(open_store(location), source)


def transport_of(service: Service) -> "Transport":
    """The way to the server, for a service that is not local."""
    from .remote import RemoteService

    assert isinstance(service, RemoteService)
    return service.transport
