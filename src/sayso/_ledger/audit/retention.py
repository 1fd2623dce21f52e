"""Erasing the arguments and results of calls that ended long enough ago, wherever they are kept."""

from collections.abc import Callable
from datetime import datetime

from msgspec.structs import replace

from sayso._core.record import Record
from sayso._ledger.database import Database
from sayso._ledger.signers import public_keys
from sayso._ledger.tables import calls, changelog, grants, journal, parked, requests
from sayso._ledger.tables.journal import Trail
from sayso._receipts import erasure, jws
from sayso._receipts.period import Period
from sayso._receipts.receipt import receipt_of
from sayso._receipts.verify.receipt import receipt_problems
from sayso._store.transaction import Transaction

from .export import trails_within


class Erased(Record, frozen=True, kw_only=True):
    before: datetime
    calls: int
    still_open: int  # calls that are old enough, but have not ended
    unverified: int  # calls that are kept as evidence, because their receipts don't verify


def erase(
    database: Database,
    before: datetime,
    by: str,
    *,
    dry_run: bool = False,
    force: bool = False,
    advance: Callable[[int], None] = lambda _: None,
) -> Erased:
    """Erase calls that ended before `before`.

    Each transaction covers only a few calls, so this can run beside agents, and can be interrupted
    and run again.
    """
    database.sweep()
    database.checkpoints.catch_up()
    keys = jws.TrustedKeys(public_keys(database.store, database.keys))
    erased = still_open = unverified = 0
    for page in trails_within(database, Period(until=before)):
        due: list[tuple[Trail, bool]] = []
        for trail in page:
            call = trail.call
            if call is None:
                unverified += 1
            elif call.ended_at is None:
                still_open += 1
            elif call.ended_at < before and not call.erasure:
                # Erasing signs what is left, which would make a forged call look genuine.
                receipt = receipt_of(database.keys, call, trail.signature, trail.events)
                is_intact = not any(receipt_problems(receipt, keys))
                if is_intact or force:
                    due.append((trail, is_intact))
                else:
                    unverified += 1
        if dry_run:
            erased += len(due)
        elif due:
            with database.write() as writing:
                if not erased:
                    changelog.record(writing, "calls_erased", by, endedBefore=before, forced=force)
                for trail, is_intact in sorted(due, key=lambda each: each[0].call_id):
                    erased += _erase_one(database, writing, trail, is_intact=is_intact)
        advance(len(page))
    if not dry_run:
        with database.write() as writing:
            grants.erase_ended(writing, before)
            if count := parked.erase_stuck(writing, before):
                changelog.record(
                    writing, "parked_runs_erased", by, parkedBefore=before, count=count
                )
        _clear_leftovers(database)
    return Erased(before=before, calls=erased, still_open=still_open, unverified=unverified)


def _erase_one(database: Database, writing: Transaction, trail: Trail, *, is_intact: bool) -> bool:
    assert trail.call
    events = {
        seq: [_erased_event(event) for event in entry] for seq, entry in trail.entries.items()
    }
    call = erasure.erase_call(trail.call)
    chain = [event for entry in events.values() for event in entry]
    statement = erasure.sign_erasure(database.keys, call, chain, writing.now(), intact=is_intact)
    writing.lock(call.id)
    if not calls.rewrite(writing, replace(call, erasure=statement)):
        return False  # the call changed meanwhile, so leave it to the next run
    signature = trail.signature
    if is_intact and signature:
        signature = erasure.signature_after(database.keys, signature, call)
    last = next(reversed(events), None)
    for seq, entry in events.items():
        # Keep only the last signature. There is an earlier one if a run reported late.
        journal.rewrite(writing, seq, entry, signature if seq == last else None)
    for request in requests.of_call(writing, call.id):
        requests.rewrite(writing, erasure.erase_request(request))
    return True


def _erased_event(text: str) -> str:
    try:
        return erasure.erase_event(text)
    # It is damaged, and --force is set.
    except (AttributeError, LookupError, TypeError, ValueError):
        return text


def _clear_leftovers(database: Database) -> None:
    """Empty SQLite's write-ahead log, whose old pages still hold the erased values."""
    with database.read() as reading:
        if reading.is_exclusive:
            reading.select("PRAGMA wal_checkpoint(TRUNCATE)")
