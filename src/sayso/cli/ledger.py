"""Opening the ledger that a command names, and finding a request or call in it."""

import functools
from argparse import Namespace
from collections.abc import Callable
from contextlib import closing, suppress
from typing import TYPE_CHECKING

from sayso._connect import connect, connect_database, existing_url, is_server
from sayso._contract.ledger import Ledger
from sayso._core.errors import InvalidInput, NotFound
from sayso._core.model.call import Call, Request

from .command import TENANT, Flag, Handler, OneOf, command

if TYPE_CHECKING:
    from sayso._ledger.local import LocalLedger


def open_ledger(options: Namespace) -> closing[Ledger]:
    return closing(connect(options.url, judges=False).within(getattr(options, "tenant", None)))


def ledger_command(
    name: str, summary: str, *flags: Flag | OneOf
) -> Callable[[Callable[[Ledger, Namespace], int | None]], Handler]:
    """Like `command`, for a function that takes the open ledger first."""

    def declare(function: Callable[[Ledger, Namespace], int | None]) -> Handler:
        @command(name, summary, *flags, TENANT)
        @functools.wraps(function)
        def handler(options: Namespace) -> int | None:
            with open_ledger(options) as ledger:
                return function(ledger, options)

        return handler

    return declare


def database_url(url: str | None, command: str) -> str:
    """The URL for a command that needs an existing database, and can't work through a server."""
    location = existing_url(url)
    if is_server(location):
        raise InvalidInput(
            f"`sayso {command}` works on the database, not through a server. Run it where the "
            "server runs, with the server's SAYSO_URL."
        )
    return location


def open_database(url: str) -> "closing[LocalLedger]":
    """Open the ledger at a URL that `database_url` returned."""
    return closing(connect_database(url))


def find(ledger: Ledger, prefix: str) -> Request | Call:
    """The one request or call whose id starts like this."""
    matches: list[Request | Call] = []
    for look_up in (ledger.requests.get, ledger.calls.get):
        with suppress(NotFound):
            matches.append(look_up(prefix))
    if not matches:
        raise NotFound(f"There is no request or call {prefix!r} in this ledger. Try: sayso log")
    if len(matches) > 1:
        ids = " and ".join(match.id for match in matches)
        raise InvalidInput(f"Both a request and a call start with {prefix!r}: {ids}. Pick one.")
    return matches[0]


def find_call_id(ledger: Ledger, prefix: str) -> str:
    found = find(ledger, prefix)
    return found.id if isinstance(found, Call) else found.call_id
