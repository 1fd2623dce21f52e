"""Listing and deciding requests."""

from typing import Annotated, Any, Literal

from fastapi import APIRouter, Query
from fastapi import Request as HTTPRequest
from starlette.responses import Response

from sayso._contract import bodies
from sayso._core.errors import InvalidInput
from sayso._core.model.call import Request, RequestState
from sayso._core.model.commands import read_vote
from sayso.server._auth.body import FromBody
from sayso.server._auth.caller import Anyone, Person
from sayso.server.replies import json_reply
from sayso.server.state import state_of

from .openapi import documented
from .shared import CURSOR_HEADER, ChatId, Limit

router = APIRouter(tags=["Calls and requests"])


@router.get("/requests", **documented(list[Request]))
def list_requests(
    request: HTTPRequest,
    caller: Anyone,
    state: RequestState | Literal["all"] = RequestState.PENDING,
    chat: ChatId = None,
    agent: Annotated[str | None, Query(pattern="^[^\x00]*$")] = None,
    after: str | None = None,
    limit: Limit = 100,
    mine: bool = False,
) -> Response:
    """Requests, the oldest first. For the next page, pass the last id as `after`.

    With `mine`, only those that wait for the caller's approval. Pass the Sayso-Cursor header to
    `/events` to follow on from this list.
    """
    if mine and (caller.token.role == "agent" or state is not RequestState.PENDING):
        raise InvalidInput("mine lists the pending requests that wait for a person. Leave it out.")
    cursor = state_of(request).feed.cursor()
    filters: dict[str, Any] = {"chat": chat, "agent": agent, "after": after, "limit": limit}
    if mine:
        requests = caller.ledger.requests.waiting_for(None, **filters)
    else:
        requests = caller.ledger.requests.list(state=None if state == "all" else state, **filters)
    return json_reply(requests, headers={CURSOR_HEADER: str(cursor)})


@router.get("/requests/{request_id}", **documented(Request))
def get_request(caller: Anyone, request_id: str) -> Response:
    return json_reply(caller.ledger.requests.get(request_id))


@router.post("/requests/{request_id}/decision", **documented(Request, bodies.DecisionBody))
def decide(caller: Person, request_id: str, given: FromBody[bodies.DecisionBody]) -> Response:
    """Approve or deny. A 409 names who decided first."""
    vote = read_vote(
        given.verdict,
        given.arguments,
        given.payload,
        always=given.always,
        by=given.by,
        reason=given.reason,
    )
    return json_reply(caller.ledger.requests.decide(request_id, vote))
