"""The keys of a rule that say who decides."""

import re
from collections.abc import Iterator
from contextlib import suppress
from typing import Any, NamedTuple

from msgspec import UNSET
from msgspec.structs import replace

from sayso._core.durations import roughly, seconds
from sayso._core.errors import InvalidInput
from sayso._core.model.decision import GROUP, Ask, Escalation, Requirement, Seats
from sayso._core.rules.quorum import folded
from sayso._core.values import check_text

from .amounts import field_of
from .conditions import Unevaluable
from .fields import BadKey, texts
from .spelling import PLACEHOLDER, Flaw

_SWITCHES = ("self_approve", "require_reason", "require_passkey")
KEYS = ("approvers", "quorum", *_SWITCHES, "remind_after", "escalate")

_ESCALATE = 'escalate must be like { after = "30m", to = "group:managers" }, or a list of such.'
_MOST_SEATS = 100
_VALUE = r"[\w.@+-][\w.@+ -]{0,99}"
_FOREIGN = (
    (r"[*?]", "is a pattern, and names nobody. Name a group, or leave the key out for anyone"),
    (r"[,;|]", 'is read as one name. Use a list, as in ["ana", "ben"]'),
    ("[\u00a0\u200b\u2060\ufeff\u201c\u201d]", "holds a pasted quote or space. Type it again"),
    (r"[{}$<]|\bargs\.", 'is not filled in. Write an argument as in "group:{args.team}"'),
    (r"\A(@|(?!group:)(?i:groups?|teams?|role|user) *:)", f'is not a name or a "{GROUP}NAME"'),
)


class Deciders(NamedTuple):
    requirement: Requirement | None = None
    self_approve: bool = True

    def requirements_for(
        self, variables: dict[str, Any], secret: tuple[str, ...]
    ) -> tuple[Requirement, ...]:
        """Raises `Unevaluable` if the call does not say who its approvers are."""
        requirement = self.requirement
        if requirement and any(map(is_template, requirement.names)):
            requirement = _filled(requirement, variables, secret)
        if self.self_approve or not variables["user"]:
            return (requirement,) if requirement else ()
        return (replace(requirement or Requirement(), excluded=(variables["user"],)),)

    def flaws(self) -> Iterator[Flaw]:
        for name in self.requirement.names if self.requirement else ():
            bare = re.sub(PLACEHOLDER, "x", name)
            for foreign, problem in _FOREIGN:
                if re.search(foreign, bare):
                    yield Flaw("approvers", name, problem)
                    break


def is_template(name: str) -> bool:
    return "{" in name and re.search(PLACEHOLDER, name) is not None


def _filled(wanted: Requirement, variables: dict[str, Any], secret: tuple[str, ...]) -> Requirement:
    """With names such as `group:{args.team}` filled in. One that can't be is left out."""

    def value_of(found: re.Match[str]) -> str:
        field = found[1]
        if field in ("tenant", "user", "agent") and "args." not in found[0]:
            value = variables[field]
        elif field.startswith("context.") and "args." not in found[0]:
            value = field_of(variables["context"], field.removeprefix("context."))
        else:
            value = field_of(variables["args"], field)
        is_secret = field in secret or field.partition(".")[0] in secret
        # A colon would let the call name a whole group where the rule names a person.
        if is_secret or type(value) not in (str, int) or not re.fullmatch(_VALUE, str(value)):
            raise Unevaluable(f"{field} is not a name")
        return str(value)

    def fill(names: tuple[str, ...]) -> tuple[str, ...]:
        found = []
        for name in names:
            with suppress(Unevaluable):
                found.append(re.sub(PLACEHOLDER, value_of, name))
        return tuple(found)

    approvers, groups = fill(wanted.approvers), fill(tuple(s.group for s in wanted.per_group))
    if (wanted.approvers and not approvers) or len(set(groups)) < len(wanted.per_group):
        raise Unevaluable(f"the call does not say who {', '.join(wanted.approvers)} is")
    seats = (replace(s, group=group) for s, group in zip(wanted.per_group, groups, strict=True))
    steps = (replace(step, to=fill(step.to)) for step in wanted.escalations)
    return replace(
        wanted,
        approvers=approvers,
        per_group=tuple(seats),
        escalations=tuple(step for step in steps if step.to),
    )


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


def deciders_in(ask: Ask) -> Deciders:
    """Who decides according to a tool's `Ask`. Raises `InvalidInput`, as for a rule."""
    check_text(ask.reason, "reason")
    given = {key: value for key in KEYS if (value := getattr(ask, key)) is not UNSET}
    if given.get("approvers") == []:
        raise InvalidInput("approvers is an empty list, which names nobody.")
    return deciders_of({key: read_value(key, value) for key, value in given.items()})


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
