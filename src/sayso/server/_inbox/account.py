"""A person's own page: who they are here, and their passkeys."""

from typing import Annotated

from fastapi import APIRouter, Request
from starlette.responses import Response

from sayso._core.errors import Forbidden, InvalidInput
from sayso._ledger.people import passkeys
from sayso._ledger.people.passkeys import Enrolment
from sayso._ledger.tables import changelog
from sayso.server._auth.caller import Person, body, party_of
from sayso.server.replies import json_reply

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
    with caller.ledger.database.store.read() as reading:
        return json_reply(
            passkeys.enrolment_options(reading, caller.name, party_of(request), caller.token.id)
        )


@router.post("/account/passkeys")
def enrol(
    request: Request, caller: Person, given: Annotated[Enrolment, body(Enrolment)]
) -> Response:
    store, party = caller.ledger.database.store, party_of(request)
    try:
        with store.write() as writing:
            return json_reply(passkeys.enrol(writing, caller.name, party, caller.token.id, given))
    except Forbidden as error:
        changelog.refusal(store, "passkey", caller.name, reason=str(error))
        raise


@router.delete("/account/passkeys/{passkey_id}")
def remove(caller: Person, passkey_id: str) -> Response:
    return json_reply(caller.people.remove_passkey(caller.name, passkey_id, keep_one=True))
