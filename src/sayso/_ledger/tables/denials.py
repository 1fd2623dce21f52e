"""Storing denials under their keys, so that a repeat of a denied call is recognised."""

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

Row = tuple[float, str, str]  # when a call was denied, one of its keys, and its id


def rows_under(transaction: Transaction, keys: tuple[str, ...]) -> list[Row]:
    """The rows under these keys, the newest first."""
    # This is faster than `IN`, for which SQLite builds a table each time.
    each = ["SELECT at, mark, call_id FROM denials WHERE mark = ?"] * len(keys)
    return sorted(transaction.select(" UNION ALL ".join(each), keys), reverse=True)


def weigh_against(
    transaction: Transaction, call: Call, keys: DenialKeys, rows: list[Row], limit: DenialLimit
) -> PastDenials:
    if not (rows := [row for row in rows if row[1] in keys.all]):
        return PastDenials()
    since = transaction.now().timestamp() - limit.window
    # A denial of the identical call always counts. Others count only within the window.
    rows = [row for row in rows if row[0] > since or row[1] == keys.identical][:_MOST_READ]
    calls = {
        call_id: find_if_readable(transaction, call_id) for call_id in {row[2] for row in rows}
    }
    denials = [
        Denial(mark, denied, at > since) for at, mark, call_id in rows if (denied := calls[call_id])
    ]
    weighed = weigh(call, keys, denials, limit)
    # A damaged denial can't be shown, but it still keeps grants from approving the call.
    return weighed if all(calls.values()) else replace(weighed, bars_grants=True)


def remember(transaction: Transaction, change: Change) -> None:
    """Store a denial, or forget earlier ones when a person approves a call like them."""
    call, request = change.call, change.call.request
    if change.before.state is not State.PENDING or request is None or call.is_sent_back:
        return
    if call.state is State.DENIED:
        for mark in denial_keys(call).all:
            sql = "INSERT INTO denials (mark, call_id, at) VALUES (?, ?, ?)"
            transaction.defer(sql, (mark, call.id, change.now.timestamp()))
    elif call.original_arguments is not None:
        return  # approving an edit does not approve what the agent asked for
    elif call.state is State.APPROVED and (request.similar or request.earlier):
        forget(transaction, call)


def against(transaction: Transaction, call: Call) -> list[Call]:
    """The denied calls that `forget` would forget."""
    rows = rows_under(transaction, _keys_of(transaction, call))
    found = (find_if_readable(transaction, call_id) for call_id in {row[2] for row in rows})
    return list(filter(None, found))


def forget(transaction: Transaction, call: Call) -> int:
    keys = _keys_of(transaction, call)
    return transaction.change(f"DELETE FROM denials WHERE mark IN ({placeholders(keys)})", keys)


def _keys_of(transaction: Transaction, call: Call) -> tuple[str, ...]:
    """A call's denial keys, including stored ones, which can't be recomputed after masking."""
    sql = "SELECT mark FROM denials WHERE call_id = ?"
    stored = (
        transaction.select(sql, (call.id,)) if call.masked_hash and not call.is_sent_back else []
    )
    return (*denial_keys(call).all, *(mark for (mark,) in stored))
