"""What the inbox's buttons do."""

import msgspec
from fastapi import APIRouter, Request
from msgspec import UNSET
from starlette.responses import Response

from sayso._card.answers import Typed, describe_draft, read_form
from sayso._contract.bodies import Body, Text
from sayso._core.model.commands import Approve, Vote, read_vote
from sayso._core.model.decision import Verdict
from sayso._ledger.people.passkeys import Evidence, Signed
from sayso.server._auth.body import FromBody
from sayso.server._auth.caller import Caller, Person
from sayso.server.replies import json_reply
from sayso.server.state import party_of

router = APIRouter()


class Answer(Body, frozen=True, kw_only=True):
    verdict: Verdict
    reason: Text | None = None
    fields: Typed = []  # noqa: RUF012 (msgspec copies it)
    passkey: Signed | None = None
    always: bool = False


class Draft(Body, frozen=True, kw_only=True):
    fields: Typed


Given = FromBody[Answer]


@router.post("/requests/{request_id}/answer")
def answer(request: Request, caller: Person, request_id: str, given: Given) -> Response:
    request_id, vote = _read(caller, request_id, given)
    if given.passkey and isinstance(vote, Approve):
        evidence = Evidence(party=party_of(request), signed=given.passkey)
        vote = msgspec.structs.replace(vote, passkey=msgspec.to_builtins(evidence))
    decided = caller.ledger.requests.decide(request_id, vote)
    return json_reply({"id": decided.id, "state": decided.state})


@router.post("/requests/{request_id}/challenge")
def challenge(request: Request, caller: Person, request_id: str, given: Given) -> Response:
    """The challenge that a passkey must sign to give exactly this answer."""
    request_id, vote = _read(caller, request_id, given)
    return json_reply(caller.ledger.requests.challenge(request_id, vote, party_of(request)))


@router.post("/requests/{request_id}/draft")
def draft(caller: Person, request_id: str, given: FromBody[Draft]) -> Response:
    """Read a form that is being filled in. Nothing is decided or stored."""
    asked = caller.ledger.requests.get(request_id)
    return json_reply(describe_draft(asked, caller.ledger.calls.get(asked.call_id), given.fields))


def _read(caller: Caller, request_id: str, given: Answer) -> tuple[str, Vote]:
    asked = caller.ledger.requests.get(request_id)
    arguments, payload = None, UNSET
    if given.verdict == "approve":
        arguments, payload = read_form(asked, given.fields)
    return asked.id, read_vote(
        given.verdict, arguments, payload, always=given.always, reason=given.reason
    )
