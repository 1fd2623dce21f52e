"""Calls that someone else executes: a model provider, or a coding agent's own process."""

import functools
from collections.abc import Callable
from typing import Any, NamedTuple

from sayso._contract.ledger import Inputs
from sayso._core.model.call import Call, State
from sayso._core.model.commands import Report
from sayso._core.values import Arguments, truncate
from sayso._gate import results
from sayso._gate.context import RunState
from sayso._gate.flow import Flow, Query, query
from sayso._gate.outcome import Outcome
from sayso._gate.running.runner import CallRunner

from ._bridge import Bridge, Intent


class Forwarded(NamedTuple):
    """An approval that has been spent. Its executor may run exactly `arguments`, once."""

    bridge: Bridge
    call: Call
    run_id: str
    arguments: Arguments
    entry: Callable[[], RunState]  # for a tool that takes a context

    def succeeded(self, value: Any) -> Flow[None]:
        return self._report(results.success(self.run_id, value, keep=bool(self.call.request)))

    def ended(self, outcome: Any, reason: str) -> Flow[None]:
        return self._report(Report(run_id=self.run_id, outcome=outcome, reason=truncate(reason)))

    def _report(self, report: Report) -> Flow[None]:
        leases = self.bridge.session.leases
        leases.drop(self.run_id)
        yield Query(lambda: leases.report(self.call, report), essential=True)


def forward(
    bridge: Bridge, attempt: CallRunner, intent: Intent, *, pause: bool
) -> Flow[Forwarded | Outcome]:
    outcome = yield from bridge.follow(attempt, intent, pause)
    call = outcome._call
    if call.state is not State.FORWARDED and not attempt.holds(call):
        return outcome
    inputs = Inputs(sent=call.inputs, arguments=call.arguments)
    if call.sealed:
        inputs = yield from query(bridge.session.ledger.calls.inputs, call)
    arguments = inputs.arguments
    if intent.tool.own:  # which validates them itself, and must not do so twice
        arguments = intent.tool.rebind(inputs.sent, arguments).values
    return Forwarded(
        bridge, call, attempt.run_id, arguments, functools.partial(attempt.entry, call)
    )


def refusal_of(outcome: Outcome) -> str:
    """An executor can only be told yes or no, so even an earlier result travels as a no."""
    if outcome.state is State.SUCCEEDED:
        return f"This call already ran, and was not run again. Its result: {outcome.message}"
    return outcome.message
