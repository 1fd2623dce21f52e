"""Making a restored ledger safe. It can't see what happened after its backup, so it assumes all."""

from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

import msgspec
from msgspec.structs import replace

from sayso._contract.records import Person
from sayso._core.errors import Conflict, LedgerError
from sayso._core.lifecycle.change import Change
from sayso._core.lifecycle.transitions import EXECUTING, WAITING
from sayso._core.model.call import Pause, State
from sayso._core.record import Record
from sayso._ledger.database import Database
from sayso._ledger.people import service
from sayso._ledger.tables import calls, changelog, grants, pauses, tokens
from sayso._ledger.tables import people as directory
from sayso._store.sqlite import file as ledger_file
from sayso._store.transaction import Transaction

_BATCH = 200
_REASON = "the ledger was restored from a backup, and the call may have run since that was made"


class Restored(Record, frozen=True, kw_only=True):
    unknown_calls: int
    revoked_grants: int
    ended_credentials: int


class Restrictions(NamedTuple):
    """What a restore takes from the ledger that it replaces. It can only forbid, so it is safe."""

    removed: list[Person]
    pauses: list[Pause]


def restrictions_in(path: Path) -> Restrictions:
    """As far as the file can be read: damage may be why it is being replaced."""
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
    """An approval may have been spent, and a grant or a credential used up or revoked."""
    with database.write() as writing:
        writing.lock(directory.LOCK)
        live = tokens.all_live(writing)
        ending = [token for token in live if not (keep_tokens and token.kind == "token")]
        changelog.record(writing, "ledger_restored", by, tokensKept=keep_tokens)
        tokens.end(writing, ending, by)
        revoked = grants.revoke_all(writing, by)
        if later:
            _restrict(writing, later, by)
    # In the order that calls move, so that none slips from a later state into an earlier.
    states = [*sorted(WAITING, reverse=True), *sorted(EXECUTING)]
    lost = sum(_mark_all(database, state, by) for state in states)
    _mark_all(database, State.UNKNOWN, by)
    with database.write() as writing:  # last, so that a restore that is cut off starts nothing
        for statement in ledger_file.UNGUARDING if writing.is_exclusive else ():
            writing.change(statement)
    return Restored(unknown_calls=lost, revoked_grants=revoked, ended_credentials=len(ending))


def _restrict(writing: Transaction, later: Restrictions, by: str) -> None:
    for pause in later.pauses:
        pauses.begin(writing, pause)
    for gone in later.removed:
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
                    work.changes.append(_lose(Change(call, transaction.now()), by))
                    marked += 1
        before = page[-1].id


def _lose(change: Change, by: str) -> Change:
    """No deadline is applied first: "expired" would say that the call never ran."""
    call = change.call
    if call.state is not State.UNKNOWN:
        change.update(rerunnable=False)
        change.move("lost", reason=_REASON, by=by)
    elif call.rerunnable:
        change.update(rerunnable=False)
        change.note("rerun_cancelled", by=by)
    return change
