"""The keys of a rule that say who decides."""

from typing import Any, NamedTuple

from msgspec.structs import replace

from .._core.approvals import GROUP, Escalation, Requirement, Seats
from .._core.durations import roughly, seconds
from .._core.errors import InvalidInput
from .._core.quorum import folded
from .reading import BadKey, texts

_SWITCHES = ("self_approve", "require_reason", "require_passkey")
KEYS = ("approvers", "quorum", *_SWITCHES, "remind_after", "escalate")

_ESCALATE = 'escalate must be like { after = "30m", to = "group:managers" }, or a list of such.'
_MOST_SEATS = 100


class Deciders(NamedTuple):
    requirement: Requirement | None = None
    self_approve: bool = True

    def requirements_for(self, user: str | None) -> tuple[Requirement, ...]:
        if self.self_approve or user is None:
            return (self.requirement,) if self.requirement else ()
        return (replace(self.requirement or Requirement(), excluded=(user,)),)


def read_value(key: str, value: object) -> Any:
    if key in _SWITCHES:
        if type(value) is not bool:
            raise InvalidInput(f"{key} must be true or false, not {value!r}.")
        return value
    if key == "quorum":
        return _shares(value) if isinstance(value, dict) and value else _count(value)
    items = value if isinstance(value, list) and value else [value]
    if key == "remind_after":
        return tuple(sorted({seconds(item, key) for item in items}))
    if key == "escalate":
        return tuple(sorted(map(_escalation, items), key=lambda step: step.after))
    return _names(key, value)


def deciders_of(values: dict[str, Any]) -> Deciders:
    approvers, quorum = values.get("approvers", ()), values.get("quorum", 1)
    per_group: tuple[Seats, ...] = ()
    if isinstance(quorum, tuple):
        if approvers:
            raise BadKey("approvers", "a quorum for each group names its approvers. Remove these.")
        per_group, quorum = quorum, sum(each.count for each in quorum)
        approvers = tuple(GROUP + each.group for each in per_group)
    requirement = Requirement(
        approvers=approvers,
        quorum=quorum,
        per_group=per_group,
        needs_reason=values.get("require_reason", False),
        needs_passkey=values.get("require_passkey", False),
        escalations=values.get("escalate", ()),
        reminders=values.get("remind_after", ()),
    )
    _check_reach(requirement)
    if expires := values.get("expires"):
        _check_in_time("remind_after", requirement.reminders, expires)
        _check_in_time("escalate", tuple(step.after for step in requirement.escalations), expires)
    return Deciders(
        None if requirement == Requirement() else requirement, values.get("self_approve", True)
    )


def _check_reach(requirement: Requirement) -> None:
    """How many people a group has is for the ledger to say."""
    names = {folded(name) for name in requirement.names}
    has_group = any(name.startswith(GROUP) for name in names)
    if requirement.approvers and not has_group and requirement.quorum > len(names):
        raise BadKey(
            "quorum",
            f"a quorum of {requirement.quorum} can't be met by {len(names)} approver(s). "
            f'Name more people, or a group, as "{GROUP}finance".',
        )


def _check_in_time(key: str, times: tuple[float, ...], expires: float) -> None:
    if times and times[-1] >= expires:
        raise BadKey(
            key,
            f"{key} comes after {roughly(times[-1])}, but the request expires after "
            f"{roughly(expires)}. Make it sooner.",
        )


def _count(value: object) -> int:
    if type(value) is not int or not 1 <= value <= _MOST_SEATS:
        raise InvalidInput(
            f"quorum must be a whole number from 1 to {_MOST_SEATS}, or one for each group, like "
            f"{{ finance = 1, security = 1 }}, not {value!r}."
        )
    return value


def _shares(table: dict[str, object]) -> tuple[Seats, ...]:
    groups = texts("a group in quorum", [name.removeprefix(GROUP) for name in table])
    if len(groups) < len(table):
        raise InvalidInput("quorum names a group twice.")
    shares = zip(groups, map(_count, table.values()), strict=True)
    return tuple(Seats(group=group, count=count) for group, count in sorted(shares))


def _escalation(table: object) -> Escalation:
    if not isinstance(table, dict) or table.keys() != {"after", "to"}:
        raise InvalidInput(_ESCALATE)
    return Escalation(
        after=seconds(table["after"], "escalate's after"), to=_names("escalate's to", table["to"])
    )


def _names(key: str, value: object) -> tuple[str, ...]:
    names = texts(key, value)
    for name in names:
        if name.startswith(GROUP) and not name.removeprefix(GROUP)[:1].strip():
            raise InvalidInput(f'{key} {name!r} must be written like "{GROUP}finance".')
    return names
