"""Deleting coding agents' old calls whole, so that a ledger on a laptop stays in bounds.

A signed entry in the change log says from when the ledger is complete. Exports start there, so the
deleted calls are not reported as removed, and nobody without the key can hide a deletion this way.
"""

from datetime import datetime, timedelta

import msgspec

from sayso._ledger.database import Database
from sayso._ledger.signers import public_keys
from sayso._ledger.tables import changelog, old_calls
from sayso._receipts import jws
from sayso._receipts.period import ALL_TIME

_KIND = "calls_deleted"
_EVERY = timedelta(days=1)


def complete_since(database: Database) -> datetime | None:
    """The time before which calls may have been deleted, or None if none were."""
    with database.store.read() as reading:
        latest = changelog.newest(reading, _KIND, ALL_TIME, None, 1)
    if not latest:
        return None
    keys = jws.TrustedKeys(public_keys(database.store, database.keys))
    try:
        statement = msgspec.json.decode(latest[0].record)["data"]["statement"]
        return datetime.fromisoformat(keys.open(statement, jws.TRIM)["madeBefore"])
    except (jws.BadSignature, LookupError, TypeError, ValueError):
        return None  # verifying then reports what is missing


def trim(database: Database, keep: float) -> None:
    """Delete the hooks' ended calls that are older than `keep` seconds, at most once a day.

    Each transaction covers only a few calls. If this is stopped, the next day's run goes on.
    """
    with database.store.read() as reading:
        before = reading.now() - timedelta(seconds=keep)
    if (last := complete_since(database)) and before < last + _EVERY:
        return
    after = 0
    while True:
        with database.store.write() as writing:
            doomed = old_calls.ended_before(writing, before, after)
            if not doomed:
                break
            if not after:
                statement = database.keys.sign(jws.TRIM, {"madeBefore": before})
                changelog.record(writing, _KIND, None, madeBefore=before, statement=statement)
            old_calls.delete(writing, doomed)
            after = doomed[-1].seq
    if after:
        database.checkpoints.catch_up()
        with database.store.write() as writing:
            old_calls.delete_leftovers(writing, before)
