"""Parked runs: an agent keeps a paused run here, and gets it back once when its chat can go on."""

from msgspec.structs import asdict
from starlette.responses import Response

from sayso._contract import bodies
from sayso._contract.parking import Holder, ParkedRun, SavedRun, Status, TakenRun
from sayso.server._auth.body import FromBody
from sayso.server._auth.caller import Agent, Anyone, Person
from sayso.server.replies import json_reply

from .openapi import documented
from .shared import Limit, api_router

router = api_router("Parked runs")


@router.post("/parked", **documented(ParkedRun, bodies.ParkBody))
def park(caller: Agent, given: FromBody[bodies.ParkBody]) -> Response:
    """Keep a paused run, encrypted, in place of any that waits in the same chat.

    Don't send it again if it may have arrived, or the chat could go on twice.
    """
    fields = asdict(given)
    holder = fields.pop("holder")
    return json_reply(caller.ledger.parking.park(caller.name, SavedRun(**fields), holder))


@router.post("/parked/take", **documented(list[TakenRun], bodies.TakeParkedBody))
def take_parked(caller: Agent, given: FromBody[bodies.TakeParkedBody]) -> Response:
    """Take runs whose chats have no pending request. Each is given out once.

    Choose a new `runId` each time. If the reply is lost, send the same one to get the same runs.
    """
    parking = caller.ledger.parking
    return json_reply(parking.take(caller.name, given.run_id, given.lease, given.limit))


@router.post("/parked/{parked_id}/renew", **documented(Holder, bodies.RenewBody))
def renew_parked(caller: Agent, parked_id: str, given: FromBody[bodies.RenewBody]) -> Response:
    """Extend the lease on a taken run. If the lease runs out, the run is stuck."""
    holder = Holder(id=parked_id, run_id=given.run_id)
    caller.ledger.parking.renew(holder, given.lease)
    return json_reply(holder)


@router.post("/parked/{parked_id}/finish", **documented(Holder, bodies.FinishParkedBody))
def finish_parked(
    caller: Agent, parked_id: str, given: FromBody[bodies.FinishParkedBody]
) -> Response:
    """Say that a taken run has gone on, which erases it. With an `error`, it is stuck instead."""
    holder = Holder(id=parked_id, run_id=given.run_id)
    caller.ledger.parking.finish(holder, given.error)
    return json_reply(holder)


@router.get("/parked", **documented(list[ParkedRun]))
def list_parked(caller: Anyone, status: Status | None = None, limit: Limit = 100) -> Response:
    """Parked runs without their state, the oldest first."""
    return json_reply(caller.ledger.parking.list(status=status, limit=limit))


@router.post("/parked/{parked_id}/retry", **documented(ParkedRun))
def retry_parked(caller: Person, parked_id: str) -> Response:
    """Let a stuck run go on again from its saved state. What it did since may be repeated."""
    return json_reply(caller.ledger.parking.retry(parked_id, None))


@router.post("/parked/{parked_id}/discard", **documented(ParkedRun))
def discard_parked(caller: Person, parked_id: str) -> Response:
    """Erase a stuck or waiting run, so that its chat does not go on."""
    return json_reply(caller.ledger.parking.discard(parked_id, None))
