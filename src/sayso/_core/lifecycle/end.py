"""The ways a call ends: a run reports, time passes, someone cancels, a person settles."""

from sayso._core.errors import Conflict
from sayso._core.model.call import Settlement, State
from sayso._core.model.commands import Report
from sayso._core.values import hash_text

from .change import Change
from .transitions import ENDED, EXECUTING, WAITING


def pass_time(change: Change) -> None:
    """Expire the call, or mark its run as lost, if its deadline has passed.

    Every command does this first, so deadlines need no background process.
    """
    call = change.call
    deadline = call.deadline
    if deadline is None or change.now < deadline:
        return
    if call.state is State.FORWARDED:
        change.move("lost", reason="its executor never reported a result")
    elif deadline == call.lease_until:
        change.update(rerunnable=call.definition.idempotent)
        change.move("lost", reason="the process that ran it stopped answering")
    elif call.state is State.PENDING:
        change.move("expired", reason="nobody answered in time")
    else:
        change.move("expired", reason="its approval was not used in time")


def finish(change: Change, report: Report) -> None:
    """Record how a run ended. A repeated report, or one from a replaced run, changes nothing."""
    call = change.call
    if call.run_id != report.run_id:
        return
    # A late report from the run itself overrules what a person settled.
    if call.state in ENDED:
        overrules = call.settlement is not None and report.outcome in ("succeeded", "failed")
        if not overrules:
            return
        change.update(settlement=None)
    if report.outcome == "unknown":
        if call.state is not State.UNKNOWN:
            change.update(rerunnable=call.definition.idempotent)
            change.move("lost", reason=report.reason)
    elif report.outcome == "paused":
        if call.state is State.RUNNING and call.definition.resumable:
            expires_at = change.after(call.ruling.expires)
            change.update(run_id=None, lease_until=None, expires_at=expires_at)
            change.move("paused", reason=report.reason)
    elif report.outcome == "cancelled":
        _never_entered(change, report)
    else:
        result_hash = report.result_hash if report.result is None else hash_text(report.result)
        result = {"result": report.result, "result_hash": result_hash}
        change.move(report.outcome, result, reason=report.reason, resultHash=result_hash)


def _never_entered(change: Change, report: Report) -> None:
    """Record that a run gave up before it entered the tool.

    The call counts as cancelled only if no earlier run entered the tool either.
    """
    call = change.call
    first_entry = call.revalidation is not None and call.revalidation.checked_at == call.started_at
    if first_entry and not call.answers and call.state not in WAITING:
        change.update(started_at=None)
        change.move("cancelled", reason=report.reason)
    elif call.state is not State.UNKNOWN:
        change.move("lost", reason=report.reason)


def cancel(change: Change, reason: str | None = None, by: str | None = None) -> None:
    """Cancel a call. A tool that is executing can't be stopped, so its outcome becomes unknown."""
    call = change.call
    if call.state in WAITING:
        change.move("cancelled", reason=reason, by=by)
    elif call.state in EXECUTING:
        change.move("lost", reason="it was cancelled while it ran", by=by)
    elif call.rerunnable:
        change.update(rerunnable=False)
        change.note("rerun_cancelled", by=by)


def settle(change: Change, settlement: Settlement) -> None:
    """Record what a person found out about a call whose outcome is unknown."""
    call = change.call
    if call.settlement:
        winner = call.settlement.by
        raise Conflict(f"Call {call.id} was already settled by {winner}.", by=winner)
    if call.state is not State.UNKNOWN:
        raise Conflict(f"Call {call.id} is {call.state}. Only an unknown outcome can be settled.")
    change.update(settlement=settlement)
    change.move(
        "succeeded" if settlement.ran else "failed",
        reason=settlement.reason,
        by=settlement.by,
        settled=True,
    )
