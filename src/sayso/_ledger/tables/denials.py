"""Remembering denials, so that their repeats are known."""

from msgspec.structs import replace

from sayso._core.lifecycle.change import Change
from sayso._core.model.call import Call, State
from sayso._core.rules.denials import (
    Denial,
    DenialKeys,
    DenialLimit,
    PastDenials,
    denial_keys,
    weigh,
)
from sayso._store.transaction import Transaction

from .calls import find_if_readable
from .sql import placeholders

_MOST_READ = 2000


def weigh_against(
    transaction: Transaction, call: Call, marks: DenialKeys, limit: DenialLimit
) -> PastDenials:
    if not (rows := transaction.select(*_marked(marks.all))):
        return PastDenials()
    since = transaction.now().timestamp() - limit.window
    # An identical denial bars grants for good. The others count only within the window.
    rows = [row for row in rows if row[0] > since or row[1] == marks.identical]
    rows = sorted(rows, reverse=True)[:_MOST_READ]
    calls = {
        call_id: find_if_readable(transaction, call_id) for call_id in {row[2] for row in rows}
    }
    denials = [
        Denial(mark, denied, at > since) for at, mark, call_id in rows if (denied := calls[call_id])
    ]
    weighed = weigh(call, marks, denials, limit)
    # A denial whose record is damaged can't be shown, but it still keeps grants from answering.
    return weighed if all(calls.values()) else replace(weighed, bars_grants=True)


def remember(transaction: Transaction, change: Change) -> None:
    """Called as each change is saved. A person's yes ends a run of denials on its target."""
    call, request = change.call, change.call.request
    if change.before.state is not State.PENDING or request is None:
        return
    if call.state is State.DENIED:
        for mark in denial_keys(call).all:
            sql = "INSERT INTO denials (mark, call_id, at) VALUES (?, ?, ?)"
            transaction.defer(sql, (mark, call.id, change.now.timestamp()))
    elif call.original_arguments is not None:
        return  # a yes to an edit is no yes to what was asked
    elif call.state is State.APPROVED and (request.similar or request.earlier):
        forget(transaction, call)


def against(transaction: Transaction, call: Call) -> list[Call]:
    """The denied calls that `forget` would forget."""
    rows = transaction.select(*_marked(_marks(transaction, call)))
    found = (find_if_readable(transaction, call_id) for call_id in {row[2] for row in rows})
    return list(filter(None, found))


def forget(transaction: Transaction, call: Call) -> int:
    marks = _marks(transaction, call)
    return transaction.change(f"DELETE FROM denials WHERE mark IN ({placeholders(marks)})", marks)


def _marks(transaction: Transaction, call: Call) -> tuple[str, ...]:
    """A call whose credentials are masked no longer gives the marks that it was denied under."""
    sql = "SELECT mark FROM denials WHERE call_id = ?"
    stored = transaction.select(sql, (call.id,)) if call.masked_hash else []
    return (*denial_keys(call).all, *(mark for (mark,) in stored))


def _marked(marks: tuple[str, ...]) -> tuple[str, tuple[object, ...]]:
    """Not `IN`, for which SQLite builds a table each time."""
    each = ["SELECT at, mark, call_id FROM denials WHERE mark = ?"] * len(marks)
    return " UNION ALL ".join(each), marks
