"""People, their groups and their credentials."""

from typing import Annotated

from fastapi import APIRouter
from starlette.responses import Response

from ..._service import wire
from ..._service.directory import Person
from ..._service.people import Profile
from ..._service.tokens import NewToken, Token
from ..context import Admin, body
from ..replies import json_reply
from .describing import documented

router = APIRouter(tags=["People and tokens"])

Given = Annotated[Profile, body(Profile)]


class InvitationBody(wire.Body, frozen=True, kw_only=True):
    name: wire.Label
    expires: wire.Seconds | None = None


@router.get("/people", **documented(list[Person]))
def list_people(caller: Admin) -> Response:
    """With those who were removed."""
    return json_reply(caller.people.everyone())


@router.put("/people/{name:path}", **documented(Person, Profile))
def add_person(caller: Admin, name: str, given: Given) -> Response:
    """Add someone, or bring them back. If they are there already, change them."""
    return json_reply(caller.people.add(name, given))


@router.patch("/people/{name:path}", **documented(Person, Profile))
def change_person(caller: Admin, name: str, given: Given) -> Response:
    return json_reply(caller.people.change(name, given))


@router.delete("/people/{name:path}", **documented(Person))
def remove_person(caller: Admin, name: str) -> Response:
    """Their credentials end, and their approvals of calls that have not run no longer count."""
    return json_reply(caller.people.remove(name))


@router.delete("/passkeys/{passkey_id}/{name:path}", **documented(Person))
def remove_passkey(caller: Admin, passkey_id: str, name: str) -> Response:
    return json_reply(caller.people.remove_passkey(name, passkey_id))


@router.post("/invitations", **documented(NewToken, InvitationBody))
def invite(caller: Admin, given: Annotated[InvitationBody, body(InvitationBody)]) -> Response:
    """For someone who was added. Their link is the inbox's `/join?code=` and this `token`."""
    return json_reply(caller.people.invite(given.name, given.expires))


@router.post("/tokens", **documented(NewToken, wire.TokenBody))
def create_token(caller: Admin, given: Annotated[wire.TokenBody, body(wire.TokenBody)]) -> Response:
    """The reply is the only place where the token itself appears."""
    tokens = caller.service.tokens
    return json_reply(tokens.create(given.name, given.role, given.expires, given.kind, caller.name))


@router.get("/tokens", **documented(list[Token]))
def list_tokens(caller: Admin) -> Response:
    return json_reply(caller.service.list_tokens())


@router.delete("/tokens/{name_or_id:path}", **documented(list[Token]))
def revoke_token(caller: Admin, name_or_id: str) -> Response:
    return json_reply(caller.service.tokens.revoke(name_or_id, caller.name))
