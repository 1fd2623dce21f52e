"""Workers, which run their agent's submitted calls."""

from typing import Annotated

from fastapi import Path
from starlette.responses import Response

from sayso._contract import bodies
from sayso.server._auth.body import FromBody
from sayso.server._auth.caller import Agent
from sayso.server.replies import json_reply

from .openapi import documented
from .shared import api_router

router = api_router("Workers")

WorkerId = Annotated[str, Path(pattern="^[A-Za-z0-9_-]{1,64}$")]


@router.put("/workers/{worker_id}", **documented(bodies.WorkerBody, bodies.WorkerBody))
def heartbeat(caller: Agent, worker_id: WorkerId, given: FromBody[bodies.WorkerBody]) -> Response:
    """Offer these `tools`, and repeat that before `lease` ends. Offer none to leave.

    Choose the worker's id yourself. `tools` maps each name to a version, which is any fixed text.
    """
    caller.ledger.workers.heartbeat(caller.name, worker_id, given.tools, given.lease)
    return json_reply(given)


@router.post("/workers/{worker_id}/take", **documented(list[str], bodies.TakeBody))
def take(caller: Agent, worker_id: WorkerId, given: FromBody[bodies.TakeBody]) -> Response:
    """The ids of submitted calls that this worker should claim and run, the oldest first.

    One that is not claimed within a few seconds is offered again.
    """
    return json_reply(caller.ledger.workers.take(caller.name, worker_id, given.limit))
