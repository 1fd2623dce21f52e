"""The requests that wait for one person, on a ledger here or behind a server."""

import sys

from .._core.errors import InvalidInput
from .._core.model import Request
from . import directory, transport_of
from .deciding import identify
from .local import LocalService
from .paging import gather
from .protocol import Service
from .sight import Sight
from .wire import read_reply


def waiting_for(service: Service, by: str | None, chat: str | None) -> list[Request]:
    if isinstance(service, LocalService):
        with service.ledger.store.read() as reading:
            person = directory.find_or_stranger(reading, identify(by, None)[0])
        return Sight(service).requests(chat=chat, limit=sys.maxsize, awaiting=person)
    if by is not None:
        raise InvalidInput("Behind a server, your token says who you are. Leave out --by.")

    def page(last: Request | None, size: int) -> list[Request]:
        after = last.id if last else None
        reply = transport_of(service).send(
            "GET", "/requests", mine="true", chatId=chat, after=after, limit=size
        )
        return read_reply(reply, list[Request])

    return gather(page)
