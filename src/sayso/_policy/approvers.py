"""The keys of a rule that say who decides."""

from typing import Any, NamedTuple

from msgspec.structs import replace

from .._core.approvals import Requirement
from .._core.errors import InvalidInput
from .reading import BadKey, texts

KEYS = ("approvers", "quorum", "self_approve")


class Deciders(NamedTuple):
    requirement: Requirement | None = None
    self_approve: bool = True

    def requirements_for(self, user: str | None) -> tuple[Requirement, ...]:
        if self.self_approve or user is None:
            return (self.requirement,) if self.requirement else ()
        return (replace(self.requirement or Requirement(), excluded=(user,)),)


def read_value(key: str, value: object) -> Any:
    if key == "self_approve":
        if type(value) is not bool:
            raise InvalidInput(f"self_approve must be true or false, not {value!r}.")
        return value
    if key == "quorum":
        if type(value) is not int or value < 1:
            raise InvalidInput(f"quorum must be a whole number from 1, not {value!r}.")
        return value
    return texts(key, value)


def deciders_of(values: dict[str, Any]) -> Deciders:
    approvers, quorum = values.get("approvers", ()), values.get("quorum", 1)
    if approvers and quorum > len(approvers):
        raise BadKey(
            "quorum", f"a quorum of {quorum} can't be met by {len(approvers)} approver(s)."
        )
    requirement = Requirement(approvers=approvers, quorum=quorum)
    return Deciders(
        requirement if approvers or quorum > 1 else None, values.get("self_approve", True)
    )
