"""The people whom the ledger knows. Someone whom it does not know is in no group."""

from datetime import datetime
from typing import Literal

import msgspec

from .._core.approvals import GROUP
from .._core.errors import Conflict, InvalidInput
from .._core.model import Record
from .._core.quorum import Voter
from .._core.values import label
from .._store.queries import Transaction

PersonRole = Literal["approver", "admin"]
LOCK = "people"  # held by whatever writes people or their credentials
_BY = "SELECT record FROM people WHERE {} = ?"


class Passkey(Record, frozen=True, kw_only=True):
    id: str
    label: str
    public_key: str  # COSE, in base64url
    rp_id: str
    sign_count: int
    created_at: datetime


class Person(Record, frozen=True, kw_only=True):
    name: str
    role: PersonRole = "approver"
    groups: tuple[str, ...] = ()  # given by an admin
    provider_groups: tuple[str, ...] = ()  # as of the last sign-in through the provider
    email: str | None = None
    slack_id: str | None = None
    subject: str | None = None  # the provider's issuer and its id for them, with a space between
    is_from_provider: bool = False  # no admin added them, so they stay only as long as it says
    passkeys: tuple[Passkey, ...] = ()
    removed: bool = False
    revoked_at: datetime | None = None  # approvals from before then no longer count

    @property
    def all_groups(self) -> tuple[str, ...]:
        return tuple(sorted({*self.groups, *self.provider_groups}))

    def as_voter(self, waited: float = 0, *, has_passkey: bool = False) -> Voter:
        aliases = tuple(filter(None, (self.email, self.slack_id)))
        return Voter(self.name, self.all_groups, aliases, waited, has_passkey)


_decode = msgspec.json.Decoder(Person).decode


def find(transaction: Transaction, name: str) -> Person | None:
    return _one(transaction, "name", name)


def read_ahead(transaction: Transaction, name: str) -> None:
    """Let a later `find` share a round trip with the next statement."""
    transaction.read_ahead(_BY.format("name"), (name,))


def find_or_stranger(transaction: Transaction, name: str) -> Person:
    return find(transaction, name) or Person(name=name)


def by_slack_id(transaction: Transaction, slack_id: str) -> Person | None:
    """They may have been removed, in which case their vote is refused and logged."""
    return _one(transaction, "slack_id", slack_id)


def by_email(transaction: Transaction, email: str) -> Person | None:
    return _one(transaction, "email", email.lower())


def by_subject(transaction: Transaction, subject: str) -> Person | None:
    return _one(transaction, "subject", subject)


def everyone(transaction: Transaction) -> list[Person]:
    """With those who were removed."""
    people = (_decode(record) for (record,) in transaction.select("SELECT record FROM people"))
    return sorted(people, key=lambda person: person.name.casefold())


def put(transaction: Transaction, person: Person) -> None:
    """The caller holds `LOCK`."""
    if label(person.name, "A person's name").startswith(GROUP):
        raise InvalidInput(f"A person's name can't start with {GROUP!r}, which marks a group.")
    email = person.email and person.email.lower()
    for value in filter(None, (person.name, email, person.slack_id)):
        sql = (
            "SELECT name FROM people WHERE name <> ?"
            " AND (LOWER(name) = LOWER(?) OR email = ? OR slack_id = ?)"
        )
        if rows := transaction.select(sql, (person.name, value, value.lower(), value)):
            raise Conflict(f"{value} already belongs to {rows[0][0]}. One person counts once.")
    transaction.change(
        "INSERT INTO people (name, email, slack_id, subject, record) VALUES (?, ?, ?, ?, ?)"
        " ON CONFLICT (name) DO UPDATE SET email = excluded.email, slack_id = excluded.slack_id,"
        " subject = excluded.subject, record = excluded.record",
        (person.name, email, person.slack_id, person.subject, msgspec.json.encode(person).decode()),
    )


def _one(transaction: Transaction, column: str, value: str) -> Person | None:
    if "\0" in value:
        return None
    rows = transaction.select(_BY.format(column), (value,))
    return _decode(rows[0][0]) if rows else None
