"""The requests that wait for one person, on a ledger here or behind a server."""

import sys

from sayso._client.paging import gather
from sayso._connect import transport_of
from sayso._contract.bodies import read_reply
from sayso._contract.ledger import Service
from sayso._core.errors import InvalidInput
from sayso._core.model.call import Request
from sayso._ledger.access import Sight
from sayso._ledger.local import LocalService
from sayso._ledger.tables import people

from .decide import identify


def waiting_for(service: Service, by: str | None, chat: str | None) -> list[Request]:
    if isinstance(service, LocalService):
        with service.database.store.read() as reading:
            person = people.find_or_stranger(reading, identify(by, None)[0])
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
