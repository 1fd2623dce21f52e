"""Embed tokens, by which an application vouches for the person who reads its `<sayso-inbox>`."""

import re
from collections.abc import Iterable

from msgspec.structs import replace

from sayso._contract.records import NewToken, Person
from sayso._core.errors import Forbidden, InvalidInput
from sayso._core.values import check_name
from sayso._ledger.tables import people, tokens
from sayso._store.transaction import Transaction

from . import service

_LONGEST_LIFE = 12 * 3600  # groups are read only when it is made, so this limits their age
_ORIGIN = re.compile(r"(https?)://([a-z0-9._-]+|\[[0-9a-f:]+\])(?::(\d+))?/?")


def vouch(
    writing: Transaction, name: str, groups: Iterable[str], origin: str, life: float, by: str
) -> NewToken:
    """Put the person in the directory with these groups, and make their token."""
    if life > _LONGEST_LIFE:
        raise InvalidInput("An embed token lasts 12 hours at most. The element renews it itself.")
    origin = _as_browsers_send(origin)
    writing.lock(people.LOCK)
    before = people.find(writing, check_name(name, "A person's name"))
    if before and before.removed:
        raise Forbidden(people.was_removed(name))
    person = before or Person(name=name, tenant=writing.tenant)
    names = set(map(people.group_name, groups))
    service.save(writing, before, replace(person, application_groups=tuple(sorted(names))), by)
    return tokens.issue(writing, name, "approver", "embed", life, by, origin=origin)


def _as_browsers_send(origin: str) -> str:
    if not (found := _ORIGIN.fullmatch(check_name(origin, "origin").strip().lower())):
        raise InvalidInput(
            "origin must be that of the page, like 'https://app.example.com', with no path or "
            f"wildcard, not {origin!r}."
        )
    scheme, host, port = found.groups()
    is_default = port in (None, {"http": "80", "https": "443"}[scheme])
    return f"{scheme}://{host}" if is_default else f"{scheme}://{host}:{port}"
