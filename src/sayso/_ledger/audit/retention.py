"""Erasing the arguments and results of calls that ended long enough ago, wherever they are kept."""

from collections.abc import Callable
from datetime import datetime

from msgspec.structs import replace

from sayso._core.record import Record
from sayso._ledger.database import Database
from sayso._ledger.signers import public_keys
from sayso._ledger.tables import calls, changelog, grants, journal, requests
from sayso._ledger.tables.journal import Account
from sayso._receipts import erasure, jws
from sayso._receipts.period import Period
from sayso._receipts.receipt import receipt_of
from sayso._receipts.verify.receipt import receipt_problems
from sayso._store.transaction import Transaction

from .export import accounts_within


class Erased(Record, frozen=True, kw_only=True):
    before: datetime
    calls: int
    still_open: int  # made before then, and kept since they have not ended
    unverified: int  # kept as evidence, as their receipts fail


def erase(
    database: Database,
    before: datetime,
    by: str,
    *,
    dry_run: bool = False,
    force: bool = False,
    advance: Callable[[int], None] = lambda _: None,
) -> Erased:
    """A few calls to a transaction, so that it can run beside agents, and be cut off and rerun."""
    database.sweep()
    database.checkpoints.catch_up()
    keys = jws.TrustedKeys(public_keys(database.store, database.keys))
    erased = still_open = unverified = 0
    for page in accounts_within(database.store, Period(until=before)):
        due: list[tuple[Account, bool]] = []
        for account in page:
            call = account.call
            if call is None:
                unverified += 1
            elif call.ended_at is None:
                still_open += 1
            elif call.ended_at < before and not call.erasure:
                # Signing what is left of a forged call would make it look true.
                receipt = receipt_of(database.keys, call, account.signature, account.events)
                is_intact = not any(receipt_problems(receipt, keys))
                if is_intact or force:
                    due.append((account, is_intact))
                else:
                    unverified += 1
        if dry_run:
            erased += len(due)
        elif due:
            with database.write() as writing:
                if not erased:
                    changelog.record(writing, "calls_erased", by, endedBefore=before, forced=force)
                for account, is_intact in sorted(due, key=lambda each: each[0].call_id):
                    erased += _erase_one(database, writing, account, is_intact=is_intact)
        advance(len(page))
    if not dry_run:
        with database.write() as writing:
            grants.erase_ended(writing, before)
        _clear_leftovers(database)
    return Erased(before=before, calls=erased, still_open=still_open, unverified=unverified)


def _erase_one(
    database: Database, writing: Transaction, account: Account, *, is_intact: bool
) -> bool:
    assert account.call
    events = {
        seq: [_erased_event(event) for event in text.split("\n")]
        for seq, text in account.entries.items()
    }
    call = erasure.erase_call(account.call)
    chain = [event for entry in events.values() for event in entry]
    statement = erasure.sign_erasure(database.keys, call, chain, writing.now(), intact=is_intact)
    writing.lock(call.id)
    if not calls.rewrite(writing, replace(call, erasure=statement)):
        return False  # it moved meanwhile, and the next run looks again
    signature = account.signature
    if is_intact and signature:
        signature = erasure.signature_after(database.keys, signature, call)
    last = next(reversed(events), None)
    for seq, entry in events.items():
        # Only the last signature counts. A late report may have left an earlier one.
        journal.rewrite(writing, seq, entry, signature if seq == last else None)
    for request in requests.of_call(writing, call.id):
        requests.rewrite(writing, erasure.erase_request(request))
    return True


def _erased_event(text: str) -> str:
    try:
        return erasure.erase_event(text)
    except (AttributeError, LookupError, TypeError, ValueError):  # damaged, and erased by force
        return text


def _clear_leftovers(database: Database) -> None:
    """SQLite's write-ahead log holds old pages until it is emptied."""
    with database.read() as reading:
        if reading.is_exclusive:
            reading.select("PRAGMA wal_checkpoint(TRUNCATE)")
