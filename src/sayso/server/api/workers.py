"""Workers, which run their agent's submitted calls."""

from typing import Annotated

from fastapi import APIRouter, Path
from starlette.responses import Response

from ..._service import wire
from ..._service.workers import LocalRoster
from ..context import Agent, body
from ..replies import json_reply
from .describing import documented

router = APIRouter(tags=["Workers"])

WorkerId = Annotated[str, Path(pattern="^[A-Za-z0-9_-]{1,64}$")]


@router.put("/workers/{worker_id}", **documented(wire.WorkerBody, wire.WorkerBody))
def attend(
    caller: Agent, worker_id: WorkerId, given: Annotated[wire.WorkerBody, body(wire.WorkerBody)]
) -> Response:
    """Say that a worker has these `tools`, and again before `lease` is up. With none, it leaves.

    Make up the id. Each tool's name maps to its edition: send any fixed text.
    """
    LocalRoster(caller.service.ledger, caller.name, worker_id).attend(given.tools, given.lease)
    return json_reply(given)


@router.post("/workers/{worker_id}/take", **documented(list[str], wire.TakeBody))
def take(
    caller: Agent, worker_id: WorkerId, given: Annotated[wire.TakeBody, body(wire.TakeBody)]
) -> Response:
    """The ids of submitted calls that this worker should claim and run, the oldest first.

    One that is not claimed within a few seconds is offered again.
    """
    return json_reply(LocalRoster(caller.service.ledger, caller.name, worker_id).take(given.limit))
