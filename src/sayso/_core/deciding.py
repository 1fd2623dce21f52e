"""A person answers a request."""

from typing import Any, NamedTuple

from msgspec import UNSET
from msgspec.structs import replace

from .change import Change
from .commands import Vote
from .errors import Conflict, Forbidden, InvalidInput
from .model import Decision, Request, RequestState, Ruling, Verdict
from .rulings import describe_requirement, may_decide, strictest, unmet
from .values import Arguments, clip, digest


class Edit(NamedTuple):
    values: Arguments  # only those that differ, with secrets masked
    ruling: Ruling  # on the arguments as edited


def verdict_of(vote: Vote) -> Verdict:
    if vote.verdict == "approve":
        return "approve"
    if vote.verdict != "deny":
        given = clip(repr(vote.verdict), 60)
        raise InvalidInput(f'The verdict must be exactly "approve" or "deny", not {given}.')
    if vote.arguments or (vote.payload is not UNSET and vote.payload is not None):
        raise InvalidInput("A denial takes a reason, but no arguments and no payload.")
    return "deny"


def check_open(request: Request, by: str) -> None:
    """Raise unless this person can answer this request now."""
    if request.state in (RequestState.APPROVED, RequestState.DENIED):
        winner = request.decisions[-1].by
        raise Conflict(f"Request {request.id} was already {request.state} by {winner}.", by=winner)
    if request.state is RequestState.SUPERSEDED:
        raise Conflict(f"Request {request.id} was superseded by a newer one. Decide that instead.")
    if request.state is not RequestState.PENDING:
        raise Conflict(f"Request {request.id} is {request.state} and can't be decided.")
    if not may_decide(by, request.requirements):
        needs = " and ".join(map(describe_requirement, request.requirements))
        raise Forbidden(f"{by} may not decide request {request.id}: it needs {needs}.")


def decide(
    change: Change,
    request: Request,
    verdict: Verdict,
    *,
    by: str,
    authentication: str,
    reason: str | None = None,
    edit: Edit | None = None,
    payload: Any = None,
) -> None:
    check_open(request, by)
    if edit:
        _apply(change, edit)
    decision = Decision(
        request_id=request.id,
        by=by,
        verdict=verdict,
        decided_at=change.now,
        authentication=authentication,
        input_hash=change.call.input_hash,
        reason=reason,
        edited=tuple(sorted(edit.values)) if edit else (),
        payload=payload,
    )
    if edit and unmet(change.call.ruling.requirements, [decision]):
        request = _ask_about_edit(change, request, decision)
        decision = replace(decision, request_id=request.id)
    _count(change, request, decision)


def _apply(change: Change, edit: Edit) -> None:
    call = change.call
    if edit.ruling.effect == "deny":
        raise InvalidInput(f"That edit is not allowed: {edit.ruling.reason}.")
    arguments = call.arguments | edit.values
    sent = call.inputs | edit.values
    if call.original_arguments is None:
        change.update(original_arguments=call.arguments, original_sent=call.sent)
    change.update(
        arguments=arguments,
        input_hash=digest(arguments),
        sent=sent,
        aliases=tuple(dict.fromkeys((*call.aliases, digest(sent), digest(arguments)))),
        ruling=strictest(call.ruling, edit.ruling),
    )


def _ask_about_edit(change: Change, request: Request, decision: Decision) -> Request:
    """Others must agree too, and they must be shown what they agree to."""
    change.open_request(
        description=request.description,
        input_schema=request.input_schema,
        details=None,
        supersedes=request.id,
        changes=(f"{decision.by} edited {', '.join(decision.edited)}",),
        previous_arguments=request.arguments,
    )
    assert change.call.request
    return change.call.request


def _count(change: Change, request: Request, decision: Decision) -> None:
    # A yes counts only for the arguments and the payload that it was given to.
    standing = [
        vote
        for vote in request.decisions
        if vote.input_hash == decision.input_hash
        and digest(vote.payload) == digest(decision.payload)
    ]
    if decision.verdict == "approve" and any(vote.by == decision.by for vote in standing):
        raise Conflict(
            f"{decision.by} has already approved request {request.id}. It waits for someone else.",
            by=decision.by,
        )
    if decision.verdict == "deny":
        state = RequestState.DENIED
    elif unmet(change.call.ruling.requirements, [*standing, decision]):
        state = RequestState.PENDING
    else:
        state = RequestState.APPROVED
    change.save_request(replace(request, state=state, decisions=(*request.decisions, decision)))
    change.update(decisions=(*change.call.decisions, decision))
    if state is RequestState.PENDING:
        change.note("voted", by=decision.by, decision=decision)
    else:
        change.move(state.value, by=decision.by, reason=decision.reason, decision=decision)
