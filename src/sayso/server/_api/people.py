"""People, their groups and their credentials."""

from starlette.responses import Response

from sayso._contract import bodies
from sayso._contract.records import NewToken, Person, Profile, Token
from sayso.server._auth.body import FromBody
from sayso.server._auth.caller import Admin
from sayso.server.replies import json_reply

from .openapi import documented
from .shared import api_router

router = api_router("People and tokens")

Given = FromBody[Profile]


@router.get("/people", **documented(list[Person]))
def list_people(caller: Admin) -> Response:
    """All people, including those who were removed."""
    return json_reply(caller.ledger.people.list())


@router.put("/people/{name:path}", **documented(Person, Profile))
def add_person(caller: Admin, name: str, given: Given) -> Response:
    """Add a person, or restore one who was removed. An existing person is changed."""
    return json_reply(caller.ledger.people.add(name, given))


@router.patch("/people/{name:path}", **documented(Person, Profile))
def change_person(caller: Admin, name: str, given: Given) -> Response:
    return json_reply(caller.ledger.people.change(name, given))


@router.delete("/people/{name:path}", **documented(Person))
def remove_person(caller: Admin, name: str) -> Response:
    """Remove a person. This ends their credentials, and voids approvals that are not yet used."""
    return json_reply(caller.ledger.people.remove(name))


@router.delete("/passkeys/{passkey_id}/{name:path}", **documented(Person))
def remove_passkey(caller: Admin, passkey_id: str, name: str) -> Response:
    return json_reply(caller.ledger.people.remove_passkey(name, passkey_id))


@router.post("/invitations", **documented(NewToken, bodies.InvitationBody))
def invite(caller: Admin, given: FromBody[bodies.InvitationBody]) -> Response:
    """Invite a person who was added. Their link is the inbox's `/join?code=` and this `token`."""
    return json_reply(caller.ledger.within(given.tenant).people.invite(given.name, given.expires))


@router.post("/tokens", **documented(NewToken, bodies.TokenBody))
def create_token(caller: Admin, given: FromBody[bodies.TokenBody]) -> Response:
    """Create a token. The reply is the only place where its secret appears."""
    token = caller.ledger.within(given.tenant).tokens.create(
        given.name, given.role, given.expires, given.kind
    )
    return json_reply(token)


@router.post("/embed-tokens", **documented(NewToken, bodies.EmbedTokenBody))
def create_embed_token(caller: Admin, given: FromBody[bodies.EmbedTokenBody]) -> Response:
    """Vouch for a person, their groups and their tenant, with a token for `<sayso-inbox>`."""
    tokens = caller.ledger.within(given.tenant).tokens
    return json_reply(tokens.embed(given.name, given.groups, given.origin, given.expires))


@router.get("/tokens", **documented(list[Token]))
def list_tokens(caller: Admin) -> Response:
    return json_reply(caller.ledger.tokens.list())


@router.delete("/tokens/{name_or_id:path}", **documented(list[Token]))
def revoke_token(caller: Admin, name_or_id: str) -> Response:
    return json_reply(caller.ledger.tokens.revoke(name_or_id))
