"""From a URL to a `Ledger`. This is the only place that chooses between local and remote."""

import os
from pathlib import Path
from typing import TYPE_CHECKING

from ._contract.ledger import Ledger
from ._core.errors import InvalidInput, NotFound
from ._policy.file.source import PolicySource
from ._system.settings import default_url, env

if TYPE_CHECKING:
    from ._ledger.local import LocalLedger


def ledger_url(url: str | None) -> str:
    """The URL to use, in a form that means the same from any folder."""
    if url is not None and not isinstance(url, str):
        raise InvalidInput(f"A ledger's URL is text, such as 'sqlite:///{url}'.")
    chosen = url or env("SAYSO_URL") or default_url()
    if chosen.startswith("sqlite:///"):
        from ._store.sqlite.store import absolute_url

        return absolute_url(chosen)
    return chosen


def is_server(url: str) -> bool:
    return url.startswith(("https://", "http://"))


def existing_url(url: str | None) -> str:
    """Like `ledger_url`, but raises `NotFound` if opening the URL would create an empty ledger."""
    location = ledger_url(url)
    if location.startswith("sqlite:///"):
        path = Path(location.removeprefix("sqlite:///").partition("?")[0])
        if not (path.exists() and path.stat().st_size):
            raise NotFound(f"There is no ledger at {location}.")
    elif not is_server(location):
        from ._store import open_store

        open_store(location, creates=False).close()
    return location


def connect(
    url: str | None = None,
    *,
    policy: str | os.PathLike[str] | None = None,
    token: str | None = None,
    judges: bool = True,
) -> Ledger:
    """Open a ledger. A process that only decides or reads passes `judges=False`."""
    source = PolicySource(policy)
    if judges:
        source.current()  # fail on a broken policy now, and not at the first call
    location = ledger_url(url)
    if is_server(location):
        from ._client.ledger import RemoteLedger

        return RemoteLedger(location, token or env("SAYSO_TOKEN"), source)
    return connect_database(location, source)


def connect_database(url: str, policy: PolicySource | None = None) -> "LocalLedger":
    """Open a ledger that is known to be a database, for operations that a server does not offer."""
    from ._ledger.local import LocalLedger

    return LocalLedger.open(url, policy or PolicySource(None))
