"""Putting escalations in their calls' timelines. Who may decide never waits for this."""

from sayso._core.lifecycle.change import Change
from sayso._core.model.call import State
from sayso._core.rules import escalation
from sayso._ledger.database import Ledger
from sayso._ledger.tables.calls import Transaction


def note_due(transaction: Transaction, change: Change) -> None:
    call = change.call
    if call.request is None or call.state is not State.PENDING or not call.request.requirements:
        return
    for step in escalation.escalations(call.request):
        sql = "DELETE FROM escalations WHERE call_id = ? AND due_at = ?"
        if step.at <= change.now and transaction.change(sql, (call.id, step.at.timestamp())):
            change.note("escalated", requestId=call.request.id, to=step.to, dueAt=step.at)


def sweep(ledger: Ledger) -> None:
    with ledger.store.read() as reading:
        sql = "SELECT DISTINCT call_id FROM escalations WHERE due_at <= ? LIMIT 200"
        due = reading.select(sql, (reading.now().timestamp(),))
    if due:
        with ledger.writing() as writing:
            for (call_id,) in sorted(due):
                if change := writing.load_or_set_aside(call_id):
                    note_due(writing.transaction, change)
