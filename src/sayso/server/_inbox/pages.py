"""The pages: a list beside the item that is selected. Each view and filter has a URL."""

import json
from typing import Annotated, Any, Literal

from fastapi import APIRouter, Depends, Query
from fastapi import Request as HTTPRequest
from starlette.responses import Response

from sayso._card.view import card_values
from sayso._contract.bodies import MOST_DECISIONS
from sayso._contract.views import as_decided
from sayso._core.errors import PolicyError
from sayso._core.model.call import Call, Request, State
from sayso._notifications.service import Notifications
from sayso._receipts.jws import TrustedKeys
from sayso._receipts.verify.export import verify_receipt
from sayso.server._auth.caller import Caller, Person
from sayso.server.replies import json_reply
from sayso.server.state import state_of

from .progress import progress_of
from .rendering import render
from .search import search

router = APIRouter()

View = Literal["queue", "attention", "history"]

_PAGE = 100
_MOST_COUNTED = 500


class Place:
    """The reader's place in the inbox: the filters and paging in the URL."""

    def __init__(
        self,
        request: HTTPRequest,
        caller: Person,
        chat: str | None = None,
        after: str | None = None,
        q: Annotated[str, Query(max_length=200)] = "",
        state: State | Literal[""] = "",
        before: Annotated[int | None, Query(ge=1, le=2**62)] = None,
        part: Literal["lists", "detail"] | None = None,
        full: bool = False,
        mine: bool = False,
    ) -> None:
        self.request, self.caller, self.part, self.full = request, caller, part, full
        self.filters = {"chat": chat, "after": after, "q": q, "state": state, "before": before}
        self.filters["mine"] = self.mine = int(mine)
        self.filters["tenant"] = request.query_params.get("tenant")
        self.chat, self.after, self.query, self.before = chat or None, after, q, before
        self.state = state or None


Here = Annotated[Place, Depends()]


@router.get("/")
def queue(place: Here) -> Response:
    return _page(place, "queue")


@router.get("/attention")
def attention(place: Here) -> Response:
    return _page(place, "attention")


@router.get("/stuck")
def stuck_runs(request: HTTPRequest, caller: Person) -> Response:
    runs = caller.ledger.parking.list(status="stuck", limit=_PAGE)
    return render(request, "stuck.html", caller=caller, runs=runs)


@router.get("/history")
def history(place: Here) -> Response:
    return _page(place, "history")


@router.get("/requests/{request_id}")
def request_page(place: Here, request_id: str) -> Response:
    return _page(place, "queue", place.caller.ledger.requests.get(request_id))


@router.get("/calls/{call_id}")
def call_page(
    place: Here, call_id: str, view: Literal["attention", "history"] = "history"
) -> Response:
    return _page(place, view, place.caller.ledger.calls.get(call_id))


@router.get("/calls/{call_id}/receipt.json")
def receipt(caller: Person, call_id: str) -> Response:
    signed = caller.ledger.calls.receipt(call_id)
    download = {"Content-Disposition": f'attachment; filename="receipt-{signed["callId"]}.json"'}
    return Response(json.dumps(signed, indent=2), headers=download, media_type="application/json")


@router.get("/banners")
def banners(request: HTTPRequest, caller: Person) -> Response:
    return render(request, "banners.html", caller=caller, **_banners(caller))


@router.get("/queue/ids")
def queue_ids(place: Here) -> Response:
    """What "Select all" selects, which is more than one page of the queue shows."""
    return json_reply([each.id for each in _pending(place, MOST_DECISIONS)])


def _page(place: Place, view: View, chosen: Request | Call | None = None) -> Response:
    caller = place.caller
    values: dict[str, Any] = {"view": view, "place": place, "caller": caller, "chosen": chosen}
    values["is_chosen_by_url"] = chosen is not None
    if place.part != "detail":
        values["cursor"] = state_of(place.request).feed.cursor()
        values |= _sidebar(caller) | _banners(caller)
        values |= _list(place, view, values["unknown"], values["approved"])
        values["chosen"] = chosen = chosen or next(iter(values["items"]), None)
    if place.part != "lists" and chosen:
        values |= _detail(caller, chosen) | {"full": place.full}
    template = "selected" if place.part == "detail" else place.part or "page"
    return render(place.request, f"{template}.html", **values)


def _banners(caller: Caller) -> dict[str, Any]:
    problem = None
    try:
        caller.ledger.policy_source.current()
    except PolicyError as error:
        problem = str(error)
    return {"paused": caller.ledger.pauses.list(), "policy_problem": problem}


def _sidebar(caller: Caller) -> dict[str, Any]:
    ledger = caller.ledger
    chats = ledger.chats.list(0, 30, only_waiting=True)
    mine = len(ledger.requests.waiting_for(None, limit=_PAGE))
    pending = ledger.requests.count_pending(_MOST_COUNTED + 1)
    return {
        "chats": sorted(chats, key=lambda chat: chat.created_at),  # a stable order
        "pending": f"{_MOST_COUNTED}+" if pending > _MOST_COUNTED else pending,
        "mine": f"{_PAGE - 1}+" if mine == _PAGE else mine,
        "failing_channels": len(Notifications(ledger).complaints()),
        "stuck": ledger.parking.list(status="stuck", limit=_PAGE),
        "unknown": ledger.calls.list(state=State.UNKNOWN, limit=_PAGE),
        "approved": ledger.calls.list(state=State.APPROVED, limit=_PAGE),
    }


def _list(place: Place, view: View, unknown: list[Call], approved: list[Call]) -> dict[str, Any]:
    ledger = place.caller.ledger
    if view == "attention":
        return {"items": unknown + approved, "more": None}
    if view == "history":
        calls, older = search(ledger, place.query, place.state, place.before)
        return {"items": calls, "more": older and {"before": older}}
    requests = _pending(place, _PAGE + 1)
    more = {"after": requests[_PAGE - 1].id} if len(requests) > _PAGE else None
    return {"items": requests[:_PAGE], "more": more}


def _pending(place: Place, limit: int) -> list[Request]:
    requests = place.caller.ledger.requests
    page: dict[str, Any] = {"chat": place.chat, "after": place.after, "limit": limit}
    return requests.waiting_for(None, **page) if place.mine else requests.list(**page)


def _detail(caller: Caller, chosen: Request | Call) -> dict[str, Any]:
    ledger = caller.ledger
    call = ledger.calls.get(chosen.call_id if isinstance(chosen, Request) else chosen.id)
    request = chosen if isinstance(chosen, Request) else None
    if request and call.request and call.request.id == request.id:
        request = as_decided(call.request, call)
    receipt = ledger.calls.receipt(call.id)
    is_open = request is not None and request.state == "pending"
    progress = progress_of(ledger, request, caller.person) if request and is_open else None
    return {
        **card_values(request, progress),
        "call": call,
        "in_chat": False,
        "prefix": "",
        "has_passkey": bool(caller.person.passkeys),
        "events": [json.loads(event) for event in receipt["events"]],
        "findings": None if is_open else verify_receipt(receipt, TrustedKeys(ledger.public_keys())),
    }
