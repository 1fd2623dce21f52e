"""Finding the people whom a request waits for. The rules for that are the ledger's."""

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
    """The directory at one moment. `also` adds people who are not in it, such as token holders."""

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
        """The people whose approval would bring this request closer to its quorum."""
        if request.state is not RequestState.PENDING:
            return ()
        # Cache by requirements, since a burst is mostly requests that wait for the same people.
        steps = escalation.escalations(request)
        escalated = tuple(each.to for each in steps if each.at <= self._now)
        kind = request.id if request.decisions else (request.requirements, escalated)
        if kind not in self._asked:
            found = eligibility.awaited(self._transaction, request, self._now, self._people)
            self._asked[kind] = tuple(found)
        return self._asked[kind]


def is_among(person: Person, names: tuple[str, ...]) -> bool:
    """Whether `names` includes this person or one of their groups. No names means everyone."""
    return not names or bool(person.as_voter().names.intersection(names))
