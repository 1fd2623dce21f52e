"""A person's own page: who they are here, and their passkeys."""

from fastapi import APIRouter, Request
from starlette.responses import Response

from sayso._core.errors import InvalidInput
from sayso._ledger.people.passkeys import Enrolment
from sayso.server._auth.body import FromBody
from sayso.server._auth.caller import Person
from sayso.server.replies import json_reply
from sayso.server.state import party_of

from .rendering import render

router = APIRouter()


@router.get("/account")
def account_page(request: Request, caller: Person) -> Response:
    obstacle = None
    try:
        party_of(request)
    except InvalidInput as error:
        obstacle = str(error)
    return render(request, "account.html", caller=caller, obstacle=obstacle)


@router.post("/account/passkeys/challenge")
def challenge(request: Request, caller: Person) -> Response:
    return json_reply(caller.ledger.passkeys.challenge(party_of(request), caller.token.id))


@router.post("/account/passkeys")
def enrol(request: Request, caller: Person, given: FromBody[Enrolment]) -> Response:
    return json_reply(caller.ledger.passkeys.enrol(party_of(request), caller.token.id, given))


@router.delete("/account/passkeys/{passkey_id}")
def remove(caller: Person, passkey_id: str) -> Response:
    return json_reply(caller.ledger.passkeys.remove(passkey_id))
