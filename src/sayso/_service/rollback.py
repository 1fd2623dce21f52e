"""Making a restored ledger safe. It can't see what happened after its backup, so it assumes all."""

from .._core.change import Change
from .._core.model import Record, State
from .._core.transitions import EXECUTING, WAITING
from . import changelog, directory, grants, tokens
from .ledger import Ledger

_BATCH = 200
_REASON = "the ledger was restored from a backup, and the call may have run since that was made"


class Restored(Record, frozen=True, kw_only=True):
    unknown_calls: int
    revoked_grants: int
    ended_credentials: int


def mark_restored(ledger: Ledger, by: str, *, keep_tokens: bool) -> Restored:
    """An approval may have been spent, and a grant or a credential used up or revoked."""
    live = tokens.Tokens(ledger.store).live()
    ending = [token for token in live if not (keep_tokens and token.kind == "token")]
    with ledger.store.write() as writing:
        writing.lock(directory.LOCK)
        changelog.record(writing, "ledger_restored", by, tokensKept=keep_tokens)
        tokens.end(writing, ending, by)
        revoked = grants.revoke_all(writing, by)
    # In the order that calls move, so that none slips from a later state into an earlier.
    states = [*sorted(WAITING, reverse=True), *sorted(EXECUTING)]
    lost = sum(_mark_all(ledger, state, by) for state in states)
    _mark_all(ledger, State.UNKNOWN, by)
    return Restored(unknown_calls=lost, revoked_grants=revoked, ended_credentials=len(ending))


def _mark_all(ledger: Ledger, state: State, by: str) -> int:
    marked, before = 0, None
    while True:
        with ledger.store.read() as reading:
            page = reading.calls(state=state, before=before, limit=_BATCH)
        if not page:
            return marked
        with ledger.writing() as writing:
            transaction = writing.transaction
            for call_id in sorted(call.id for call in page):
                transaction.lock(call_id)
                if (call := transaction.call(call_id)) and call.ended_at is None:
                    writing.changes.append(_lose(Change(call, transaction.now()), by))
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
