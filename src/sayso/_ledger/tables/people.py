"""The directory of people. Someone who is not in it belongs to no group.

Each tenant has its own, and these functions use that of the transaction's tenant.
"""

import re

import msgspec

from sayso._contract.records import Person
from sayso._core.errors import Conflict, InvalidInput
from sayso._core.model.decision import ADMIN_GROUP, GROUP, OPERATOR
from sayso._core.rules.quorum import Voter, folded
from sayso._core.values import check_name
from sayso._store.transaction import Transaction

from .sql import to_json
from .tenancy import own, unconfined, within

LOCK = "people"  # held by whatever writes people or their credentials
_BY = "SELECT record FROM people WHERE {} = ?"
_BY_ANY_NAME = "SELECT record FROM people WHERE LOWER(name) = LOWER(?) OR email = ? OR slack_id = ?"
# The second half scans every person, so it runs only if nobody has exactly this name.
# With a bare parameter after LIKE, SQLite would compile this again for every name.
_BY_NAME_OR_MENTION = (
    "SELECT record FROM people WHERE name = ? UNION ALL SELECT record FROM people"
    " WHERE NOT EXISTS (SELECT 1 FROM people WHERE name = ?) AND LOWER(record) LIKE LOWER(?)"
)


class _Namesake(Person, frozen=True, kw_only=True):
    """A name that a caller gave which is someone's address, or their name in another case.

    It has that person's limits and none of their rights, which is safe whether or not it is them.
    """

    of: Person

    def as_voter(self, waited: float = 0, *, has_passkey: bool = False) -> Voter:
        return Voter(self.name, (), self.of.aliases, waited, has_passkey, self.of.name)


class _Operator(Person, frozen=True, kw_only=True):
    """An operator who acts in a tenant. They count as an admin, but not as any of its people."""

    def as_voter(self, waited: float = 0, *, has_passkey: bool = False) -> Voter:
        groups = (ADMIN_GROUP,) if self.role == "admin" else ()
        return Voter(OPERATOR + self.name, groups, self.aliases, waited, has_passkey)


_decode = msgspec.json.Decoder(Person).decode


def find(transaction: Transaction, name: str) -> Person | None:
    return _one(transaction, "name", name)


def find_or_stranger(transaction: Transaction, name: str) -> Person:
    """The person of this name. Failing that, a namesake, or else a stranger with no groups."""
    if transaction.tenant and name.startswith(OPERATOR):
        found = find(unconfined(transaction), name.removeprefix(OPERATOR))
        return as_operator(found) if found else Person(name=name, removed=True)
    transaction = own(transaction)
    # SQL ignores case only in ASCII, so fetch loose matches and compare them below.
    loosely = f"%{re.sub('[^a-z0-9]+', '%', folded(name))[:40]}%"
    rows = [] if "\0" in name else transaction.select(_BY_NAME_OR_MENTION, (name, name, loosely))
    people = [_decode(record) for (record,) in rows]
    if people and people[0].name == name:
        return people[0]
    # Prefer a person's current name or address to one that someone used to have.
    owners = [each for each in people if _is_among(name, each.name, each.email, each.slack_id)]
    for person in owners or [each for each in people if _is_among(name, *each.other_names)]:
        return _Namesake(
            name=name,
            tenant=person.tenant,
            of=person,
            removed=person.removed,
            revoked_at=person.revoked_at,
        )
    return Person(name=name, tenant=transaction.tenant)


def as_operator(person: Person) -> Person:
    return _Operator(**msgspec.structs.asdict(person))


def _is_among(name: str, *names: str | None) -> bool:
    return folded(name) in map(folded, filter(None, names))


def _owners(transaction: Transaction, name: str) -> list[Person]:
    name = name.strip()
    rows = transaction.select(_BY_ANY_NAME, (name, name.lower(), name.upper()))
    return [_decode(record) for (record,) in rows]


def by_slack_id(transaction: Transaction, slack_id: str) -> Person | None:
    """The person with this Slack id, even if removed, so that their vote is refused and logged."""
    return _one(transaction, "slack_id", slack_id)


def by_email(transaction: Transaction, email: str) -> Person | None:
    return _one(transaction, "email", email.lower())


def by_subject(transaction: Transaction, subject: str) -> Person | None:
    return _one(transaction, "subject", subject)


def everyone(transaction: Transaction) -> list[Person]:
    """All people by name, including those who were removed."""
    return in_reach(own(transaction))


def in_reach(transaction: Transaction) -> list[Person]:
    """Like `everyone`, but the operator gets every tenant's people too."""
    people = (_decode(record) for (record,) in transaction.select("SELECT record FROM people"))
    return sorted(people, key=lambda person: (person.tenant or "", person.name.casefold()))


def put(transaction: Transaction, person: Person) -> None:
    """Store a person. The caller must hold `LOCK`."""
    if plain_name(person.name, "A person's name").startswith(GROUP):
        raise InvalidInput(f"A person's name can't start with {GROUP!r}, which marks a group.")
    if person.tenant and folded(person.name).startswith(OPERATOR):
        raise InvalidInput(f"A person's name can't start with {OPERATOR!r}.")
    is_operator = isinstance(person, _Operator)  # a passkey counts its uses in any tenant
    transaction = within(unconfined(transaction) if is_operator else transaction, person.tenant)
    email = person.email and person.email.lower()
    for value in filter(None, (person.name, email, person.slack_id)):
        for owner in _owners(transaction, value):
            if owner.name != person.name:
                raise Conflict(f"{value} already belongs to {owner.name}. One person counts once.")
    transaction.change(
        "INSERT INTO people (tenant, name, email, slack_id, subject, record)"
        " VALUES (?, ?, ?, ?, ?, ?) ON CONFLICT (tenant, name) DO UPDATE SET"
        " email = excluded.email, slack_id = excluded.slack_id,"
        " subject = excluded.subject, record = excluded.record",
        (person.tenant or "", person.name, email, person.slack_id, person.subject, to_json(person)),
    )


def plain_name(name: str, what: str) -> str:
    if check_name(name, what) != name.strip() or not name.isprintable():
        raise InvalidInput(f"{what} can't have invisible characters, or a space at one end.")
    return name


def group_name(typed: str) -> str:
    return plain_name(typed.removeprefix(GROUP), "A group's name")


def was_removed(name: str) -> str:
    return f"{name} was removed. To bring them back: sayso people add NAME"


def _one(transaction: Transaction, column: str, value: str) -> Person | None:
    if "\0" in value:
        return None
    rows = own(transaction).select(_BY.format(column), (value,))
    return _decode(rows[0][0]) if rows else None
