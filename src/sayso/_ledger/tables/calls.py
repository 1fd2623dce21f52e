"""The `calls` table. Saving a call also keeps every table that is derived from it up to date."""

import functools
import operator
import re
from itertools import compress

from msgspec.structs import replace

from sayso._core.lifecycle import identity
from sayso._core.lifecycle.change import Change
from sayso._core.lifecycle.transitions import EXECUTING, WAITING
from sayso._core.model.call import Call, Request, State
from sayso._store.transaction import Transaction
from sayso._system.ids import ID_LENGTH

from . import audiences, chats, journal, queue, requests
from .sql import (
    SEES_ALL,
    Viewer,
    Where,
    from_json,
    not_found,
    readable,
    readable_page,
    to_json,
    whole_id,
)
from .tenancy import by_tenant

_OPEN = EXECUTING | WAITING  # the states that have a deadline
_IS_OPEN = f"state IN ({', '.join(sorted(repr(state.value) for state in _OPEN))})"
_SEARCH_COLUMNS = ("state", "fingerprint", "deadline", "request_id")
_CALLS = "SELECT c.record, r.record FROM calls c LEFT JOIN requests r ON r.id = c.request_id"


def find(transaction: Transaction, call_id: str, viewer: Viewer = SEES_ALL) -> Call | None:
    where = Where("c.id = ?", call_id)
    where.visible_to(transaction, viewer, "c.id")
    rows = transaction.select(f"{_CALLS} {where}", where.values)
    return _call_of(*rows[0]) if rows else None


def get(transaction: Transaction, prefix: str, viewer: Viewer = SEES_ALL) -> Call:
    is_whole = isinstance(prefix, str) and len(prefix) == ID_LENGTH
    call_id = whole_id(transaction, "calls", prefix, SEES_ALL if is_whole else viewer)
    if call := find(transaction, call_id, viewer):
        return call
    raise not_found("call", prefix, viewer)


def find_if_readable(transaction: Transaction, call_id: str) -> Call | None:
    rows = transaction.select(f"{_CALLS} WHERE c.id = ?", (call_id,))
    return next(iter(readable(rows, _call_of)), None)


def with_request(transaction: Transaction, request_id: str) -> Call | None:
    """The call whose latest request this is."""
    rows = transaction.select(
        # With a join, PostgreSQL would plan a scan while the ledger is small, and keep that plan.
        "SELECT (SELECT record FROM calls WHERE id = r.call_id AND request_id = r.id), record"
        " FROM requests r WHERE id = ?",
        (request_id,),
    )
    return _call_of(*rows[0]) if rows and rows[0][0] else None


def with_key(transaction: Transaction, key_scope: str) -> list[Call]:
    """The calls under a key.

    A damaged one raises, as it may have run and the key must not be reused.
    """
    sql = f"{_CALLS} WHERE c.key_scope = ? ORDER BY c.seq DESC"
    return [_call_of(*row) for row in transaction.select(sql, (key_scope,))]


def identical(transaction: Transaction, fingerprint: str) -> list[Call]:
    sql = f"{_CALLS} WHERE c.fingerprint = ? ORDER BY c.seq DESC LIMIT 20"
    return readable(transaction.select(sql, (fingerprint,)), _call_of)


def newest(
    transaction: Transaction,
    viewer: Viewer = SEES_ALL,
    *,
    state: State | None = None,
    chat: str | None = None,
    before: str | None = None,
    limit: int | None,
) -> list[Call]:
    where = Where(by_tenant(transaction, "c.tenant"))
    if state in _OPEN:
        is_open = f"state = '{state}' AND deadline > 0 AND {by_tenant(transaction)}"
        where = Where(f"c.seq IN (SELECT seq FROM calls WHERE {is_open})")
    elif state:
        where.add(f"c.state = '{State(state)}'")  # a literal, so that a partial index is used
    where.given("c.chat_id = ?", chat)
    where.visible_to(transaction, viewer, "c.id")
    where.given("c.seq < (SELECT seq FROM calls WHERE id = ?)", before)
    sql = f"{_CALLS} {where} ORDER BY c.seq DESC"
    page = readable_page(transaction, sql, where, limit, _call_of)
    return queue.mark_waiting(transaction, page)


def containing(
    transaction: Transaction,
    viewer: Viewer,
    pieces: list[set[str]],
    state: State | None,
    before: int | None,
    span: int,
    limit: int,
) -> tuple[list[Call], int]:
    """The calls among `span` rows that hold a spelling of each piece, and the next cursor."""
    before = last_number(transaction) + 1 if before is None else before
    first = before - span
    if not transaction.sees_all:  # count only its own rows, which may lie far apart
        sql = f"SELECT seq FROM calls WHERE seq < ? AND {by_tenant(transaction)} ORDER BY seq DESC"
        rows = transaction.select(f"{sql} LIMIT 1 OFFSET ?", (before, span))
        first = rows[0][0] if rows else 0
    where = Where(f"seq < ? AND seq >= ? AND {by_tenant(transaction)}", before, first)
    where.given("state = ?", state and state.value)
    where.visible_to(transaction, viewer, "calls.id")
    for spellings in pieces:
        escaped = [re.sub("[!%_]", r"!\g<0>", to_json(each)[1:-1]) for each in spellings]
        any_of = " OR ".join(["LOWER(record) LIKE LOWER(?) ESCAPE '!'"] * len(escaped))
        where.add(f"({any_of})", *(f"%{each}%" for each in escaped))
    sql = f"SELECT seq, record FROM calls {where} ORDER BY seq DESC LIMIT ?"
    rows = transaction.select(sql, (*where.values, limit))
    found = queue.mark_waiting(transaction, readable([row[1:] for row in rows], _call_of))
    return found, rows[-1][0] if len(rows) == limit else first


def numbered(transaction: Transaction, after: int, up_to: int) -> list[Call]:
    sql = f"SELECT record FROM calls WHERE seq > ? AND seq <= ? AND {by_tenant(transaction)}"
    return readable(transaction.select(f"{sql} ORDER BY seq", (after, up_to)), _call_of)


def numbers(transaction: Transaction) -> list[int]:
    sql = f"SELECT seq FROM calls WHERE {by_tenant(transaction)} ORDER BY seq"
    return [seq for (seq,) in transaction.select(sql)]


def last_number(transaction: Transaction) -> int:
    sql = f"SELECT COALESCE(MAX(seq), 0) FROM calls WHERE {by_tenant(transaction)}"
    return int(transaction.select(sql)[0][0])


def count(transaction: Transaction) -> int:
    sql = f"SELECT COUNT(*) FROM calls WHERE {by_tenant(transaction)}"
    return int(transaction.select(sql)[0][0])


def count_open(transaction: Transaction) -> dict[str, int]:
    """How many calls have not ended, by state."""
    counted = f"COUNT(*) FROM calls WHERE {by_tenant(transaction)}"
    rows = transaction.select(
        f"SELECT state, {counted} AND deadline IS NOT NULL GROUP BY state"
        f" UNION ALL SELECT 'unknown', {counted} AND state = 'unknown'"
    )
    return {state.value: 0 for state in sorted(_OPEN)} | dict(rows)


def overdue(transaction: Transaction, limit: int) -> list[str]:
    own_rows = by_tenant(transaction)
    sql = f"SELECT id FROM calls WHERE {_IS_OPEN} AND deadline <= ? AND {own_rows} LIMIT ?"
    return [row[0] for row in transaction.select(sql, (transaction.now().timestamp(), limit))]


def save(transaction: Transaction, change: Change, signature: str | None) -> None:
    """Save a call, its events and its requests. Raises `Stale` if it was saved by someone else."""
    before = change.before
    revision = before.revision + 1
    call = change.call = replace(change.call, revision=revision, waiting_for_worker=False)
    entry = "''"
    if change.events:
        journal.append(transaction, call.id, change.events, signature)
        entry = f"{transaction.inserted_entry} || ' '"
    record, columns = to_json(replace(call, request=None)), _search_columns(call)
    if before.state is State.PROPOSED:
        fixed = (call.id, call.agent, call.chat_id, identity.key_scope(call), call.tenant or "")
        transaction.defer(_insert_call(entry), (*columns, record, *fixed))
    else:
        # Set only the columns that changed, because setting one rewrites its index.
        differing = tuple(map(operator.ne, _search_columns(before), columns))
        values = (*compress(columns, differing), record, call.id, before.revision)
        transaction.change_one(_update_call(differing, entry), values)
    if call.submitted:
        queue.update(transaction, change)
    if call.chat_id:
        chats.update(transaction, change)
    requests.save(transaction, change)
    if call.ruling.requirements:
        audiences.update(transaction, change)


def rewrite(transaction: Transaction, call: Call) -> bool:
    """Replace an ended call's record, unless someone has saved it since it was read."""
    record = to_json(replace(call, revision=call.revision + 1))
    sql = "UPDATE calls SET record = ?, revision = revision + 1 WHERE id = ? AND revision = ?"
    return bool(transaction.change(sql, (record, call.id, call.revision)))


def set_aside(transaction: Transaction, call_id: str) -> bool:
    """Take a damaged call out of every queue. Its record stays as it is, as evidence."""
    columns = "tenant, agent, chat_id, state, request_id"
    sql = f"SELECT {columns} FROM calls WHERE id = ? AND deadline > 0"
    for tenant, agent, chat_id, state, request_id in transaction.select(sql, (call_id,)):
        transaction.change(
            "UPDATE calls SET state = 'damaged', deadline = NULL, fingerprint = NULL,"
            " revision = revision + 1 WHERE id = ?",
            (call_id,),
        )
        transaction.change("UPDATE requests SET state = 'damaged' WHERE id = ?", (request_id,))
        for table in ("offers", "escalations"):
            transaction.change(f"DELETE FROM {table} WHERE call_id = ?", (call_id,))
        transaction.change("DELETE FROM reminders WHERE request_id = ?", (request_id,))
        if chat_id and state == State.PENDING:
            chats.add_pending(transaction, tenant, agent, chat_id, -1, transaction.now())
        return True
    return False


def ids_set_aside(transaction: Transaction) -> list[str]:
    sql = "SELECT id FROM calls WHERE state = 'damaged' ORDER BY seq"
    return [call_id for (call_id,) in transaction.select(sql)]


@functools.cache
def _insert_call(entry: str) -> str:
    return (
        f"INSERT INTO calls ({', '.join(_SEARCH_COLUMNS)}, record, id, agent, chat_id, key_scope,"
        f" tenant, entries, revision) VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, {entry}, 1)"
    )


@functools.cache
def _update_call(differing: tuple[bool, ...], entry: str) -> str:
    columns = "".join(f"{name} = ?, " for name in compress(_SEARCH_COLUMNS, differing))
    return (
        f"UPDATE calls SET {columns}entries = entries || {entry}, record = ?,"
        " revision = revision + 1 WHERE id = ? AND revision = ?"
    )


def _search_columns(call: Call) -> tuple[object, ...]:
    deadline = call.deadline
    return (
        call.state,
        call.fingerprint if identity.is_findable(call) else None,
        deadline.timestamp() if deadline else None,
        call.request.id if call.request else None,
    )


def _call_of(record: str, request: str | None = None) -> Call:
    call = from_json(record, Call)
    return replace(call, request=from_json(request, Request)) if request else call
