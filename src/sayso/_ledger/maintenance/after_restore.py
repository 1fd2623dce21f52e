"""Making a restored ledger safe.

Anything may have happened since the backup, so no approval or grant in it can be trusted.
"""

from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

import msgspec
from msgspec.structs import replace

from sayso._contract.records import Person
from sayso._core.errors import Conflict, LedgerError
from sayso._core.lifecycle.change import Change
from sayso._core.lifecycle.end import cancel
from sayso._core.lifecycle.transitions import EXECUTING, WAITING
from sayso._core.model.call import Pause, State
from sayso._core.record import Record
from sayso._ledger.database import Database
from sayso._ledger.people import service
from sayso._ledger.tables import calls, changelog, grants, parked, pauses, tokens
from sayso._ledger.tables import people as directory
from sayso._ledger.tables.tenancy import within
from sayso._store.sqlite import file as ledger_file
from sayso._store.transaction import Transaction

_BATCH = 200
_REASON = "the ledger was restored from a backup, and the call may have run since that was made"
_PARKED_REASON = "the ledger was restored from a backup, and the chat may have gone on since"


class Restored(Record, frozen=True, kw_only=True):
    unknown_calls: int
    revoked_grants: int
    ended_credentials: int


class Restrictions(NamedTuple):
    """What a restore keeps from the ledger that it replaces. That is safe, as these only forbid."""

    removed: list[Person]
    pauses: list[Pause]


def restrictions_in(path: Path) -> Restrictions:
    """Read as much as possible from a ledger file, which may be damaged."""
    found = Restrictions([], [])
    with suppress(LedgerError, msgspec.DecodeError), ledger_file.opened(path, mode="ro") as file:
        for (record,) in file.execute("SELECT record FROM people"):
            if (person := msgspec.json.decode(record, type=Person)).removed:
                found.removed.append(person)
        for (record,) in file.execute("SELECT record FROM pauses"):
            found.pauses.append(msgspec.json.decode(record, type=Pause))
    return found


def mark_restored(
    database: Database, by: str, *, keep_tokens: bool, later: Restrictions | None = None
) -> Restored:
    """Mark open calls as unknown and parked runs as stuck, revoke grants and end credentials.

    Any of them may have been used or revoked after the backup was made.
    """
    with database.write() as writing:
        writing.lock(directory.LOCK)
        live = tokens.all_live(writing)
        ending = [token for token in live if not (keep_tokens and token.kind == "token")]
        changelog.record(writing, "ledger_restored", by, tokensKept=keep_tokens)
        tokens.end(writing, ending, by)
        revoked = grants.revoke_all(writing, by)
        parked.mark_all_stuck(writing, _PARKED_REASON)
        if later:
            _restrict(writing, later, by)
    # Go through the states in the order that calls move, so that a moving call is not missed.
    states = [*sorted(WAITING, reverse=True), *sorted(EXECUTING)]
    lost = sum(_mark_all(database, state, by) for state in states)
    _mark_all(database, State.UNKNOWN, by)
    with database.write() as writing:  # last, so that an interrupted restore can't start a call
        for statement in ledger_file.UNGUARDING if writing.is_exclusive else ():
            writing.change(statement)
    return Restored(unknown_calls=lost, revoked_grants=revoked, ended_credentials=len(ending))


def _restrict(whole: Transaction, later: Restrictions, by: str) -> None:
    for pause in later.pauses:
        pauses.begin(whole, pause)
    for gone in later.removed:
        writing = within(whole, gone.tenant)
        before = directory.find(writing, gone.name)
        if before is None and gone.subject:
            before = directory.by_subject(writing, gone.subject)
        if before:
            removed = service.shut_out(writing, before, by)
            after = replace(
                removed,
                passkeys=gone.passkeys and before.passkeys,
                is_from_provider=gone.is_from_provider,
            )
            service.save(writing, before, after, by)
        else:
            with suppress(Conflict):  # their address was someone else's in the backup
                service.save(writing, None, gone, by)


def _mark_all(database: Database, state: State, by: str) -> int:
    marked, before = 0, None
    while True:
        with database.read() as reading:
            page = calls.newest(reading, state=state, before=before, limit=_BATCH)
        if not page:
            return marked
        with database.unit_of_work() as work:
            transaction = work.transaction
            for call_id in sorted(call.id for call in page):
                transaction.lock(call_id)
                if (call := calls.find_if_readable(transaction, call_id)) and call.ended_at is None:
                    work.changes.append(_mark_unknown(Change(call, transaction.now()), by))
                    marked += 1
        before = page[-1].id


def _mark_unknown(change: Change, by: str) -> Change:
    """Mark a call as unknown even if it is overdue, as "expired" says that it never ran."""
    call = change.call
    if call.state is State.UNKNOWN:
        cancel(change, by=by)  # this only rules out a rerun
    else:
        change.update(rerunnable=False)
        change.move("lost", reason=_REASON, by=by)
    return change
