"""The requests that wait for one person, on a ledger here or behind a server."""

import sys

import msgspec

from .._core.errors import InvalidInput
from .._core.model import Request
from . import directory
from .deciding import identify
from .local import LocalService
from .protocol import Service
from .sight import Sight

_PAGE = 500


def waiting_for(service: Service, by: str | None, chat: str | None) -> list[Request]:
    if isinstance(service, LocalService):
        with service.ledger.store.read() as reading:
            person = directory.find_or_stranger(reading, identify(by, None)[0])
        return Sight(service).requests(chat=chat, limit=sys.maxsize, awaiting=person)

    from .remote import RemoteService

    assert isinstance(service, RemoteService)
    if by is not None:
        raise InvalidInput("Behind a server, your token says who you are. Leave out --by.")
    found: list[Request] = []
    while True:
        after = found[-1].id if found else None
        reply = service.transport.send(
            "GET", "/requests", mine="true", chatId=chat, after=after, limit=_PAGE
        )
        found += (page := msgspec.json.decode(reply, type=list[Request]))
        if len(page) < _PAGE:
            return found
