"""Which call is this? Keys, retries and repeats."""

from collections.abc import Iterable
from datetime import datetime, timedelta

from sayso._core.model.call import Call, EarlierCall, State
from sayso._core.model.commands import Proposal
from sayso._core.values import hash_text

# After this, an identical call is a new intention rather than a retry.
_RETRY_WINDOW = timedelta(hours=24)
_WORTH_SHOWING = frozenset({State.PENDING, State.DENIED, State.UNKNOWN})


def key_scope(call: Call | Proposal) -> str | None:
    if call.key is None:
        return None
    return _hash_of(call.agent, call.user, call.chat_id, call.key)


def fingerprint(proposal: Proposal, sent_hash: str) -> str:
    return _hash_of(proposal.agent, proposal.user, proposal.server, proposal.name, sent_hash)


def _hash_of(*labels: str | None) -> str:
    """A label is never empty and holds no NUL, so no two lists of them join into one text."""
    return hash_text("\0".join([each or "" for each in labels]))[:32]


def is_same(call: Call, proposal: Proposal, sent_hash: str) -> bool:
    """Whether a call found under the proposal's key is the one that it means."""
    return (call.name, call.server) == (proposal.name, proposal.server) and (
        sent_hash in call.aliases
    )


def is_retried_by(call: Call, proposal: Proposal, now: datetime) -> bool:
    """Whether a call with the proposal's fingerprint still owes its caller an outcome."""
    return (
        _awaits_collection(call)
        and (call.chat_id, call.place) == (proposal.chat_id, proposal.place)
        and (call.ended_at is None or now - call.ended_at < _RETRY_WINDOW)
    )


def is_findable(call: Call) -> bool:
    """Whether a later identical call needs to find this one, now or as it moves on."""
    if call.request is not None and call.ended_at is None:
        return True
    return call.state in _WORTH_SHOWING or _awaits_collection(call)


def earlier_calls(identical: Iterable[Call], now: datetime) -> tuple[EarlierCall, ...]:
    return tuple(
        EarlierCall(
            call_id=call.id,
            state=call.state,
            created_at=call.created_at,
            by=call.by,
            reason=call.reason if call.state is State.DENIED else None,
        )
        for call in identical
        if call.state in _WORTH_SHOWING and (call.deadline is None or now < call.deadline)
    )[:5]


def _awaits_collection(call: Call) -> bool:
    return call.waiter is not None and call.was_held and not call.collected
