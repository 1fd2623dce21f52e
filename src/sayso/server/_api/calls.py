"""Reading calls, and what people can do about one: cancel and settle."""

import asyncio
from typing import Annotated, Any

from fastapi import Query
from fastapi import Request as HTTPRequest
from starlette.concurrency import run_in_threadpool
from starlette.responses import Response

from sayso._contract import bodies
from sayso._contract.views import CallView
from sayso._core.lifecycle.transitions import WAITING
from sayso._core.model.call import Call, State
from sayso._gate.flow import run_async
from sayso._gate.running.waiting import leaving_time, next_change, time_left
from sayso._system.stopping import server_stopping
from sayso.server._auth.body import FromBody
from sayso.server._auth.caller import Anyone, Caller, Person
from sayso.server.replies import json_reply

from .openapi import documented
from .shared import ChatId, Limit, api_router, call_reply, until_disconnected

router = api_router("Calls and requests")

LONGEST_WAIT = 300


@router.get("/health", **documented(dict[str, str], public=True))
async def health() -> Response:
    return json_reply({"status": "ok"})


@router.get("/calls", **documented(list[CallView]))
def list_calls(
    caller: Anyone,
    state: State | None = None,
    chat: ChatId = None,
    before: str | None = None,
    limit: Limit = 100,
) -> Response:
    """Calls, the newest first. For the next page, pass the last id as `before`."""
    calls = caller.ledger.calls.list(state=state, chat=chat, before=before, limit=limit)
    return call_reply(caller, calls)


@router.get("/calls/{call_id}", **documented(CallView))
async def get_call(
    request: HTTPRequest,
    caller: Anyone,
    call_id: str,
    wait: Annotated[float, Query(ge=0, le=86400)] = 0,
) -> Response:
    """One call, optionally after waiting for a decision.

    With `wait`, the reply comes once the call is neither pending nor paused, or after that many
    seconds. No wait lasts over 300 seconds.
    """
    call = await run_in_threadpool(caller.ledger.calls.get, call_id)
    if wait and call.state in WAITING:
        waiting = asyncio.create_task(_until_decided(caller, call, min(wait, LONGEST_WAIT)))
        leaving = asyncio.create_task(until_disconnected(request))
        try:
            await asyncio.wait(
                [waiting, leaving, server_stopping()], return_when=asyncio.FIRST_COMPLETED
            )
            call = waiting.result() if waiting.done() else call
        finally:
            waiting.cancel()
            leaving.cancel()
    return call_reply(caller, call)


async def _until_decided(caller: Caller, call: Call, wait: float) -> Call:
    leave_at = leaving_time(wait)
    while True:
        if call.state is State.APPROVED:  # a pause is recorded on a call only when something checks
            call = await run_in_threadpool(caller.ledger.calls.get_with_pause, call.id)
        is_paused = call.state is State.APPROVED and call.pause
        if not ((call.state is State.PENDING or is_paused) and time_left(leave_at)):
            return call
        call = await run_async(next_change(caller.ledger, call, leave_at))


@router.get("/calls/{call_id}/receipt", **documented(dict[str, Any]))
def get_receipt(caller: Anyone, call_id: str) -> Response:
    return json_reply(caller.ledger.calls.receipt(call_id))


@router.post("/calls/{call_id}/cancel", **documented(CallView, bodies.CancelBody))
def cancel(caller: Anyone, call_id: str, given: FromBody[bodies.CancelBody]) -> Response:
    """Cancel a call. If it is running, its outcome is unknown until the run reports."""
    return call_reply(caller, caller.ledger.calls.cancel(call_id, given.reason))


@router.post("/calls/{call_id}/settle", **documented(CallView, bodies.SettleBody))
def settle(caller: Person, call_id: str, given: FromBody[bodies.SettleBody]) -> Response:
    """Say whether a call with an unknown outcome took effect."""
    return call_reply(caller, caller.ledger.calls.settle(call_id, given.ran, None, given.reason))
