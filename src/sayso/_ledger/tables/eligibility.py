"""Who may approve a request, and whose approvals still count, according to the directory."""

from collections.abc import Iterable, Iterator
from datetime import datetime

from sayso._contract.records import Person
from sayso._core.lifecycle.decide import agreeing
from sayso._core.model.call import Call, Request, RequestState
from sayso._core.model.decision import GROUP, Decision
from sayso._core.rules import quorum
from sayso._core.rules.escalation import waited
from sayso._core.rules.quorum import Voter
from sayso._core.rules.rulings import describe_requirement, unknown_note
from sayso._policy.policy import Policy
from sayso._store.transaction import Transaction

from . import people as directory
from .tenancy import within


def may_decide(person: Person, request: Request, at: datetime) -> bool:
    voter = person.as_voter(waited(request, at))
    return not person.removed and quorum.is_eligible(voter, request.requirements)


def awaited(
    transaction: Transaction, request: Request, at: datetime, among: Iterable[Person] | None = None
) -> list[Person]:
    """The people whose approval would bring a pending request closer to its quorum."""
    if request.state is not RequestState.PENDING:
        return []
    given = approvals_so_far(transaction, request)
    lacking = quorum.missing(request.requirements, given)

    def would_help(person: Person) -> bool:
        voter = person.as_voter(waited(request, at), has_passkey=True)
        return not lacking or quorum.missing(request.requirements, [*given, voter]) < lacking

    people = directory.everyone(within(transaction, request.tenant)) if among is None else among
    return [each for each in people if may_decide(each, request, at) and would_help(each)]


def approvals_so_far(transaction: Transaction, request: Request) -> list[Voter]:
    given = agreeing(request.decisions, request.decisions[-1]) if request.decisions else []
    return valid_votes(transaction, request, given)


def valid_votes(
    transaction: Transaction, request: Request | None, approvals: list[Decision]
) -> list[Voter]:
    """The people who gave these approvals, as they are now, leaving out any void approval."""
    if request:
        transaction = within(transaction, request.tenant)
    people = ((each, directory.find_or_stranger(transaction, each.by)) for each in approvals)
    return [_voter(person, request, each) for each, person in people if not _why_void(person, each)]


def lapsed(transaction: Transaction, call: Call) -> list[str]:
    """Why this call's approvals no longer count."""
    if not call.decisions:
        return []
    transaction = within(transaction, call.tenant)
    latest, requirements = call.decisions[-1], call.ruling.requirements
    is_plain = not requirements and latest.verdict == "approve"
    if is_plain and not _why_void(directory.find_or_stranger(transaction, latest.by), latest):
        return []
    approvals = agreeing(call.decisions, latest)
    if not quorum.missing(requirements, valid_votes(transaction, call.request, approvals)):
        return []
    reasons = []
    for decision in approvals:
        person = directory.find_or_stranger(transaction, decision.by)
        left = [group for group in decision.groups if group not in person.all_groups]
        why = _why_void(person, decision) or (left and f"they are no longer in {', '.join(left)}")
        if why:
            reasons.append(f"{person.name}'s approval no longer counts: {why}")
    return list(dict.fromkeys(reasons)) or ["those who approved it may no longer do so"]


def approves_alone(transaction: Transaction, person: str, call: Call) -> bool:
    """Whether this person's approval alone, with no passkey and no reason, meets the ruling."""
    found, ruling = (
        directory.find_or_stranger(within(transaction, call.tenant), person),
        call.ruling,
    )
    return not (
        found.removed
        or any(each.needs_reason for each in ruling.requirements)
        or quorum.missing(ruling.requirements, [found.as_voter()])
    )


def unknown_approvers(transaction: Transaction, call: Call) -> list[str]:
    """A note for each requirement that names nobody in the directory, to say why a call waits."""
    named = [each.approvers for each in call.ruling.requirements if each.approvers]
    people = directory.everyone(within(transaction, call.tenant)) if named else []
    known = {name for each in people if not each.removed for name in each.as_voter().names}
    return [unknown_note(names) for names in named if known.isdisjoint(names)]


def shortfalls(transaction: Transaction, policy: Policy) -> list[str]:
    """A warning for each rule that misnames someone, or that the directory could never satisfy."""
    if not any(rule.deciders.requirement for rule in policy.rules):
        return []
    people = directory.everyone(transaction)
    # With tenants, each has its own people, so one directory says nothing of a rule.
    has_tenants = transaction.select("SELECT 1 FROM people WHERE tenant > '' LIMIT 1")
    return [] if has_tenants else list(_shortfalls(policy, people))


def _shortfalls(policy: Policy, people: list[Person]) -> Iterator[str]:
    known = {person.name for person in people}
    owners = {
        quorum.folded(name): person.name
        for person in people
        for name in (person.name, person.email, person.slack_id)
        if name
    }
    groups = {group for person in people for group in person.all_groups}
    for rule in policy.rules:
        requirement = rule.deciders.requirement
        # With nobody in the directory, any account on this machine may be an approver.
        if requirement is None or not (requirement.approvers or people):
            continue
        if any("{" in name for name in requirement.names):  # each call fills these in
            continue
        where = f"Policy rule {rule.name!r} (line {rule.line})"
        unknown = [n for n in requirement.names if n not in known and not n.startswith(GROUP)]
        for name in groups.intersection(unknown):
            yield f'{where} names a person {name!r}. For the group, write "{GROUP}{name}".'
        for name in unknown:
            if owner := owners.get(quorum.folded(name)):
                yield f'{where} names {name!r}, who is known here as {owner!r}. Write "{owner}".'
        # A person who is named but unknown may still arrive, by a token or a local account.
        coming = (name for name in unknown if quorum.folded(name) not in owners)
        everyone = [*people, *(Person(name=name) for name in coming)]
        voters = [p.as_voter(float("inf"), has_passkey=True) for p in everyone if not p.removed]
        if lacking := quorum.missing([requirement], voters):
            yield (
                f"{where} can't be met: it needs {describe_requirement(requirement)}, and there "
                f"{'is 1 person' if lacking == 1 else f'are {lacking} people'} too few."
            )


def _why_void(person: Person, decision: Decision) -> str | None:
    """Why an approval no longer counts, or None if it does."""
    if person.removed:
        return "they were removed"
    if person.disowns(decision.authentication, decision.credential, decision.decided_at):
        return "their access was revoked"
    proof = decision.passkey
    if proof and all(passkey.id != proof.credential_id for passkey in person.passkeys):
        return "its passkey was removed"
    return None


def _voter(person: Person, request: Request | None, decision: Decision) -> Voter:
    after = waited(request, decision.decided_at) if request else 0
    return person.as_voter(after, has_passkey=decision.passkey is not None)
