"""Reading calls and requests, deciding them, and auditing."""

import asyncio
from typing import Annotated, Any, Literal

import msgspec
from fastapi import APIRouter, Query
from fastapi import Request as HTTPRequest
from starlette.concurrency import run_in_threadpool
from starlette.responses import Response

from sayso._contract import bodies
from sayso._contract.views import CallView
from sayso._core.errors import InvalidInput
from sayso._core.ids import ID_LENGTH
from sayso._core.lifecycle.transitions import WAITING
from sayso._core.model.call import Call, Request, RequestState, State
from sayso._core.model.commands import Vote
from sayso._gate.running.flow import run_async
from sayso._gate.running.waiting import leaving_time, next_change, time_left
from sayso._ledger.people.passkeys import Evidence
from sayso._ledger.tables import pauses
from sayso.server._auth.caller import Anyone, Caller, Person, body, state_of
from sayso.server.replies import call_reply, json_reply

from .openapi import documented

router = APIRouter(tags=["Calls and requests"])

Limit = Annotated[int, Query(ge=1, le=500)]
ChatId = Annotated[str | None, Query(alias="chatId")]
LONGEST_WAIT = 300
CURSOR_HEADER = "Sayso-Cursor"


@router.get("/health", **documented(dict[str, str], public=True))
async def health() -> Response:
    return json_reply({"status": "ok"})


@router.get("/calls", **documented(list[CallView]))
def list_calls(
    request: HTTPRequest,
    caller: Anyone,
    state: State | None = None,
    chat: ChatId = None,
    before: str | None = None,
    limit: Limit = 100,
) -> Response:
    """The newest first. For the next page, pass the last id as `before`."""
    calls = caller.sight.calls(state=state, chat=chat, before=before, limit=limit)
    return call_reply(request, calls)


@router.get("/calls/{call_id}", **documented(CallView))
async def get_call(
    request: HTTPRequest,
    caller: Anyone,
    call_id: str,
    wait: Annotated[float, Query(ge=0, le=86400)] = 0,
) -> Response:
    """With `wait`, reply once the call is neither pending nor paused, or after that many seconds.

    No wait lasts over 300 seconds.
    """
    call = await run_in_threadpool(lambda: caller.ledger.calls.get(caller.id_of("calls", call_id)))
    if wait and call.state in WAITING:
        waiting = asyncio.create_task(_until_decided(caller, call, min(wait, LONGEST_WAIT)))
        leaving = asyncio.create_task(until_disconnected(request))
        try:
            await asyncio.wait([waiting, leaving], return_when=asyncio.FIRST_COMPLETED)
            call = waiting.result() if waiting.done() else call
        finally:
            waiting.cancel()
            leaving.cancel()
    return call_reply(request, call)


async def _until_decided(caller: Caller, call: Call, wait: float) -> Call:
    leave_at = leaving_time(wait)
    while True:
        if call.state is State.APPROVED:  # a pause shows on a call only once someone looks
            call = await run_in_threadpool(pauses.apply, caller.ledger.database, call.id)
        is_paused = call.state is State.APPROVED and call.pause
        if not ((call.state is State.PENDING or is_paused) and time_left(leave_at)):
            return call
        call = await run_async(next_change(caller.ledger, call, leave_at))


async def until_disconnected(request: HTTPRequest) -> None:
    while (await request.receive())["type"] != "http.disconnect":
        pass


@router.get("/calls/{call_id}/receipt", **documented(dict[str, Any]))
def get_receipt(caller: Anyone, call_id: str) -> Response:
    return json_reply(caller.ledger.calls.receipt(caller.id_of("calls", call_id)))


@router.post("/calls/{call_id}/cancel", **documented(CallView, bodies.CancelBody))
def cancel(
    request: HTTPRequest,
    caller: Anyone,
    call_id: str,
    given: Annotated[bodies.CancelBody, body(bodies.CancelBody)],
) -> Response:
    """Withdraw a call. If it is running, its outcome is unknown until the run reports."""
    return call_reply(
        request,
        caller.ledger.calls.cancel(caller.id_of("calls", call_id), given.reason, caller.name),
    )


@router.post("/calls/{call_id}/settle", **documented(CallView, bodies.SettleBody))
def settle(
    request: HTTPRequest,
    caller: Person,
    call_id: str,
    given: Annotated[bodies.SettleBody, body(bodies.SettleBody)],
) -> Response:
    """Say whether a call with an unknown outcome took effect."""
    call_id, how = caller.id_of("calls", call_id), caller.token.authentication
    call = caller.ledger.calls.settle(call_id, given.ran, caller.name, given.reason, how)
    return call_reply(request, call)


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
    """The oldest first. For the next page, pass the last id as `after`.

    With `mine`, only those that wait for the caller's approval.
    The Sayso-Cursor header is where `/events` goes on from.
    """
    if mine and (caller.agent or state is not RequestState.PENDING):
        raise InvalidInput("mine lists the pending requests that wait for a person. Leave it out.")
    cursor = state_of(request).feed.cursor()
    requests = caller.sight.requests(
        state=None if state == "all" else state,
        chat=chat,
        after=after,
        limit=limit,
        agent=agent,
        awaiting=caller.person if mine else None,
    )
    return json_reply(requests, headers={CURSOR_HEADER: str(cursor)})


@router.get("/requests/{request_id}", **documented(Request))
def get_request(caller: Anyone, request_id: str) -> Response:
    return json_reply(caller.ledger.requests.get(caller.id_of("requests", request_id)))


@router.post("/requests/{request_id}/decision", **documented(Request, bodies.DecisionBody))
def decide(
    caller: Person,
    request_id: str,
    given: Annotated[bodies.DecisionBody, body(bodies.DecisionBody)],
) -> Response:
    """Approve or deny. A 409 names who decided first."""
    return json_reply(decide_as(caller, request_id, given))


def decide_as(
    caller: Caller, request_id: str, given: bodies.DecisionBody, evidence: Evidence | None = None
) -> Request:
    # An outsider who has the whole id is refused, and that is logged. A prefix finds nothing.
    if len(request_id) != ID_LENGTH:
        request_id = caller.id_of("requests", request_id)
    return caller.sight.decide(request_id, vote_of(caller, given, evidence))


def vote_of(caller: Caller, given: bodies.DecisionBody, evidence: Evidence | None = None) -> Vote:
    bodies.check_by(given.by, caller.name)
    return Vote(
        credential=caller.token.lineage,
        verdict=given.verdict,
        by=caller.name,
        authentication=caller.token.authentication,
        reason=given.reason,
        arguments=given.arguments,
        payload=given.payload,
        evidence=msgspec.to_builtins(evidence),
    )
