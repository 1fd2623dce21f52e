"""Proposing a call for a worker to run."""

from collections.abc import Callable
from typing import Any

from .._core.errors import Conflict
from .._core.model import State
from .._core.transitions import WAITING
from .._core.values import label
from .attempt import Attempt
from .effects import Flow, query
from .outcome import Outcome
from .session import Scope, Session
from .tool import Tool


def submit(
    session: Session,
    find_tool: Callable[[str], Tool],
    name: str,
    args: Any,
    key: str | None,
    scope: Scope,
    wait: float | None,
) -> Flow[Outcome]:
    attempt = Attempt(session, find_tool, wait)
    call = yield from attempt.propose(
        label(name, "A tool's name"),
        {} if args is None else args,
        None if key is None else label(key, "key"),
        scope,
        claims=False,
        submitted=True,
    )
    if not call.submitted:
        if call.state in WAITING:
            raise Conflict(
                f"The key {key!r} belongs to call {call.id}, which was not submitted, so no worker "
                "would run it. Resume that call, or cancel it and submit under a new key."
            )
        return Outcome(call)
    if call.state is State.APPROVED:  # only a reading tells whether any worker has the tool
        call = yield from query(session.service.call, call.id)
    return (yield from attempt.resume(call))
