"""The page that shows what undoing a call would change, and its button."""

from fastapi import APIRouter, Request
from starlette.responses import Response

from sayso._contract.bodies import Body, Label
from sayso._core.errors import Conflict
from sayso.server._auth.body import FromBody
from sayso.server._auth.caller import Person
from sayso.server.replies import json_reply

from .rendering import render

router = APIRouter()


class Seen(Body, frozen=True, kw_only=True):
    fingerprint: Label


@router.get("/calls/{call_id}/undo")
def undo_page(request: Request, caller: Person, call_id: str) -> Response:
    call = caller.ledger.calls.get(call_id)
    return render(
        request, "undo.html", caller=caller, call=call, plan=caller.ledger.undo.plan(call)
    )


@router.post("/calls/{call_id}/undo")
def undo(caller: Person, call_id: str, seen: FromBody[Seen]) -> Response:
    call = caller.ledger.calls.get(call_id)
    done = caller.ledger.undo.carry_out(call, seen.fingerprint)
    if done.skipped and not done.restores:
        raise Conflict(f"{done.skipped[0].path} was left alone: {done.skipped[0].reason}.")
    return json_reply({"restored": len(done.restores)})
