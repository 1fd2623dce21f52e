"""The pages for grants and pauses."""

import json
from decimal import Decimal
from typing import Literal

import msgspec
from fastapi import APIRouter, Request
from starlette.responses import Response

from sayso._contract.bodies import Body, Label
from sayso._core.rules.grants import Terms
from sayso._system.typed_values import Unreadable, read_number
from sayso.server._auth.body import FromBody
from sayso.server._auth.caller import Person

from .rendering import render

router = APIRouter()

_PAGE = 100


class TypedTerms(Body, frozen=True, kw_only=True):
    """The grant form as it was filled in. Each of `arguments` is a name, a mode and a limit."""

    origin: Label
    expires: float
    uses: str
    scope: Literal["chat", "agent", "any"]
    when: str
    arguments: list[tuple[str, Literal["same", "vary", "atMost", "total"], str]]


@router.get("/requests/{request_id}/grant")
def grant_form(request: Request, caller: Person, request_id: str) -> Response:
    asked = caller.ledger.requests.get(request_id)
    offer = caller.ledger.grants.offer(asked.id, None, caller.name)
    return render(request, "grant_form.html", caller=caller, request=asked, offer=offer)


@router.post("/grants/reach")
def reach(request: Request, caller: Person, given: FromBody[TypedTerms]) -> Response:
    """Render the form's terms in words, and as JSON for the page to send back."""
    offer = caller.ledger.grants.offer(given.origin, _terms_of(given), caller.name)
    read = json.dumps(msgspec.to_builtins(offer.terms))
    return render(request, "grant_reach.html", offer=offer, read=read)


def _terms_of(given: TypedTerms) -> Terms:
    def number(name: str, text: str, field: int | str) -> Decimal:
        try:
            return read_number(name, text, whole=field == "uses")
        except Unreadable as error:
            raise error.at(field) from None

    def limits(wanted: str) -> dict[str, Decimal]:
        return {
            name: number(f"The limit of {name}", text, index)
            for index, (name, mode, text) in enumerate(given.arguments)
            if mode == wanted
        }

    return Terms(
        expires=given.expires,
        uses=int(number("Uses", given.uses, "uses")) if given.uses.strip() else None,
        scope=given.scope,
        when=given.when.strip() or None,
        vary=tuple(name for name, mode, _ in given.arguments if mode == "vary"),
        at_most=limits("atMost"),
        total=limits("total"),
    )


@router.get("/grants")
def grant_list(
    request: Request, caller: Person, ended: bool = False, before: str | None = None
) -> Response:
    found = caller.ledger.grants.list(ended=ended, before=before, limit=_PAGE + 1)
    more = found[_PAGE - 1].id if len(found) > _PAGE else None
    values = {"grants": found[:_PAGE], "ended": ended, "more": more}
    return render(request, "grants.html", caller=caller, **values)


@router.get("/grants/{grant_id}")
def grant_page(request: Request, caller: Person, grant_id: str) -> Response:
    found = caller.ledger.grants.get(grant_id)
    calls = [caller.ledger.calls.get(use.call_id) for use in found.uses]
    return render(request, "grant.html", caller=caller, grant=found.grant, calls=calls)


@router.get("/pauses")
def pause_page(request: Request, caller: Person) -> Response:
    return render(request, "pauses.html", caller=caller, pauses=caller.ledger.pauses.list())


@router.get("/calls/{call_id}/reconsider")
def reconsider_page(request: Request, caller: Person, call_id: str) -> Response:
    call = caller.ledger.calls.get(call_id)
    return render(request, "reconsider.html", caller=caller, call=call)
