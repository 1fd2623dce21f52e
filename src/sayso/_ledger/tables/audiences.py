"""Who may see each call, and from when. It is stored with the call, so that SQL can filter."""

from sayso._core.lifecycle.change import Change
from sayso._core.model.call import Call, State
from sayso._core.model.decision import GROUP
from sayso._core.rules import escalation
from sayso._core.rules.quorum import is_open_to_all
from sayso._store.transaction import Transaction


def update(transaction: Transaction, change: Change) -> None:
    call, before = change.call, change.before
    is_new_call = before.state is State.PROPOSED
    if not (change.requests or is_new_call):
        return
    is_pending = call.state is State.PENDING
    is_same_request = before.request and call.request and before.request.id == call.request.id
    steps = escalation.escalations(call.request) if call.request else []
    if not is_new_call:
        transaction.defer("DELETE FROM audiences WHERE call_id = ?", (call.id,))
        if not (is_pending and is_same_request):
            transaction.defer("DELETE FROM escalations WHERE call_id = ?", (call.id,))
    reached = [step for step in steps if is_pending or step.at <= change.now]
    for name, since in _audience(call, reached).items():
        sql = "INSERT INTO audiences (call_id, name, since) VALUES (?, ?, ?)"
        transaction.defer(sql, (call.id, name, since))
    for step in reached:
        if step.at > change.now and not is_same_request:
            sql = "INSERT INTO escalations (call_id, due_at) VALUES (?, ?)"
            transaction.defer(sql, (call.id, step.at.timestamp()))


def _audience(call: Call, escalations: list[escalation.Prompt]) -> dict[str, float]:
    """From each person or group to the time from which they see the call. Empty means everyone."""
    requirements = call.ruling.requirements
    if is_open_to_all(requirements):
        return {}
    audience = {name: step.at.timestamp() for step in reversed(escalations) for name in step.to}
    people = [call.user, *(decision.by for decision in call.decisions)]
    audience.update((name, 0) for name in people if name and not name.startswith(GROUP))
    audience.update((name, 0) for each in requirements for name in each.approvers)
    return audience


def audience_now(transaction: Transaction, call_id: str) -> frozenset[str] | None:
    """The people and groups that may see a call now, or None for everyone."""
    sql = "SELECT name FROM audiences WHERE call_id = ? AND since <= ?"
    rows = transaction.select(sql, (call_id, transaction.now().timestamp()))
    return frozenset(name for (name,) in rows) or None


def calls_due_to_escalate(transaction: Transaction) -> list[str]:
    sql = "SELECT DISTINCT call_id FROM escalations WHERE due_at <= ? LIMIT 200"
    return sorted(row[0] for row in transaction.select(sql, (transaction.now().timestamp(),)))


def note_escalations(transaction: Transaction, change: Change) -> None:
    """Add an event for each escalation that is due. Who may decide depends only on the time."""
    call = change.call
    if call.request is None or call.state is not State.PENDING or not call.request.requirements:
        return
    for step in escalation.escalations(call.request):
        sql = "DELETE FROM escalations WHERE call_id = ? AND due_at = ?"
        if step.at <= change.now and transaction.change(sql, (call.id, step.at.timestamp())):
            change.note("escalated", requestId=call.request.id, to=step.to, dueAt=step.at)
