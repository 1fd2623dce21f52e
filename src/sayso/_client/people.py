"""People and their tokens, through a server."""

from urllib.parse import quote

from sayso._contract.records import Kind, NewToken, Person, Profile, Role, Token
from sayso._core.values import check_name

from .transport import RemotePart, id_in_path


class RemotePeople(RemotePart):
    def add(self, name: str, profile: Profile) -> Person:
        return self._transport.send_once(Person, "PUT", f"/people/{_part(name)}", profile)

    def change(self, name: str, profile: Profile) -> Person:
        return self._transport.send_once(Person, "PATCH", f"/people/{_part(name)}", profile)

    def invite(self, name: str, expires: float | None) -> NewToken:
        body = {"name": name, "expires": expires}
        return self._transport.send_once(NewToken, "POST", "/invitations", body)

    def remove(self, name: str) -> Person:
        return self._transport.send_once(Person, "DELETE", f"/people/{_part(name)}")

    def remove_passkey(self, name: str, passkey_id: str) -> Person:
        path = f"/passkeys/{_part(passkey_id)}/{_part(name)}"
        return self._transport.send_once(Person, "DELETE", path)

    def list(self) -> list[Person]:
        return self._transport.get(list[Person], "/people")


class RemoteTokens(RemotePart):
    def create(self, name: str, role: Role, expires: float | None, kind: Kind) -> NewToken:
        body = {"name": name, "role": role, "expires": expires, "kind": kind}
        return self._transport.send_once(NewToken, "POST", "/tokens", body)

    def embed(self, name: str, groups: tuple[str, ...], origin: str, expires: float) -> NewToken:
        body = {"name": name, "groups": groups, "origin": origin, "expires": expires}
        return self._transport.send_once(NewToken, "POST", "/embed-tokens", body)

    def revoke(self, name_or_id: str) -> list[Token]:
        return self._transport.send_once(list[Token], "DELETE", f"/tokens/{id_in_path(name_or_id)}")

    def list(self) -> list[Token]:
        return self._transport.get(list[Token], "/tokens")


def _part(text: str) -> str:
    """A name as one segment of a path. Dots are escaped too, so that `..` is not a step up."""
    return quote(check_name(text, "A name"), safe="").replace(".", "%2E")
