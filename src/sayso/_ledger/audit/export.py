"""Exporting the ledger: a signed start, checkpoints, changes, receipts and a signed end."""

from collections.abc import Generator, Iterator
from contextlib import suppress
from datetime import datetime
from itertools import chain
from typing import Any

from sayso._core.errors import InvalidInput
from sayso._core.values import hash_text
from sayso._ledger.database import Database
from sayso._ledger.signers import public_keys
from sayso._ledger.tables import calls, changelog, journal
from sayso._ledger.tables.journal import Trail
from sayso._receipts import jws
from sayso._receipts.period import ALL_TIME, Period
from sayso._receipts.receipt import FORMAT, receipt_of

from .trimming import complete_since

Entry = dict[str, Any]

_PAGE = 50  # calls per page; few, as each may hold megabytes
_SCAN = 5000


def export(database: Database, period: Period = ALL_TIME) -> Iterator[Entry]:
    """The calls that were made in a period, in their current state, and that period's changes.

    Calls may change during the export. That is safe, because a checkpoint signs one event of a
    call's chain and does not claim that it is the last.
    """
    keys = database.keys
    database.sweep()
    database.checkpoints.catch_up()
    with database.read() as reading:
        now = reading.now()
        expected = calls.count(reading) if period.is_everything else None
    if expected is None:
        expected = sum(map(len, seqs_within(database, period)))
    # Older calls that were not deleted are exported too, but nothing shows that none is missing.
    wanted, since = period, complete_since(database)
    if since and not (period.since and period.since >= since):
        if period.until and period.until <= since:
            raise InvalidInput(
                f"Coding agents' calls from before {since:%Y-%m-%d} were deleted, so that period "
                "can't be verified. To export what is left of it, leave out --until."
            )
        period = period._replace(since=since)
    opening = {"format": FORMAT, "createdAt": now, "expectedReceipts": expected, **period._asdict()}
    if database.tenant:
        opening["tenant"] = database.tenant
    start = keys.sign(jws.EXPORT_START, opening)
    yield {"type": "start", "jws": start}

    if database.tenant:
        number, last_checkpoint = yield from _tenant_checkpoints(database, period, now)
    else:
        number, last_checkpoint = yield from _checkpoints(database, period.since)
    logged = yield from _changes(database, period, number)
    receipts = 0
    for page in trails_within(database, wanted):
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


def _checkpoints(
    database: Database, since: datetime | None
) -> Generator[Entry, None, tuple[int, str]]:
    """Yield the checkpoints from `since` to now, and return the last one's number and hash.

    They don't stop with the period, because a later one may sign how one of its calls ended.
    """
    number, last_hash = 0, ""
    if since:
        with database.read() as reading:
            number = max(0, journal.last_checkpoint_before(reading, since) - 1)
    while True:
        with database.read() as reading:
            page = journal.checkpoints_after(reading, number, _PAGE)
        for checkpoint in page:
            number, last_hash = checkpoint.number, hash_text(checkpoint.signature)
            yield {"type": "checkpoint", "jws": checkpoint.signature}
        if len(page) < _PAGE:
            return number, last_hash


def _tenant_checkpoints(
    database: Database, period: Period, now: datetime
) -> Generator[Entry, None, tuple[int, str]]:
    """Like `_checkpoints`, but signs new ones, as the ledger's own list every tenant's calls."""
    with database.read() as reading:
        last = journal.last_checkpoint(reading)
    up_to, last_hash = last.number if last else 0, ""
    lists = chain(map(_heads, trails_within(database, period)), _genuine(database, period, up_to))
    for number, listed in enumerate(lists, 1):
        statement = {"number": number, "previous": last_hash, "createdAt": now}
        statement |= {"heads": {}, "created": {}, "changes": {}} | listed
        signature = database.keys.sign(jws.CHECKPOINT, statement | {"tenant": database.tenant})
        last_hash = hash_text(signature)
        yield {"type": "checkpoint", "jws": signature}
    return up_to, last_hash


def _heads(page: list[Trail]) -> dict[str, Any]:
    found = [trail.call for trail in page if trail.call]
    return {
        "heads": {call.id: call.head for call in found},
        "created": {call.id: call.created_at for call in found},
    }


def _genuine(database: Database, period: Period, up_to: int) -> Iterator[dict[str, Any]]:
    """The changes that the ledger's own checkpoints list, so that a forged one is not signed."""
    keys, seq = jws.TrustedKeys(public_keys(database.store, database.keys)), 0
    while True:
        listed: dict[str, str] = {}
        with database.read() as reading:
            page = changelog.signed_after(reading, seq, up_to, period, _PAGE)
            for number in {changelog.checkpoint_of(reading, row.seq) for row in page}:
                for checkpoint in journal.checkpoints_after(reading, number - 1, 1):
                    with suppress(jws.BadSignature):
                        listed |= keys.open(checkpoint.signature, jws.CHECKPOINT)["changes"]
        if not page:
            return
        hashes, seq = [hash_text(row.record) for row in page], page[-1].seq
        yield {"changes": {each: listed[each] for each in hashes if each in listed}}


def _changes(
    database: Database, period: Period, last_checkpoint: int
) -> Generator[Entry, None, int]:
    seq = count = 0
    while True:
        with database.read() as reading:
            page = changelog.signed_after(reading, seq, last_checkpoint, period, _PAGE)
        for row in page:
            seq, count = row.seq, count + 1
            yield {"type": "change", "text": row.record}
        if len(page) < _PAGE:
            return count


def trails_within(database: Database, period: Period) -> Iterator[list[Trail]]:
    """The calls that were made in a period, a page at a time. No transaction stays open."""
    for seqs in seqs_within(database, period):
        for first in range(0, len(seqs), _PAGE):
            with database.read() as reading:
                page = journal.trails_numbered(reading, seqs[first : first + _PAGE])
            yield page


def seqs_within(database: Database, period: Period) -> Iterator[list[int]]:
    """The row numbers of the period's calls, in pages.

    A damaged call is in every period. This scans all calls, because a clock can step back and put
    them out of order.
    """
    after = 0
    while True:
        with database.read() as reading:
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
