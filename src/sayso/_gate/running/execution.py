"""Running a claimed call's tool under its lease, and reporting how that ended."""

import functools
import time
from typing import Any

from msgspec import Struct
from msgspec.structs import replace

from sayso._contract.ledger import Inputs
from sayso._core.errors import OutcomeUnknown, describe
from sayso._core.model.background import context_of
from sayso._core.model.call import Call, State
from sayso._core.model.commands import Report, Run
from sayso._gate import results
from sayso._gate.context import RunState, Suspended, Waiter
from sayso._gate.flow import Flow, Query, query
from sayso._gate.outcome import Outcome
from sayso._gate.shared import Scope, SharedState
from sayso._gate.tools.tool import Bound, Tool
from sayso._system import tracing


class Paused(Suspended):
    """Raised to leave a resumable tool without a question. The next claim enters it again."""


class Checked(Struct, frozen=True):
    """A tool and its arguments, as they were last checked."""

    tool: Tool
    bound: Bound
    inputs: Inputs


def holds(run: Run, call: Call) -> bool:
    """Whether this run has claimed the call and may execute it."""
    return call.state is State.RUNNING and call.run_id == run.id


def give_up(runtime: SharedState, run: Run, call: Call, reason: str) -> Call:
    """Report that a claimed call's tool was never entered."""
    return runtime.leases.report(call, results.ended(run.id, "cancelled", reason)) or call


def execute(
    runtime: SharedState, run: Run, call: Call, checked: Checked, claimed_at: float, wait: Waiter
) -> Flow[Outcome | Call]:
    """Run a claimed call's tool while renewing its lease, and return the outcome.

    If a resumable tool was left to ask a question, return its call instead.
    """
    runtime.leases.keep(call.id, run.id)
    try:
        if time.monotonic() - claimed_at > run.lease / 2:
            # This process stalled after the claim, so its lease may have run out. Check before
            # running.
            call = yield from query(runtime.ledger.calls.renew, call.id, run.id, run.lease)
            if not holds(run, call):
                reason = "its process stalled before it could start"
                return Outcome((yield from query(give_up, runtime, run, call, reason)))
        return (yield from _enter(runtime, run.id, call, checked, wait))
    finally:
        runtime.leases.drop(run.id)


def _enter(
    runtime: SharedState, run_id: str, call: Call, checked: Checked, wait: Waiter
) -> Flow[Outcome | Call]:
    """Call the tool, and report to the ledger how it ended."""
    tool, scope = checked.tool, runtime.scope
    state = RunState(runtime.ledger, call, checked.inputs, wait) if tool.takes_context else None

    value = error = None
    outer = scope.get()
    # Calls that the tool makes inherit it.
    scope.set(
        Scope(call.user, call.chat_id, call.agent_path, call.tenant, context_of(call.background))
    )
    try:
        with tracing.running(call):
            value = yield from tool.enter(call, checked.bound, state)
    except GeneratorExit:
        raise
    except BaseException as raised:
        error = raised
    scope.set(outer)

    interruption = error if _is_interruption(error) else None
    if state and not interruption:
        if state.leaving:
            return (yield from query(runtime.ledger.calls.ask, call.id, run_id, *state.leaving))
        error = state.cut_off or error
    report = _report(run_id, value, error, tool.keeps_unheld_results or call.was_held)
    record = functools.partial(runtime.leases.report, call, report)
    recorded: Call | None = yield Query(record, essential=True)
    if interruption:
        raise interruption
    if report.outcome == "paused":
        return Outcome(recorded or replace(call, state=State.APPROVED))
    call = recorded or replace(
        call, state=State(report.outcome), result=report.result, reason=report.reason
    )
    if state:
        state.call = call
    if call.run_id != run_id or call.state != report.outcome:
        return Outcome(call)
    return Outcome(call, value=value, error=error if report.outcome == "failed" else None)


def _report(run_id: str, value: Any, error: BaseException | None, keep: bool) -> Report:
    if error is None:
        return results.success(run_id, value, keep=keep)
    if isinstance(error, Paused):
        return results.ended(run_id, "paused", str(error))
    if isinstance(error, OutcomeUnknown):
        return results.ended(run_id, "unknown", error.reason or str(error))
    if _is_interruption(error):
        reason = f"it was interrupted while it ran ({type(error).__name__})"
        return results.ended(run_id, "unknown", reason)
    return results.ended(run_id, "failed", describe(error))


def _is_interruption(error: BaseException | None) -> bool:
    """Whether the tool was stopped midway from outside: by a cancellation, Ctrl-C or an exit."""
    if isinstance(error, BaseExceptionGroup):
        return any(map(_is_interruption, error.exceptions))
    return error is not None and not isinstance(error, Exception | Suspended)
