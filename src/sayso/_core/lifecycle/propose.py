"""The start of a call: blocked, allowed, or held for a person."""

from datetime import datetime

from sayso._core.errors import Conflict
from sayso._core.model.background import context_of
from sayso._core.model.call import Call, EarlierCall, Ruling, SentBack
from sayso._core.model.commands import Proposal, ToolChecks
from sayso._core.values import digest

from .change import Change
from .end import cancel
from .transitions import WAITING


def propose(
    call_id: str,
    proposal: Proposal,
    ruling: Ruling,
    now: datetime,
    *,
    fingerprint: str,
    sent_hash: str | None,
    sealed: dict[str, str],
) -> Change:
    """Create a call. In the same transaction, the caller then blocks, holds or allows it.

    A call that was invalid or met a broken policy has no `sent_hash`, so that a retry under its key
    is judged afresh.
    """
    review = proposal.review
    is_as_sent = review.arguments is proposal.sent
    input_hash = sent_hash if sent_hash and is_as_sent else digest(review.arguments)
    call = Call(
        id=call_id,
        created_at=now,
        agent=proposal.agent,
        agent_path=proposal.agent_path,
        tenant=proposal.tenant,
        user=proposal.user,
        chat_id=proposal.chat_id,
        name=proposal.name,
        server=proposal.server,
        origin=proposal.origin,
        submitted=proposal.submitted,
        trace=proposal.trace,
        background=proposal.background,
        key=proposal.key,
        fingerprint=fingerprint,
        aliases=(sent_hash,) if sent_hash and proposal.key else (),
        place=proposal.place,
        waiter=proposal.waiter,
        arguments=review.arguments,
        input_hash=input_hash,
        sent=None if input_hash == sent_hash else proposal.sent,
        definition=review.definition,
        schema_hash=review.schema_hash,
        guards=review.guards,
        preview_hash=digest(review.preview) if review.preview else None,
        targets=review.targets,
        ruling=ruling,
        tool_asks=review.ask,
        is_rejected=bool(review.invalid or review.rejection),
        sealed=sealed,
    )
    change = Change(call, now)
    context = context_of(call.background)
    change.note(
        "proposed",
        name=call.name,
        agent=call.agent,
        inputHash=input_hash,
        contextHash=digest(context) if context else None,
    )
    return change


def block(change: Change, reason: str) -> None:
    change.move("blocked", reason=reason)


def hold(
    change: Change,
    review: ToolChecks,
    earlier: tuple[EarlierCall, ...],
    similar: tuple[EarlierCall, ...],
    sent_back: SentBack | None,
) -> None:
    """Ask people about a new call, and show them identical and similar earlier calls."""
    change.open_request(
        description=review.description,
        input_schema=review.input_schema,
        details=review.preview,
        earlier=earlier,
        similar=similar,
        sent_back=sent_back,
    )


def allow(change: Change) -> None:
    ruling = change.call.ruling
    change.move("allowed", {"expires_at": change.after(ruling.expires)}, reason=ruling.reason)


def replace_under_key(change: Change) -> None:
    """Cancel this call because a different one has taken its key. Raises if it has started."""
    call = change.call
    if call.started_at:
        raise Conflict(
            f"The key {call.key!r} belongs to call {call.id} ({call.name}), which has already "
            "started with other arguments. Give each intended call its own key."
        )
    if call.state in WAITING:
        cancel(change, "another call under the same key replaced it")


def rejoin(change: Change, waiter: str) -> None:
    """Hand the call to a retry. The caller that waited before can no longer claim it."""
    if change.call.waiter != waiter:
        change.update(waiter=waiter)
        if change.call.ended_at is None:
            change.note("retried")


def collect(change: Change, waiter: str) -> None:
    """Record that the caller has its final outcome, so that an identical call is now a new one."""
    if change.call.waiter == waiter:
        change.update(collected=True)
