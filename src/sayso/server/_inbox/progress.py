"""How far a pending request has come, and what the reader can do about it."""

from sayso._card.view import ApprovalProgress
from sayso._contract.records import Person
from sayso._core.model.call import Request
from sayso._core.rules import escalation, quorum
from sayso._ledger.local import LocalLedger
from sayso._ledger.requests import as_decider_of


def progress_of(ledger: LocalLedger, request: Request, person: Person) -> ApprovalProgress:
    now, requirements = ledger.now(), request.requirements
    given = ledger.requests.valid_votes(request)
    plain = as_decider_of(request, person).as_voter(escalation.waited(request, now))
    proven = plain._replace(has_passkey=True)
    empty = quorum.empty_seats(requirements, given)
    wants_passkey = quorum.missing(requirements, [proven]) < quorum.missing(requirements, [plain])
    obstacle = None
    if quorum.is_barred(plain, requirements):
        obstacle = "The agent acts for you, so someone else must decide."
    elif not quorum.is_eligible(plain, requirements):
        obstacle = "You are not one of this request's approvers."
    return ApprovalProgress(
        progress=[(each, each.quorum - n) for each, n in zip(requirements, empty, strict=True)],
        approved_by=list(dict.fromkeys(voter.name for voter in given)),
        next_escalation=next((s for s in escalation.escalations(request) if s.at > now), None),
        obstacle=obstacle,
        has_approved=any(empty)
        and any(v.identity == plain.identity and v.has_passkey >= wants_passkey for v in given),
        needs_reason=any(each.needs_reason for each in requirements),
        wants_passkey=wants_passkey,
        counts_without_passkey=quorum.may_count(plain, requirements),
    )
