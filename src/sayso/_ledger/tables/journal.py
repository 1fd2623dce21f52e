"""The journal of events, the checkpoints that sign it, and the list of signing keys."""

import re
from bisect import bisect_left
from collections.abc import Iterable, Sequence
from datetime import datetime
from typing import NamedTuple

import msgspec

from sayso._core.model.call import Call
from sayso._receipts import jws
from sayso._store.transaction import Transaction

from .packing import pack_events, pack_signature, unpack_events, unpack_signature
from .tenancy import by_tenant

_call_decoder = msgspec.json.Decoder(Call)
_IS_SEQ = re.compile("[0-9]{1,18}").fullmatch
_CREATED_AT = re.compile('"createdAt":"([^"]+)"')


class Entry(NamedTuple):
    position: int
    call_id: str
    events: list[str]


class Checkpoint(NamedTuple):
    number: int
    last_entry: int
    signature: str


class Trail(NamedTuple):
    """A call with its events and signature, which make its receipt. `call` is None if damaged."""

    seq: int
    call_id: str
    call: Call | None
    signature: str | None
    events: list[str]
    entries: dict[int, list[str]]  # the same events, by the journal's rows


def append(
    transaction: Transaction, call_id: str, events: list[str], signature: str | None
) -> None:
    sql = "INSERT INTO journal (call_id, events, signature) VALUES (?, ?, ?)"
    transaction.defer(sql, (call_id, pack_events(events), signature and pack_signature(signature)))
    transaction.needs_checkpoint = True
    transaction.announce()


def rewrite(transaction: Transaction, seq: int, events: list[str], signature: str | None) -> None:
    """Replace an entry. Only erasure may do this."""
    sql = "UPDATE journal SET events = ?, signature = ? WHERE seq = ?"
    transaction.defer(sql, (pack_events(events), signature and pack_signature(signature), seq))


def entries_after(transaction: Transaction, position: int, limit: int) -> list[Entry]:
    """The entries after a position. Unlike `seq`, a position is never given out of order."""
    rows = transaction.select(
        f"SELECT {transaction.position}, call_id, events FROM journal"
        f" WHERE {transaction.position} > ? ORDER BY {transaction.position} LIMIT ?",
        (position, limit),
    )
    return [Entry(seq, call_id, unpack_events(events)) for seq, call_id, events in rows]


def last_entry(transaction: Transaction) -> int:
    sql = f"SELECT COALESCE(MAX({transaction.position}), 0) FROM journal"
    return int(transaction.select(sql)[0][0])


def trails_of(transaction: Transaction, call_id: str) -> list[Trail]:
    """This call's trail in a list, which is empty if there is no such call."""
    return _trails(transaction, "id = ?", (call_id,))


def latest_trails(transaction: Transaction, limit: int) -> list[Trail]:
    return _trails(transaction, "seq > 0 ORDER BY seq DESC LIMIT ?", (limit,))


def trails_numbered(transaction: Transaction, seqs: Sequence[int]) -> list[Trail]:
    return _trails(transaction, f"seq IN ({_listed(seqs)}) ORDER BY seq", ())


def _trails(transaction: Transaction, condition: str, values: Sequence[object]) -> list[Trail]:
    sql = f"SELECT seq, id, entries, record FROM calls WHERE {condition}"
    rows = transaction.select(sql, values)
    lists = [[int(n) for n in entries.split() if _IS_SEQ(n)] for _, _, entries, _ in rows]
    wanted = _listed(number for numbers in lists for number in numbers)
    sql = f"SELECT seq, events, signature FROM journal WHERE seq IN ({wanted})"
    found = transaction.select(sql)
    journal = {row[0]: row for row in found}
    trails = []
    for (seq, call_id, _, record), numbers in zip(rows, lists, strict=True):
        try:
            call = _call_decoder.decode(record)
        except ValueError:
            trails.append(Trail(seq, call_id, None, None, [], {}))
            continue
        own = [journal[number] for number in numbers if number in journal]
        entries = {number: unpack_events(text) for number, text, _ in own}
        events = [event for listed in entries.values() for event in listed]
        signature = own[-1][2] and unpack_signature(own[-1][2]) if own else None
        trails.append(Trail(seq, call_id, call, signature, events, entries))
    return trails


def creation_times(
    transaction: Transaction, after: int, limit: int
) -> list[tuple[int, datetime | None]]:
    """Each call's `seq` and creation time, or None if damaged. Only a record's start is read."""
    rows = f"calls WHERE seq > ? AND {by_tenant(transaction)}"
    sql = f"SELECT seq, substr(record, 1, 300) FROM {rows} ORDER BY seq LIMIT ?"
    return [(seq, _created_at(start)) for seq, start in transaction.select(sql, (after, limit))]


def last_checkpoint(transaction: Transaction) -> Checkpoint | None:
    sql = "SELECT number, last_entry, signature FROM checkpoints ORDER BY number DESC LIMIT 1"
    return next((_checkpoint(*row) for row in transaction.select(sql)), None)


def checkpoints_after(transaction: Transaction, number: int, limit: int) -> list[Checkpoint]:
    sql = "SELECT number, last_entry, signature FROM checkpoints WHERE number > ?"
    rows = transaction.select(f"{sql} ORDER BY number LIMIT ?", (number, limit))
    return [_checkpoint(*row) for row in rows]


def last_checkpoint_before(transaction: Transaction, since: datetime) -> int:
    """The number of the last checkpoint that was signed before `since`, by binary search."""

    def is_later(number: int) -> bool:
        try:
            [found] = checkpoints_after(transaction, number - 1, 1)
            signed_at = jws.unverified_payload(found.signature)["createdAt"]
            return datetime.fromisoformat(signed_at) >= since
        except (LookupError, TypeError, ValueError):
            return True  # export a damaged one, so that verifying reports it

    last = last_checkpoint(transaction)
    return bisect_left(range(1, last.number + 1 if last else 1), True, key=is_later)


def add_checkpoint(transaction: Transaction, checkpoint: Checkpoint) -> None:
    sql = "INSERT INTO checkpoints (number, last_entry, signature) VALUES (?, ?, ?)"
    transaction.change(sql, checkpoint._replace(signature=pack_signature(checkpoint.signature)))


def signers(transaction: Transaction) -> list[str]:
    return [key_id for (key_id,) in transaction.select("SELECT key_id FROM signers")]


def add_signer(transaction: Transaction, key_id: str) -> None:
    transaction.change("INSERT INTO signers (key_id) VALUES (?) ON CONFLICT DO NOTHING", (key_id,))


def _checkpoint(number: int, last_entry: int, stored: str) -> Checkpoint:
    return Checkpoint(number, last_entry, unpack_signature(stored))


def _listed(numbers: Iterable[int]) -> str:
    return ", ".join(map(str, numbers)) or "0"


def _created_at(record: str) -> datetime | None:
    found = _CREATED_AT.search(record)
    try:
        moment = datetime.fromisoformat(found[1] if found else "")
    except ValueError:
        return None
    return moment if moment.tzinfo else None
