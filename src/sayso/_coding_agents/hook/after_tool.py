"""Recording how a tool ended, from the hook that comes after it."""

from sayso._coding_agents import background
from sayso._coding_agents.base import Body
from sayso._connect import connect
from sayso._contract.ledger import Ledger
from sayso._core.model.call import Call, State
from sayso._core.model.commands import Report
from sayso._core.values import truncate
from sayso._core.wording.for_model import edit_notice
from sayso._gate import results
from sayso._undo import copies, keep

from . import Options, forwarded
from .events import Event


def open_ledger(options: Options) -> Ledger:
    """Open the ledger without the policy, so that a broken policy file loses no outcome."""
    return connect(options.url, token=options.token(), judges=False).within(options.tenant)


def record(ledger: Ledger, event: Event) -> Body:
    calls = forwarded.reported_on(ledger, event)
    for call in calls:
        if call.state is State.FORWARDED:  # After a late report, the files may hold newer work.
            keep.note_result(call)
        ledger.calls.finish(call, _report(event, call))
        background.unmark(call.id)
    # No event follows a skill's own commands. The skill loads only if they all succeed.
    for call in forwarded.in_skill(ledger, event):
        background.unmark(call.id)
        run_id = call.run_id or ""
        if event.agent.failure(event.body) is None:
            ledger.calls.finish(call, results.success(run_id, None, keep=False))
        else:
            reason = "its skill failed to load"
            ledger.calls.finish(call, Report(run_id=run_id, outcome="unknown", reason=reason))
    notice = next(filter(None, map(edit_notice, calls)), None)
    return event.agent.tell_model(event.body["hook_event_name"], notice) if notice else {}


def delete_old(ledger: Ledger, seconds: float) -> None:
    """Keep the ledger and the undo copies in bounds, as `--keep` asks."""
    from sayso._ledger.audit.trimming import trim
    from sayso._ledger.local import LocalLedger

    copies.prune_hourly(seconds)
    if isinstance(ledger, LocalLedger) and ledger.is_file:
        trim(ledger.database, seconds)


def _report(event: Event, call: Call) -> Report:
    run_id = call.run_id or ""
    if not forwarded.is_as_approved(event, call):
        reason = "something changed its arguments after the gate"
        return Report(run_id=run_id, outcome="unknown", reason=reason)
    if (failure := event.agent.failure(event.body)) is None:
        return results.success(run_id, event.body.get("tool_response"), keep=bool(call.request))
    if event.body.get("is_interrupt"):
        return Report(run_id=run_id, outcome="unknown", reason=truncate(failure))
    return Report(run_id=run_id, outcome="failed", reason=truncate(failure))
