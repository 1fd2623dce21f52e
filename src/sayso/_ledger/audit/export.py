"""The ledger as a stream of statements: a first line, checkpoints, changes, receipts, a last."""

from bisect import bisect_left
from collections.abc import Generator, Iterator
from datetime import datetime
from typing import Any

from sayso._core.values import hash_text
from sayso._ledger.database import Database
from sayso._ledger.tables import calls, changelog, journal
from sayso._ledger.tables.journal import Account
from sayso._receipts import jws
from sayso._receipts.period import ALL_TIME, Period
from sayso._receipts.receipt import FORMAT, receipt_of
from sayso._store.base import Store

Entry = dict[str, Any]

_PAGE = 50  # few, as each may hold megabytes
_SCAN = 5000


def export(database: Database, period: Period = ALL_TIME) -> Iterator[Entry]:
    """The calls that were made in a period, as they stand now, and the changes of that period.

    Calls may move on meanwhile: a checkpoint vouches for a link, not for the chain's end.
    """
    store, keys = database.store, database.keys
    database.sweep()
    database.checkpoints.catch_up()
    with store.read() as reading:
        now = reading.now()
        expected = calls.count(reading) if period.is_everything else None
    if expected is None:
        expected = sum(map(len, seqs_within(store, period)))
    opening = {"format": FORMAT, "createdAt": now, "expectedReceipts": expected, **period._asdict()}
    start = keys.sign(jws.EXPORT_START, opening)
    yield {"type": "start", "jws": start}

    number, last_checkpoint = yield from _checkpoints(store, period.since)
    logged = yield from _changes(store, period, number)
    receipts = 0
    for page in accounts_within(store, period):
        for account in page:
            receipts += account.call is not None
            yield _receipt(database, account)

    end = {
        "start": hash_text(start),
        "lastCheckpoint": last_checkpoint,
        "changes": logged,
        "receipts": receipts,
    }
    yield {"type": "end", "jws": keys.sign(jws.EXPORT_END, end)}


def _checkpoints(store: Store, since: datetime | None) -> Generator[Entry, None, tuple[int, str]]:
    """Up to the present, since a later one may vouch for how a call of the period ended."""
    number, last_hash = max(0, _last_before(store, since) - 1) if since else 0, ""
    while True:
        with store.read() as reading:
            page = journal.checkpoints_after(reading, number, _PAGE)
        for checkpoint in page:
            number, last_hash = checkpoint.number, hash_text(checkpoint.signature)
            yield {"type": "checkpoint", "jws": checkpoint.signature}
        if len(page) < _PAGE:
            return number, last_hash


def _last_before(store: Store, since: datetime) -> int:
    def is_later(number: int) -> bool:
        try:
            [found] = journal.checkpoints_after(reading, number - 1, 1)
            signed_at = jws.unverified_payload(found.signature)["createdAt"]
            return datetime.fromisoformat(signed_at) >= since
        except (LookupError, TypeError, ValueError):
            return True  # so that it is exported, and verifying reports it

    with store.read() as reading:
        last = journal.last_checkpoint(reading)
        return bisect_left(range(1, last.number + 1 if last else 1), True, key=is_later)


def _changes(store: Store, period: Period, last_checkpoint: int) -> Generator[Entry, None, int]:
    seq = count = 0
    while True:
        with store.read() as reading:
            page = changelog.signed_after(reading, seq, last_checkpoint, period, _PAGE)
        for row in page:
            seq, count = row.seq, count + 1
            yield {"type": "change", "text": row.record}
        if len(page) < _PAGE:
            return count


def accounts_within(store: Store, period: Period) -> Iterator[list[Account]]:
    """The calls that were made in a period, a page at a time. No transaction stays open."""
    for seqs in seqs_within(store, period):
        for first in range(0, len(seqs), _PAGE):
            with store.read() as reading:
                page = journal.accounts_numbered(reading, seqs[first : first + _PAGE])
            yield page


def seqs_within(store: Store, period: Period) -> Iterator[list[int]]:
    """All calls are looked at, as clocks can step back. A damaged one is in every period."""
    after = 0
    while True:
        with store.read() as reading:
            times = journal.creation_times(reading, after, _SCAN)
        yield [seq for seq, at in times if at is None or period.holds(at)]
        if len(times) < _SCAN:
            return
        after = times[-1][0]


def _receipt(database: Database, account: Account) -> Entry:
    if account.call is None:
        return {"type": "damaged", "callId": account.call_id}
    return {"type": "receipt"} | receipt_of(
        database.keys, account.call, account.signature, account.events
    )
