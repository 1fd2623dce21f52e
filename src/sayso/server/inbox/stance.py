"""How far a pending request has come, and what the reader can do about it."""

from typing import NamedTuple

from ..._core import quorum, timetable
from ..._core.approvals import Requirement
from ..._core.model import Request
from ..._core.timetable import Prompt
from ..._service import eligibility
from ..._service.directory import Person
from ..._store.queries import Transaction


class Stance(NamedTuple):
    progress: list[tuple[Requirement, int]]  # with how many of its seats are filled
    approved_by: list[str]
    next_escalation: Prompt | None
    obstacle: str | None  # why the reader can't decide
    has_approved: bool
    needs_reason: bool
    wants_passkey: bool  # their yes counts for more with one
    counts_without_passkey: bool


def stance_of(reading: Transaction, request: Request, person: Person) -> Stance:
    now, requirements = reading.now(), request.requirements
    given = eligibility.approvals_so_far(reading, request)
    plain = person.as_voter(timetable.waited(request, now))
    proven = plain._replace(has_passkey=True)
    empty = quorum.empty_seats(requirements, given)
    wants_passkey = quorum.missing(requirements, [proven]) < quorum.missing(requirements, [plain])
    obstacle = None
    if quorum.is_barred(plain, requirements):
        obstacle = "The agent acts for you, so someone else must decide."
    elif not quorum.is_eligible(plain, requirements):
        obstacle = "You are not one of this request's approvers."
    return Stance(
        progress=[(each, each.quorum - n) for each, n in zip(requirements, empty, strict=True)],
        approved_by=list(dict.fromkeys(voter.name for voter in given)),
        next_escalation=next((s for s in timetable.escalations(request) if s.at > now), None),
        obstacle=obstacle,
        has_approved=any(empty)
        and any(v.identity == plain.identity and v.has_passkey >= wants_passkey for v in given),
        needs_reason=any(each.needs_reason for each in requirements),
        wants_passkey=wants_passkey,
        counts_without_passkey=quorum.may_count(plain, requirements),
    )
