"""Listing and deciding requests."""

from typing import Annotated, Any, Literal

from fastapi import Query
from fastapi import Request as HTTPRequest
from starlette.responses import Response

from sayso._contract import bodies
from sayso._contract.views import DecisionResults, decision_result
from sayso._core.errors import InvalidInput
from sayso._core.model.call import Request, RequestState
from sayso._core.model.commands import Vote, read_vote
from sayso.server._auth.body import FromBody
from sayso.server._auth.caller import Anyone, Person
from sayso.server.replies import json_reply
from sayso.server.state import state_of

from .openapi import documented
from .shared import CURSOR_HEADER, ChatId, Limit, api_router

router = api_router("Calls and requests")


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
    """Approve, deny or send back. A 409 names who decided first."""
    return json_reply(caller.ledger.requests.decide(request_id, _vote_of(given)))


@router.post("/decisions", **documented(DecisionResults, bodies.DecisionsBody))
def decide_many(caller: Person, given: FromBody[bodies.DecisionsBody]) -> Response:
    """Decide up to 1,000 requests. There is one result for each, in order.

    Each is decided by itself, so one that is refused does not stop the others. If the body is
    malformed, none is decided.
    """
    votes = [(each.request_id, _vote_of(each)) for each in given.decisions]
    results = caller.ledger.requests.decide_many(votes)
    ids = (request_id for request_id, _ in votes)
    return json_reply(DecisionResults(results=list(map(decision_result, ids, results))))


def _vote_of(given: bodies.DecisionBody) -> Vote:
    return read_vote(
        given.verdict,
        given.arguments,
        given.payload,
        always=given.always,
        by=given.by,
        reason=given.reason,
    )
