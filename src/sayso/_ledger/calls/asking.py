"""A call that needs a yes: what earlier denials and grants mean for it."""

from msgspec.structs import replace

from sayso._core.lifecycle import identity, propose
from sayso._core.lifecycle.change import Change
from sayso._core.model.call import Call, Ruling, State
from sayso._core.model.commands import ToolChecks
from sayso._core.rules.denials import DenialLimit, denial_keys
from sayso._ledger.tables import denials, eligibility, grants, people
from sayso._ledger.tables.calls import Transaction


def ask(
    transaction: Transaction, change: Change, patience: DenialLimit, masked: ToolChecks
) -> None:
    call, marks = change.call, denial_keys(change.call)
    if not transaction.is_exclusive:  # SQLite has no round trips to save
        denials.read_ahead(transaction, marks)
        grants.read_ahead(transaction, change)
    earlier = identity.earlier_calls(transaction.identical_calls(call.fingerprint), change.now)
    precedent = denials.precedent(transaction, call, marks, patience)
    if precedent.refusal:
        propose.block(change, precedent.refusal)
        return
    may_have_run = any(each.state is State.UNKNOWN for each in earlier)
    may_answer = not (precedent.bars_grants or may_have_run or grants.obstacle(call))
    doubts = grants.answer_new(transaction, change, may_answer=may_answer)
    if change.call.state is State.PROPOSED:
        if doubts:
            reason = "; ".join([call.ruling.reason, *doubts])
            change.update(ruling=replace(call.ruling, reason=reason))
        propose.hold(change, masked, earlier, precedent.similar)


def read_ahead(transaction: Transaction, call: Call) -> None:
    people.read_ahead(transaction, call.decisions[-1].by)


def lapsed(transaction: Transaction, call: Call, ruling: Ruling) -> list[str]:
    """Why the approvals that this call was given no longer count."""
    by_people = eligibility.lapsed(transaction, call)
    return by_people + grants.lapsed(transaction, call, ruling.forbids_grants)
