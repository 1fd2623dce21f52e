"""The routes behind `<sayso-inbox>`, which another application's page calls with an embed token.

They are all POST, because a browser names the page's origin in every POST.
"""

import contextlib
import functools
from pathlib import Path
from typing import Annotated, Any

from fastapi import APIRouter, Request
from msgspec import Meta
from starlette.responses import Response

from sayso._card.scripts import as_module, card_script
from sayso._card.view import render_card
from sayso._contract.bodies import Body, Label
from sayso._contract.views import as_decided
from sayso._core.errors import NotFound
from sayso._core.model import call
from sayso._system.terminal import visible
from sayso.server._api.events import EventStream
from sayso.server._auth.body import FromBody
from sayso.server._auth.caller import Caller, Embedded
from sayso.server._auth.middleware import EMBED
from sayso.server.replies import json_reply
from sayso.server.state import state_of

from . import actions
from .progress import progress_of

router = APIRouter(prefix=EMBED)

_FOLDER = Path(__file__).parent / "embedded"
_MOST_LISTED = 100


class Wanted(Body, frozen=True, kw_only=True):
    cards: Annotated[tuple[Label, ...], Meta(max_length=2)] = ()


@router.post("/queue")
def queue(caller: Embedded, given: FromBody[Wanted]) -> Response:
    """The requests that wait for the reader, and the cards that were asked for, or the first."""
    ledger, expires_at = caller.ledger, caller.token.expires_at
    assert expires_at
    waiting = ledger.requests.waiting_for(None, limit=_MOST_LISTED + 1)
    cards = {}
    for request_id in given.cards or [each.id for each in waiting[:2]]:
        with contextlib.suppress(NotFound):
            cards[request_id] = _card(caller, ledger.requests.get(request_id))
    return json_reply(
        {
            "reader": f"{caller.tenant or ''}\n{caller.name}",
            "expiresIn": (expires_at - ledger.now()).total_seconds(),
            "rows": [_row(each) for each in waiting[:_MOST_LISTED]],
            "hasMore": len(waiting) > _MOST_LISTED,
            "cards": cards,
        }
    )


def _row(request: call.Request) -> dict[str, Any]:
    return {
        "id": request.id,
        "title": visible(request.message or request.summary),
        "from": visible(request.user or request.agent),
        "expiresAt": request.expires_at,
    }


def _card(caller: Caller, request: call.Request) -> str:
    ledger = caller.ledger
    if request.state == "pending":
        return render_card(request, progress_of(ledger, request, caller.person), in_chat=False)
    return render_card(as_decided(request, ledger.calls.get(request.call_id)), None, in_chat=False)


@router.post("/events")
def events(request: Request, caller: Embedded) -> Response:
    return EventStream(request, caller, state_of(request).feed.cursor())


@router.post("/requests/{request_id}/answer")
def answer(request: Request, caller: Embedded, request_id: str, given: actions.Given) -> Response:
    return actions.answer(request, caller, request_id, given)


@router.post("/requests/{request_id}/draft")
def draft(caller: Embedded, request_id: str, given: FromBody[actions.Draft]) -> Response:
    return actions.draft(caller, request_id, given)


@router.get("/{file}")
def script(file: str) -> Response:
    if (contents := _own_files().get(file) or card_script(file)) is None:
        raise NotFound("There is no such file. The module is inbox.js.")
    return Response(contents, media_type="text/javascript" if file.endswith("js") else "text/plain")


@functools.cache
def _own_files() -> dict[str, bytes]:
    names = ("inbox.js", "connection.js", "inbox.d.ts")
    files = {name: (_FOLDER / name).read_bytes() for name in names}
    return files | {"layout.js": as_module(_FOLDER / "layout.css")}
