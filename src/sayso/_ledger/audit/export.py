"""Exporting the ledger: a signed start, checkpoints, changes, receipts and a signed end."""

from bisect import bisect_left
from collections.abc import Generator, Iterator
from datetime import datetime
from typing import Any

from sayso._core.values import hash_text
from sayso._ledger.database import Database
from sayso._ledger.tables import calls, changelog, journal
from sayso._ledger.tables.journal import Trail
from sayso._receipts import jws
from sayso._receipts.period import ALL_TIME, Period
from sayso._receipts.receipt import FORMAT, receipt_of
from sayso._store.transaction import Store

Entry = dict[str, Any]

_PAGE = 50  # calls per page; few, as each may hold megabytes
_SCAN = 5000


def export(database: Database, period: Period = ALL_TIME) -> Iterator[Entry]:
    """The calls that were made in a period, in their current state, and that period's changes.

    Calls may change during the export. That is safe, because a checkpoint signs one event of a
    call's chain and does not claim that it is the last.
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
    for page in trails_within(store, period):
        for trail in page:
            receipts += trail.call is not None
            yield _receipt(database, trail)

    end = {
        "start": hash_text(start),
        "lastCheckpoint": last_checkpoint,
        "changes": logged,
        "receipts": receipts,
    }
    yield {"type": "end", "jws": keys.sign(jws.EXPORT_END, end)}


def _checkpoints(store: Store, since: datetime | None) -> Generator[Entry, None, tuple[int, str]]:
    """Yield the checkpoints from `since` to now, and return the last one's number and hash.

    They don't stop with the period, because a later one may sign how one of its calls ended.
    """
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
    """The number of the last checkpoint that was signed before `since`, by binary search."""

    def is_later(number: int) -> bool:
        try:
            [found] = journal.checkpoints_after(reading, number - 1, 1)
            signed_at = jws.unverified_payload(found.signature)["createdAt"]
            return datetime.fromisoformat(signed_at) >= since
        except (LookupError, TypeError, ValueError):
            return True  # export a damaged one, so that verifying reports it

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


def trails_within(store: Store, period: Period) -> Iterator[list[Trail]]:
    """The calls that were made in a period, a page at a time. No transaction stays open."""
    for seqs in seqs_within(store, period):
        for first in range(0, len(seqs), _PAGE):
            with store.read() as reading:
                page = journal.trails_numbered(reading, seqs[first : first + _PAGE])
            yield page


def seqs_within(store: Store, period: Period) -> Iterator[list[int]]:
    """The row numbers of the period's calls, in pages.

    A damaged call is in every period. This scans all calls, because a clock can step back and put
    them out of order.
    """
    after = 0
    while True:
        with store.read() as reading:
            times = journal.creation_times(reading, after, _SCAN)
        yield [seq for seq, at in times if at is None or period.holds(at)]
        if len(times) < _SCAN:
            return
        after = times[-1][0]


def _receipt(database: Database, trail: Trail) -> Entry:
    if trail.call is None:
        return {"type": "damaged", "callId": trail.call_id}
    return {"type": "receipt"} | receipt_of(
        database.keys, trail.call, trail.signature, trail.events
    )
