"""Whom a request waits for, at one moment. The rules themselves are the service's."""

import functools
from collections.abc import Iterable
from datetime import datetime

from sayso._contract.records import Person
from sayso._core.model.call import Request, RequestState
from sayso._core.model.decision import GROUP
from sayso._core.rules import escalation
from sayso._ledger.tables import eligibility, people
from sayso._store.transaction import Transaction


class Audience:
    """`also` are names that count even if the directory lacks them, as a token's may."""

    def __init__(self, transaction: Transaction, now: datetime, also: Iterable[str] = ()) -> None:
        self._transaction, self._now = transaction, now
        self._also = {name for name in also if not name.startswith(GROUP)}
        self._asked: dict[object, tuple[Person, ...]] = {}

    @functools.cached_property
    def _people(self) -> list[Person]:
        known = people.everyone(self._transaction)
        strangers = self._also - {person.name for person in known}
        return [*known, *(Person(name=name) for name in sorted(strangers))]

    @functools.cached_property
    def removed(self) -> set[str]:
        return {person.name for person in self._people if person.removed}

    def asked(self, request: Request) -> tuple[Person, ...]:
        if request.state is not RequestState.PENDING:
            return ()
        # A burst is mostly many requests under one rule, which all wait for the same people.
        escalated = tuple(
            each.to for each in escalation.escalations(request) if each.at <= self._now
        )
        kind = request.id if request.decisions else (request.requirements, escalated)
        if kind not in self._asked:
            found = eligibility.awaited(self._transaction, request, self._now, self._people)
            self._asked[kind] = tuple(found)
        return self._asked[kind]


def is_among(person: Person, names: tuple[str, ...]) -> bool:
    """With no names, everyone is."""
    return not names or bool(person.as_voter().names.intersection(names))
