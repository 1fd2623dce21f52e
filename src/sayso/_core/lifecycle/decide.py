"""Recording a person's answer to a request, or a grant's."""

from collections.abc import Callable, Iterable
from typing import Any, NamedTuple, assert_never

from msgspec.structs import replace

from sayso._core.errors import Conflict, Forbidden, InvalidInput
from sayso._core.model.call import Request, RequestState, Ruling
from sayso._core.model.decision import GROUP, Assertion, Decision, Verdict
from sayso._core.rules.escalation import asked_at
from sayso._core.rules.grants import Grant
from sayso._core.rules.quorum import (
    Voter,
    is_barred,
    is_eligible,
    is_same_person,
    may_count,
    missing,
)
from sayso._core.rules.rulings import describe_needs, strictest
from sayso._core.values import Arguments, digest

from .change import Change

# Takes earlier approvals, and returns the people whose approvals the directory still accepts.
ValidVotes = Callable[[list[Decision]], list[Voter]]


class Edit(NamedTuple):
    """An approver's change to a call's arguments."""

    values: Arguments  # only those that differ, with secrets masked
    ruling: Ruling  # the policy's ruling on the edited arguments


class CheckedVote(NamedTuple):
    """A vote whose edit, payload and passkey have been checked against its request."""

    verdict: Verdict
    voter: Voter
    authentication: str
    credential: str | None = None
    reason: str | None = None
    edit: Edit | None = None
    payload: Any = None
    passkey: Assertion | None = None


def check_open(request: Request, voter: Voter) -> None:
    """Raise unless this person can answer this request now."""
    if not is_eligible(voter, request.requirements):
        why = f"it needs {describe_needs(request.requirements)}"
        if is_barred(voter, request.requirements):
            why = f"the agent acts for them, and {why}"
        raise Forbidden(f"{voter.name} may not decide request {request.id}: {why}.")
    if request.state in (RequestState.APPROVED, RequestState.DENIED):
        winner = request.decisions[-1].by
        raise Conflict(
            f"Request {request.id} was already {request.outcome} by {winner}.", by=winner
        )
    if request.state is RequestState.SUPERSEDED:
        raise Conflict(f"Request {request.id} was superseded by a newer one. Decide that instead.")
    if request.state is not RequestState.PENDING:
        raise Conflict(f"Request {request.id} is {request.state} and can't be decided.")


def decide(change: Change, request: Request, vote: CheckedVote, valid_votes: ValidVotes) -> None:
    """Record one person's answer. A denial ends the call, and a full quorum approves it."""
    voter, edit = vote.voter._replace(has_passkey=vote.passkey is not None), vote.edit
    check_open(request, voter)
    if edit:
        _apply(change, edit)
    requirements = change.call.ruling.requirements
    named = {name for each in requirements for name in each.names}
    decision = Decision(
        request_id=request.id,
        by=voter.name,
        verdict=vote.verdict,
        decided_at=change.now,
        authentication=vote.authentication,
        credential=vote.credential,
        input_hash=change.call.input_hash,
        reason=vote.reason,
        edited=tuple(sorted(edit.values)) if edit else (),
        payload=vote.payload,
        groups=tuple(group for group in voter.groups if GROUP + group in named),
        passkey=vote.passkey,
    )
    match vote.verdict:
        case "deny":
            _record(change, request, decision, RequestState.DENIED)
        case "revise":
            if not (vote.reason or "").strip():
                raise InvalidInput("Sending back takes a reason. Say what the agent should change.")
            _record(change, request, decision, RequestState.DENIED)
        case "approve":
            _approve(change, request, decision, voter, valid_votes)
        case _:
            assert_never(vote.verdict)


def _approve(
    change: Change, request: Request, decision: Decision, voter: Voter, valid_votes: ValidVotes
) -> None:
    requirements = change.call.ruling.requirements
    if not (decision.reason or "").strip() and any(each.needs_reason for each in requirements):
        raise InvalidInput(f"Approving request {request.id} takes a reason. Say why.")
    if not may_count(voter, request.requirements):
        raise Forbidden(f"Approving request {request.id} takes a passkey. Do it in the inbox.")
    # An edit that needs more approvers gets a new request, and the edit is its first approval.
    if decision.edited and missing(requirements, [voter]):
        request = _ask_about_edit(change, request, decision)
        decision = replace(decision, request_id=request.id)
    before = valid_votes(agreeing(request.decisions, decision))
    is_short = missing(requirements, [*before, voter])
    # A person's second approval does not count twice, but it may add a passkey to their first.
    if is_short and any(
        is_same_person(each, voter) and each.has_passkey >= voter.has_passkey for each in before
    ):
        raise Conflict(
            f"{voter.name} has already approved request {request.id}. It waits for someone else.",
            by=voter.name,
        )
    _record(change, request, decision, RequestState.PENDING if is_short else RequestState.APPROVED)


def agreeing(decisions: Iterable[Decision], latest: Decision) -> list[Decision]:
    """The approvals that were given for the same request, arguments and payload as `latest`."""
    return [
        each
        for each in decisions
        if each.verdict == "approve"
        and (each.request_id, each.input_hash) == (latest.request_id, latest.input_hash)
        and (each.payload is latest.payload or digest(each.payload) == digest(latest.payload))
    ]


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
    """Open a new request with the edited arguments, so that other approvers see the edit."""
    change.open_request(
        description=request.description,
        input_schema=request.input_schema,
        details=None,
        supersedes=request.id,
        changes=(f"{decision.by} edited {', '.join(decision.edited)}",),
        previous_arguments=request.arguments,
        first_asked_at=asked_at(request),
    )
    assert change.call.request
    return change.call.request


def _record(change: Change, request: Request, decision: Decision, state: RequestState) -> None:
    change.save_request(replace(request, state=state, decisions=(*request.decisions, decision)))
    change.update(decisions=(*change.call.decisions, decision))
    if state is RequestState.PENDING:
        change.note("voted", by=decision.by, decision=decision)
    else:
        change.move(str(state), by=decision.by, reason=decision.reason, decision=decision)


def approve_by_grant(change: Change, grant: Grant) -> None:
    """Approve a new call, or a call's pending request, on behalf of the grant's maker."""
    call, request = change.call, change.call.request
    decision = Decision(
        request_id=request.id if request else None,
        by=grant.by,
        verdict="approve",
        decided_at=change.now,
        authentication=grant.authentication,
        input_hash=call.input_hash,
        grant=grant.id,
        credential=grant.credential,
    )
    if request:
        decisions = (*request.decisions, decision)
        change.save_request(replace(request, state=RequestState.APPROVED, decisions=decisions))
    expires_at = min(call.expires_at or change.after(call.ruling.expires), grant.expires_at)
    change.update(decisions=(*call.decisions, decision), expires_at=expires_at)
    change.move("approved", by=grant.by, reason=f"grant {grant.id} covers it", decision=decision)
