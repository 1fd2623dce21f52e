"""Credentials for a server. The ledger holds only their hashes."""

import json
import os
from datetime import datetime, timedelta
from typing import Literal, get_args

import msgspec
from msgspec.structs import replace

from sayso._core.errors import Forbidden, InvalidInput, NotFound, suggest
from sayso._core.ids import new_id
from sayso._core.record import Record
from sayso._core.values import check_name, hash_text
from sayso._store.base import Store
from sayso._system.settings import os_user

from . import changelog, people
from .calls import Transaction
from .people import Person, PersonRole, Revocation

Role = Literal["agent", "approver", "admin"]
# A link or an invitation is used once, to open a browser's session.
Kind = Literal["token", "link", "invitation", "session"]

_LIVES: dict[Kind, float] = {"link": 15 * 60, "invitation": 7 * 86400}
SESSION_LIFE = 14 * 86400


class Token(Record, frozen=True, kw_only=True):
    id: str
    name: str
    role: Role
    kind: Kind
    created_at: datetime
    expires_at: datetime | None = None
    parent: str | None = None  # the token that a session was opened with, and ends with
    via: Literal["oidc"] | None = None

    @property
    def authentication(self) -> str:
        return self.via or self.kind

    @property
    def lineage(self) -> str:
        """Its id, after that of the token that opened it. Revoking either ends what it did."""
        return f"{self.parent}/{self.id}" if self.parent else self.id


class NewToken(Token, frozen=True, kw_only=True):
    token: str


class Tokens:
    def __init__(self, store: Store) -> None:
        self._store = store

    def create(
        self,
        name: str,
        role: Role,
        expires: float | None,
        kind: Kind = "token",
        by: str | None = None,
    ) -> NewToken:
        if role not in get_args(Role):
            raise InvalidInput(f"There is no role {role!r}. {suggest(role, get_args(Role))}")
        if kind != "token" and role == "agent":
            raise InvalidInput("An agent can't sign in to the inbox. Use the role approver.")
        name, by = check_name(name, "name"), by or os_user()
        with self._store.write() as writing:
            writing.lock(people.LOCK)
            if role != "agent":
                _know(writing, name, role, by)
            return issue(writing, name, role, kind, expires, by)

    def authenticate(self, secret: str, kind: Kind) -> Token | None:
        with self._store.read() as reading:
            token = _live(reading, secret)
        return token if token and token.kind == kind else None

    def open_session(self, secret: str, kind: Kind) -> NewToken | None:
        """Trade a link or an invitation, which that uses up, or a person's token for a session."""
        if self.authenticate(secret, kind) is None:
            return None
        with self._store.write() as writing:
            writing.lock(people.LOCK)
            token = _live(writing, secret)
            if token is None or token.role == "agent":
                return None
            life: float = SESSION_LIFE
            if kind != "token":
                writing.change("DELETE FROM tokens WHERE id = ?", (token.id,))
            elif token.expires_at:
                life = min(life, (token.expires_at - writing.now()).total_seconds())
            return issue(writing, token.name, token.role, "session", life, token.name, source=token)

    def live(self) -> list[Token]:
        with self._store.read() as reading:
            return all_live(reading)

    def revoke(self, name_or_id: str, by: str | None = None) -> list[Token]:
        """End all that one name has, or the one credential whose id starts like this."""
        with self._store.write() as writing:
            writing.lock(people.LOCK)
            tokens = all_live(writing)
            chosen = [token for token in tokens if token.name == name_or_id]
            is_by_name = bool(chosen)
            if not is_by_name:
                chosen = [
                    token for token in tokens if token.id.startswith(check_name(name_or_id, "id"))
                ]
                if len(chosen) > 1:
                    raise InvalidInput(f"Several tokens start with {name_or_id!r}. Give more.")
            if not chosen:
                raise NotFound(f"There is no token {name_or_id!r}. See: sayso token list")
            end(writing, chosen, by or os_user())
            could_decide = any(t.role != "agent" and t.kind not in _LIVES for t in chosen)
            if could_decide and (person := people.find(writing, chosen[0].name)):
                after = disown(writing, person, None if is_by_name else chosen[0])
                people.put(writing, after)
        return chosen

    def close_session(self, session: Token) -> None:
        with self._store.write() as writing:
            writing.change("DELETE FROM tokens WHERE id = ?", (session.id,))
            changelog.record(writing, "session_closed", session.name, id=session.id)


def issue(
    writing: Transaction,
    name: str,
    role: Role,
    kind: Kind,
    life: float | None,
    by: str,
    source: Token | Literal["oidc"] | None = None,
) -> NewToken:
    """`source` is what a session is opened with."""
    now, secret = writing.now(), f"sayso_{os.urandom(24).hex()}"
    life = _LIVES.get(kind) if life is None else life
    traded = source if isinstance(source, Token) else None
    token = Token(
        id=new_id(),
        name=name,
        role=role,
        kind=kind,
        created_at=now,
        expires_at=None if life is None else now + timedelta(seconds=life),
        parent=traded.id if traded and traded.kind == "token" else None,
        via="oidc" if source == "oidc" else None,
    )
    writing.change("DELETE FROM tokens WHERE expires_at < ?", (now.timestamp(),))
    writing.change(
        "INSERT INTO tokens (hash, id, parent, expires_at, record) VALUES (?, ?, ?, ?, ?)",
        (
            hash_text(secret),
            token.id,
            token.parent,
            token.expires_at.timestamp() if token.expires_at else None,
            msgspec.json.encode(token).decode(),
        ),
    )
    facts = {"id": token.id, "name": name, "role": role, "expiresAt": token.expires_at}
    if kind == "session":
        changelog.record(
            writing, "session_opened", by, **facts, via=traded.id if traded else source
        )
    else:
        changelog.record(writing, "token_created", by, **facts, kind=kind)
    return NewToken(**msgspec.structs.asdict(token), token=secret)


def held_by(transaction: Transaction, person: str) -> list[Token]:
    """An agent of the same name is someone else."""
    return [t for t in all_live(transaction) if t.name == person and t.role != "agent"]


def end(writing: Transaction, tokens: list[Token], by: str) -> None:
    for token in tokens:
        writing.change("DELETE FROM tokens WHERE id = ? OR parent = ?", (token.id,) * 2)
        changelog.record(
            writing, "token_revoked", by, id=token.id, name=token.name, kind=token.kind
        )


def disown(writing: Transaction, person: Person, token: Token | None = None) -> Person:
    """End the approvals, grants and devices of one credential, or else all of the person's.

    The credential may have been stolen. The caller saves the person.
    """
    if token is None:
        person = replace(person, revoked_at=writing.now(), revocations=())
    else:
        revocation = Revocation(id=token.id, created_at=token.created_at, revoked_at=writing.now())
        person = replace(person, revocations=(*person.revocations, revocation))
    sql = "SELECT id, record FROM devices WHERE person = ?"
    for device_id, record in writing.select(sql, (person.name,)):
        device = json.loads(record)
        if token is None or person.disowns(
            "session", device.get("credential"), datetime.fromisoformat(device["createdAt"])
        ):
            writing.change("DELETE FROM devices WHERE id = ?", (device_id,))
    return person


def change_role(writing: Transaction, person: str, role: PersonRole) -> None:
    """All that they hold loses a lost role at once. A token that they were given never gains."""
    for token in held_by(writing, person):
        if role == "approver" or (token.kind != "token" and token.parent is None):
            record = msgspec.json.encode(replace(token, role=role)).decode()
            writing.change("UPDATE tokens SET record = ? WHERE id = ?", (record, token.id))


def _know(writing: Transaction, name: str, role: PersonRole, by: str) -> None:
    """Whoever holds a credential is in the directory. It never changes the role that they have."""
    person = people.find(writing, name)
    if person is None:
        people.put(writing, Person(name=name, role=role))
        changelog.record(writing, "person_added", by, name=name, role=role)
    elif person.removed:
        raise Forbidden(f"{name} was removed. To bring them back: sayso people add NAME")


def _live(transaction: Transaction, secret: str) -> Token | None:
    if not secret.isascii():
        return None
    rows = transaction.select("SELECT record FROM tokens WHERE hash = ?", (hash_text(secret),))
    return next(iter(_unexpired(transaction, rows)), None)


def all_live(transaction: Transaction) -> list[Token]:
    tokens = _unexpired(transaction, transaction.select("SELECT record FROM tokens"))
    return sorted(tokens, key=lambda token: token.created_at)


def _unexpired(transaction: Transaction, rows: list[tuple[str]]) -> list[Token]:
    tokens = (msgspec.json.decode(record, type=Token) for (record,) in rows)
    return [t for t in tokens if t.expires_at is None or transaction.now() < t.expires_at]
