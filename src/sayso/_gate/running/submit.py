"""Proposing a call for a worker to run."""

from collections.abc import Callable
from typing import Any

from sayso._core.errors import Conflict
from sayso._core.lifecycle.transitions import WAITING
from sayso._core.model.call import State
from sayso._core.values import check_name
from sayso._gate.flow import Flow, query
from sayso._gate.outcome import Outcome
from sayso._gate.runtime import GateRuntime, Scope
from sayso._gate.tools.tool import Tool

from .runner import CallRunner


def submit(
    session: GateRuntime,
    find_tool: Callable[[str], Tool],
    name: str,
    args: Any,
    key: str | None,
    scope: Scope,
    wait: float | None,
) -> Flow[Outcome]:
    attempt = CallRunner(session, find_tool, wait)
    call = yield from attempt.propose(
        check_name(name, "A tool's name"),
        {} if args is None else args,
        None if key is None else check_name(key, "key"),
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
        call = yield from query(session.ledger.calls.get, call.id)
    return (yield from attempt.resume(call))
