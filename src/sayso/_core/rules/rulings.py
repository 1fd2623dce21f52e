"""Comparing two rulings, and describing in words what a ruling requires."""

from collections.abc import Iterable

from msgspec.structs import replace

from sayso._core.durations import roughly
from sayso._core.model.call import Ruling
from sayso._core.model.decision import ADMIN_GROUP, GROUP, Requirement

from .quorum import Voter, is_eligible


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
    """A ruling that requires all that either does, since a held call's needs never shrink."""
    if old.effect == "allow":
        return replace(new, effect="ask")
    return replace(
        new if new.effect == "ask" else old,
        doubts=tuple(dict.fromkeys(old.doubts + new.doubts)),
        requirements=old.requirements + new_requirements(old, new),
        expires=min(old.expires, new.expires) if new.effect == "ask" else old.expires,
        is_budgeted=new.is_budgeted,
        explanation=new.explanation,
        policy_version=new.policy_version,
    )


def new_requirements(old: Ruling, new: Ruling) -> tuple[Requirement, ...]:
    """The requirements of `new` that meeting those of `old` would not already meet."""
    met = old.requirements or (Requirement(),)
    return tuple(
        wanted for wanted in new.requirements if not any(_implies(had, wanted) for had in met)
    )


def _implies(had: Requirement, wanted: Requirement) -> bool:
    """Whether any approvals that meet `had` also meet `wanted`."""
    if (
        had.quorum < wanted.quorum
        or had.needs_reason < wanted.needs_reason
        or had.needs_passkey < wanted.needs_passkey
        or not set(wanted.excluded) <= set(had.excluded)
    ):
        return False
    return not wanted.approvers or (
        bool(had.approvers)
        and set(had.approvers) <= set(wanted.approvers)
        and wanted.per_group in ((), had.per_group)
        and set(had.escalations) <= set(wanted.escalations)
    )


def is_named(person: str, requirements: tuple[Requirement, ...]) -> bool:
    """Whether this person may decide by their name alone, whatever their groups."""
    return is_eligible(Voter(person), requirements)


def might_decide(person: str, requirements: tuple[Requirement, ...]) -> bool:
    """Whether this person could decide if they were in the right group, after any escalation.

    Only the ledger knows their real groups, so it has the last word.
    """
    named = (name for each in requirements for name in each.names if name.startswith(GROUP))
    groups = tuple(name.removeprefix(GROUP) for name in named)
    return is_eligible(Voter(person, groups, waited=float("inf")), requirements)


def describe_requirement(requirement: Requirement) -> str:
    count = "1 approval" if requirement.quorum == 1 else f"{requirement.quorum} approvals"
    people = describe_names(requirement.approvers)
    if len(requirement.per_group) > 1:
        shares = " and ".join(f"{each.count} from {each.group}" for each in requirement.per_group)
        count, people = f"{count} ({shares})", ""
    if requirement.excluded:
        people = f"{people or 'someone'} other than {', '.join(requirement.excluded)}"
    text = f"{count} from {people}" if people else count
    proofs = {"a passkey": requirement.needs_passkey, "a reason": requirement.needs_reason}
    if any(proofs.values()):
        text += f", with {' and '.join(proof for proof, needed in proofs.items() if needed)}"
    for step in requirement.escalations if requirement.approvers else ():
        text += f" (after {roughly(step.after)}, also from {describe_names(step.to)})"
    return text


def describe_needs(requirements: Iterable[Requirement]) -> str:
    return " and ".join(map(describe_requirement, requirements))


def unknown_note(approvers: tuple[str, ...]) -> str:
    return f"it needs {describe_names(approvers)}, and Sayso knows no such person"


def describe_names(names: Iterable[str]) -> str:
    return ", ".join(map(_describe_name, names))


def _describe_name(name: str) -> str:
    if name == GROUP + ADMIN_GROUP:
        return "an admin"
    return f"group {name.removeprefix(GROUP)}" if name.startswith(GROUP) else name
