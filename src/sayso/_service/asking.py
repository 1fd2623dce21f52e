"""A call that needs a yes: what earlier denials and grants mean for it."""

from msgspec.structs import replace

from .._core import identity, proposing
from .._core.change import Change
from .._core.commands import Review
from .._core.denials import Patience, marks_of
from .._core.model import Call, Ruling, State
from .._store.queries import Transaction
from . import denials, directory, eligibility, grants


def ask(transaction: Transaction, change: Change, patience: Patience, masked: Review) -> None:
    call, marks = change.call, marks_of(change.call)
    if not transaction.is_exclusive:  # SQLite has no round trips to save
        denials.read_ahead(transaction, marks)
        grants.read_ahead(transaction, change)
    earlier = identity.earlier_calls(transaction.identical_calls(call.fingerprint), change.now)
    precedent = denials.precedent(transaction, call, marks, patience)
    if precedent.refusal:
        proposing.block(change, precedent.refusal)
        return
    may_have_run = any(each.state is State.UNKNOWN for each in earlier)
    may_answer = not (precedent.bars_grants or may_have_run or grants.obstacle(call))
    doubts = grants.answer_new(transaction, change, may_answer=may_answer)
    if change.call.state is State.PROPOSED:
        if doubts:
            reason = "; ".join([call.ruling.reason, *doubts])
            change.update(ruling=replace(call.ruling, reason=reason))
        proposing.hold(change, masked, earlier, precedent.similar)


def read_ahead(transaction: Transaction, call: Call) -> None:
    directory.read_ahead(transaction, call.decisions[-1].by)


def lapsed(transaction: Transaction, call: Call, ruling: Ruling) -> list[str]:
    """Why the approvals that this call was given no longer count."""
    by_people = eligibility.lapsed(transaction, call)
    return by_people + grants.lapsed(transaction, call, ruling.forbids_grants)
