"""Remembering denials, so that their repeats are known."""

from .._core.change import Change
from .._core.denials import Denial, Patience, Precedent, marks_of, weigh
from .._core.model import Call, State
from .._store.queries import Transaction

_MOST_READ = 200


def precedent(transaction: Transaction, call: Call, patience: Patience) -> Precedent:
    marks = marks_of(call)
    sql = f"SELECT mark, call_id FROM denials WHERE {_among(marks.all)} ORDER BY at DESC LIMIT ?"
    if not (rows := transaction.select(sql, (*marks.all, _MOST_READ))):
        return Precedent()
    calls = {call_id: transaction.call(call_id) for call_id in {call_id for _, call_id in rows}}
    denials = [Denial(mark, denied) for mark, call_id in rows if (denied := calls[call_id])]
    return weigh(marks, denials, patience, transaction.now())


def remember(transaction: Transaction, change: Change) -> None:
    """Called as each change is saved. A person's yes ends a run of denials on its target."""
    call, request = change.call, change.call.request
    if change.before.state is not State.PENDING or request is None:
        return
    if call.state is State.DENIED:
        for mark in marks_of(call).all:
            sql = "INSERT INTO denials (mark, call_id, at) VALUES (?, ?, ?)"
            transaction.defer(sql, (mark, call.id, change.now.timestamp()))
    elif call.original_arguments is not None:
        return  # a yes to an edit is no yes to what was asked
    elif call.state is State.APPROVED and (request.similar or request.earlier):
        forget(transaction, call)


def forget(transaction: Transaction, call: Call) -> int:
    marks = marks_of(call).all
    return transaction.change(f"DELETE FROM denials WHERE {_among(marks)}", marks)


def _among(marks: tuple[str, ...]) -> str:
    return f"mark IN ({', '.join('?' * len(marks))})"
