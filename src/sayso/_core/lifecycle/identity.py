"""Recognising a call that was made before: under the same key, as a retry, or as a repeat."""

from collections.abc import Iterable
from datetime import datetime, timedelta

from sayso._core.model.call import Call, EarlierCall, State
from sayso._core.model.commands import Proposal
from sayso._core.values import hash_text, in_tenant

# This long after a call has ended, an identical call is a new one and not a retry.
_RETRY_WINDOW = timedelta(hours=24)
_WORTH_SHOWING = frozenset({State.PENDING, State.DENIED, State.UNKNOWN})


def key_scope(call: Call | Proposal) -> str | None:
    """The hash by which a key finds its call, which differs by tenant, agent, user and chat."""
    if call.key is None:
        return None
    return _hash_of(call.tenant, call.agent, call.user, call.chat_id, call.key)


def fingerprint(proposal: Proposal, sent_hash: str) -> str:
    """A hash that identical calls share."""
    whose = (proposal.tenant, proposal.agent, proposal.user)
    return _hash_of(*whose, proposal.server, proposal.name, sent_hash)


def _hash_of(tenant: str | None, *labels: str | None) -> str:
    """Hash some labels. A label is never empty and has no NUL, so joining them is unambiguous."""
    return hash_text(in_tenant(tenant, "\0".join([each or "" for each in labels])))[:32]


def is_same(call: Call, proposal: Proposal, sent_hash: str) -> bool:
    """Whether the call that was found under the proposal's key has its tool and arguments."""
    return (call.name, call.server) == (proposal.name, proposal.server) and (
        sent_hash in call.aliases
    )


def is_retried_by(call: Call, proposal: Proposal, now: datetime) -> bool:
    """Whether the proposal retries this identical call, whose caller never got the outcome."""
    return (
        _awaits_collection(call)
        and (call.chat_id, call.place) == (proposal.chat_id, proposal.place)
        and (call.ended_at is None or now - call.ended_at < _RETRY_WINDOW)
    )


def is_findable(call: Call) -> bool:
    """Whether a later identical call may need to find this one by its fingerprint."""
    if call.request is not None and call.ended_at is None:
        return True
    return call.state in _WORTH_SHOWING or _awaits_collection(call)


def earlier_calls(identical: Iterable[Call], now: datetime) -> tuple[EarlierCall, ...]:
    """Up to five identical calls that an approver should know about."""
    return tuple(
        EarlierCall(
            call_id=call.id,
            state=call.state,
            created_at=call.created_at,
            by=call.by,
            reason=call.reason if call.state is State.DENIED else None,
        )
        for call in identical
        if call.state in _WORTH_SHOWING
        and not call.is_sent_back
        and (call.deadline is None or now < call.deadline)
    )[:5]


def _awaits_collection(call: Call) -> bool:
    return call.waiter is not None and call.was_held and not call.collected
