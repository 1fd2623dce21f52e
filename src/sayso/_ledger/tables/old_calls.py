"""Deleting coding agents' calls, with every row that belongs to them. This is for SQLite only."""

from datetime import datetime
from typing import NamedTuple

from sayso._store.transaction import Transaction

from . import journal, requests
from .sql import placeholders

_BATCH = 200


class OldCall(NamedTuple):
    seq: int
    id: str


def ended_before(transaction: Transaction, before: datetime, after: int) -> list[OldCall]:
    """The next calls from hooks that had ended by then, after the row `after`."""
    # A denial still counts against a repeat of its call, however old it is.
    denied = {call_id for (call_id,) in transaction.select("SELECT call_id FROM denials")}
    found = []
    # Rows are in the order of time, so the search ends at the first page with no old call.
    while times := journal.creation_times(transaction, after, _BATCH):
        old = [seq for seq, made in times if made and made < before]
        for seq, _, call, *_ in journal.trails_numbered(transaction, old):
            is_over = call and call.origin == "hook" and call.ended_at and call.ended_at < before
            if call and is_over and call.id not in denied:
                found.append(OldCall(seq, call.id))
        if found or not old:
            break
        after = times[-1][0]
    return found


def delete(transaction: Transaction, calls: list[OldCall]) -> None:
    ids = [call.id for call in calls]
    asked = [request.id for each in ids for request in requests.of_call(transaction, each)]
    trails = journal.trails_numbered(transaction, [call.seq for call in calls])
    entries = [seq for trail in trails for seq in trail.entries]
    # SQLite would use the last entry's number again, which a checkpoint has already passed.
    last = journal.last_entry(transaction)
    for table, column, values in (
        ("journal", "seq", [seq for seq in entries if seq != last]),
        ("requests", "id", asked),
        ("notices", "request_id", asked),
        ("outbox", "request_id", asked),
        ("reminders", "request_id", asked),
        ("audiences", "call_id", ids),
        ("grant_uses", "json_extract(record, '$.callId')", ids),
        ("calls", "id", ids),
    ):
        if values:
            sql = f"DELETE FROM {table} WHERE {column} IN ({placeholders(values)})"
            transaction.change(sql, values)


def delete_leftovers(transaction: Transaction, before: datetime) -> None:
    """Delete the chats that have no call left, and the checkpoints that no export needs."""
    transaction.change(
        "DELETE FROM chats WHERE updated_at < ?"
        " AND NOT EXISTS (SELECT 1 FROM calls WHERE chat_id = chats.id)",
        (before.timestamp(),),
    )
    first_needed = journal.last_checkpoint_before(transaction, before)
    transaction.change("DELETE FROM checkpoints WHERE number < ?", (first_needed,))
