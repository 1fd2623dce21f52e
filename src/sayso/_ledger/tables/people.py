"""The people whom the ledger knows. Someone whom it does not know is in no group."""

import re
from datetime import datetime
from typing import Literal

import msgspec

from sayso._core.errors import Conflict, InvalidInput
from sayso._core.model.decision import GROUP
from sayso._core.record import Record
from sayso._core.rules.quorum import Voter, folded
from sayso._core.values import check_name

from .calls import Transaction

PersonRole = Literal["approver", "admin"]
LOCK = "people"  # held by whatever writes people or their credentials
_BY = "SELECT record FROM people WHERE {} = ?"
_BY_ANY_NAME = "SELECT record FROM people WHERE LOWER(name) = LOWER(?) OR email = ? OR slack_id = ?"
# The second half reads every person, so it runs only for a name that nobody has as their own.
_BY_NAME_OR_MENTION = (
    "SELECT record FROM people WHERE name = ? UNION ALL SELECT record FROM people"
    " WHERE NOT EXISTS (SELECT 1 FROM people WHERE name = ?) AND LOWER(record) LIKE ?"
)


class Passkey(Record, frozen=True, kw_only=True):
    id: str
    label: str
    public_key: str  # COSE, in base64url
    rp_id: str
    sign_count: int
    created_at: datetime


class Revocation(Record, frozen=True, kw_only=True):
    """A token or session that was revoked. What was done with it no longer counts."""

    id: str
    created_at: datetime
    revoked_at: datetime


class Person(Record, frozen=True, kw_only=True):
    name: str
    role: PersonRole = "approver"
    groups: tuple[str, ...] = ()  # given by an admin
    provider_groups: tuple[str, ...] = ()  # as of the last sign-in through the provider
    email: str | None = None
    slack_id: str | None = None
    subject: str | None = None  # the provider's issuer and its id for them, with a space between
    other_names: tuple[str, ...] = ()  # past addresses and the provider's names; they give no right
    is_from_provider: bool = False  # no admin added them, so they stay only as long as it says
    passkeys: tuple[Passkey, ...] = ()
    removed: bool = False
    revoked_at: datetime | None = None  # approvals from before then no longer count
    revocations: tuple[Revocation, ...] = ()

    def disowns(self, authentication: str, credential: str | None, at: datetime) -> bool:
        """Whether something that was done in their name at this time was revoked since."""
        if self.revoked_at and at <= self.revoked_at:
            return True
        if credential:
            return any(each.id in credential.split("/") for each in self.revocations)
        # Format 1 did not record the credential, so it may be any that was live at the time.
        return authentication in ("token", "session", "oidc") and any(
            each.created_at <= at <= each.revoked_at for each in self.revocations
        )

    @property
    def all_groups(self) -> tuple[str, ...]:
        return tuple(sorted({*self.groups, *self.provider_groups}))

    @property
    def aliases(self) -> tuple[str, ...]:
        return tuple(filter(None, (self.email, self.slack_id, *self.other_names)))

    def as_voter(self, waited: float = 0, *, has_passkey: bool = False) -> Voter:
        return Voter(self.name, self.all_groups, self.aliases, waited, has_passkey)


class _Namesake(Person, frozen=True, kw_only=True):
    """Someone's address, or their name in another case, given on a caller's word.

    It has that person's limits and none of their rights, so it is safe whether or not it is them.
    """

    of: Person

    def as_voter(self, waited: float = 0, *, has_passkey: bool = False) -> Voter:
        return Voter(self.name, (), self.of.aliases, waited, has_passkey, self.of.name)


_decode = msgspec.json.Decoder(Person).decode


def find(transaction: Transaction, name: str) -> Person | None:
    return _one(transaction, "name", name)


def read_ahead(transaction: Transaction, name: str) -> None:
    """Let a later `find_or_stranger` share a round trip with the next statement."""
    if not transaction.is_exclusive:  # SQLite has no round trips to save
        transaction.read_ahead(*_mentions(name))


def find_or_stranger(transaction: Transaction, name: str) -> Person:
    rows = [] if "\0" in name else transaction.select_rare(*_mentions(name))
    people = [_decode(record) for (record,) in rows]
    if people and people[0].name == name:
        return people[0]
    # A present name or address comes before one that someone used to have.
    owners = [each for each in people if _is_among(name, each.name, each.email, each.slack_id)]
    for person in owners or [each for each in people if _is_among(name, *each.other_names)]:
        return _Namesake(name=name, of=person, removed=person.removed, revoked_at=person.revoked_at)
    return Person(name=name)


def _mentions(name: str) -> tuple[str, tuple[str, str, str]]:
    """A query for all who may go by this name. SQL can ignore case only in plain letters."""
    return _BY_NAME_OR_MENTION, (name, name, f"%{re.sub('[^a-z0-9]+', '%', folded(name))[:40]}%")


def _is_among(name: str, *names: str | None) -> bool:
    return folded(name) in map(folded, filter(None, names))


def _owners(transaction: Transaction, name: str) -> list[Person]:
    return [_decode(record) for (record,) in transaction.select(_BY_ANY_NAME, _spellings(name))]


def _spellings(name: str) -> tuple[str, str, str]:
    name = name.strip()
    return name, name.lower(), name.upper()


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
    if plain_name(person.name, "A person's name").startswith(GROUP):
        raise InvalidInput(f"A person's name can't start with {GROUP!r}, which marks a group.")
    email = person.email and person.email.lower()
    for value in filter(None, (person.name, email, person.slack_id)):
        for owner in _owners(transaction, value):
            if owner.name != person.name:
                raise Conflict(f"{value} already belongs to {owner.name}. One person counts once.")
    transaction.change(
        "INSERT INTO people (name, email, slack_id, subject, record) VALUES (?, ?, ?, ?, ?)"
        " ON CONFLICT (name) DO UPDATE SET email = excluded.email, slack_id = excluded.slack_id,"
        " subject = excluded.subject, record = excluded.record",
        (person.name, email, person.slack_id, person.subject, msgspec.json.encode(person).decode()),
    )


def plain_name(name: str, what: str) -> str:
    if check_name(name, what) != name.strip() or not name.isprintable():
        raise InvalidInput(f"{what} can't have invisible characters, or a space at one end.")
    return name


def _one(transaction: Transaction, column: str, value: str) -> Person | None:
    if "\0" in value:
        return None
    rows = transaction.select(_BY.format(column), (value,))
    return _decode(rows[0][0]) if rows else None
