"""Comparing rulings, and counting approvals against them."""

from collections.abc import Iterable

from msgspec.structs import replace

from .durations import roughly
from .model import Decision, Requirement, Ruling


def tightened(old: Ruling, new: Ruling) -> list[str]:
    """The ways in which `new` demands more than `old` did."""
    if new.effect == "allow":
        return []
    if old.effect == "allow":
        return [f"it now needs approval: {new.reason}"]
    changes = [
        f"it now needs {describe_requirement(requirement)}"
        for requirement in new_requirements(old, new)
    ]
    changes += [f"{doubt} can't be evaluated" for doubt in new.doubts if doubt not in old.doubts]
    if new.expires < old.expires:
        changes.append(f"its approval now expires after {roughly(new.expires)}")
    return changes


def strictest(old: Ruling, new: Ruling) -> Ruling:
    """A ruling that asks for all that either does. A held call's demands only grow."""
    if old.effect == "allow":
        return replace(new, effect="ask")
    return replace(
        new if new.effect == "ask" else old,
        doubts=tuple(dict.fromkeys(old.doubts + new.doubts)),
        requirements=old.requirements + new_requirements(old, new),
        expires=min(old.expires, new.expires) if new.effect == "ask" else old.expires,
        policy_version=new.policy_version,
    )


def new_requirements(old: Ruling, new: Ruling) -> tuple[Requirement, ...]:
    met = old.requirements or (Requirement(),)
    return tuple(
        wanted for wanted in new.requirements if not any(_implies(had, wanted) for had in met)
    )


def _implies(had: Requirement, wanted: Requirement) -> bool:
    if had.quorum < wanted.quorum or not set(wanted.excluded) <= set(had.excluded):
        return False
    return not wanted.approvers or (
        bool(had.approvers) and set(had.approvers) <= set(wanted.approvers)
    )


def may_decide(person: str, requirements: tuple[Requirement, ...]) -> bool:
    if any(person in each.excluded for each in requirements):
        return False
    return not requirements or any(_counts(person, each) for each in requirements)


def unmet(requirements: Iterable[Requirement], decisions: Iterable[Decision]) -> list[Requirement]:
    people = {decision.by for decision in decisions if decision.verdict == "approve"}
    return [
        requirement
        for requirement in requirements
        if sum(_counts(person, requirement) for person in people) < requirement.quorum
    ]


def _counts(person: str, requirement: Requirement) -> bool:
    if person in requirement.excluded:
        return False
    return not requirement.approvers or person in requirement.approvers


def describe_requirement(requirement: Requirement) -> str:
    count = "1 approval" if requirement.quorum == 1 else f"{requirement.quorum} approvals"
    people = ", ".join(requirement.approvers)
    if requirement.excluded:
        people = f"{people or 'someone'} other than {', '.join(requirement.excluded)}"
    return f"{count} from {people}" if people else count
