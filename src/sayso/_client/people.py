"""The commands on people, sent to a server."""

from typing import TypeVar
from urllib.parse import quote

import msgspec

from sayso._contract.bodies import read_reply
from sayso._core.values import check_name
from sayso._ledger.people.service import Profile
from sayso._ledger.tables.people import Person
from sayso._ledger.tables.tokens import NewToken

from .transport import Transport

_T = TypeVar("_T")


class RemotePeople:
    def __init__(self, transport: Transport) -> None:
        self._transport = transport

    def everyone(self) -> list[Person]:
        return read_reply(self._transport.send("GET", "/people"), list[Person])

    def add(self, name: str, profile: Profile) -> Person:
        return self._send(Person, "PUT", _path(name), profile)

    def change(self, name: str, profile: Profile) -> Person:
        return self._send(Person, "PATCH", _path(name), profile)

    def invite(self, name: str, expires: float | None) -> NewToken:
        return self._send(NewToken, "POST", "/invitations", {"name": name, "expires": expires})

    def remove(self, name: str) -> Person:
        return self._send(Person, "DELETE", _path(name))

    def remove_passkey(self, name: str, passkey_id: str) -> Person:
        return self._send(Person, "DELETE", f"/passkeys/{_part(passkey_id)}/{_part(name)}")

    def _send(self, reply: type[_T], method: str, path: str, body: object = None) -> _T:
        content = self._transport.send(method, path, msgspec.to_builtins(body), repeatable=False)
        return read_reply(content, reply)


def _path(name: str) -> str:
    return f"/people/{_part(name)}"


def _part(text: str) -> str:
    """Dots too, or a name could be taken for a step up the path."""
    return quote(check_name(text, "A name"), safe="").replace(".", "%2E")
