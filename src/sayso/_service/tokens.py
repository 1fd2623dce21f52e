"""Credentials for a server. The ledger holds only their hashes."""

import os
from datetime import datetime, timedelta
from typing import Literal, get_args

import msgspec

from .._core.errors import InvalidInput, NotFound, suggest
from .._core.model import Record
from .._core.values import hash_text, label
from .._store.base import Store
from .._store.queries import Transaction
from .ids import new_id

Role = Literal["agent", "approver", "admin"]
# A link is used once, to open a browser's session.
Kind = Literal["token", "link", "session"]

_LINK_LIFE = 15 * 60
SESSION_LIFE = 14 * 86400


class Token(Record, frozen=True, kw_only=True):
    id: str
    name: str
    role: Role
    kind: Kind
    created_at: datetime
    expires_at: datetime | None = None
    parent: str | None = None  # the token that a session was opened with, and ends with


class NewToken(Token, frozen=True, kw_only=True):
    token: str


class Tokens:
    def __init__(self, store: Store) -> None:
        self._store = store

    def create(
        self, name: str, role: Role, expires: float | None, kind: Kind = "token"
    ) -> NewToken:
        if role not in get_args(Role):
            raise InvalidInput(f"There is no role {role!r}. {suggest(role, get_args(Role))}")
        if kind == "link" and role == "agent":
            raise InvalidInput("An agent can't sign in to the inbox. Use the role approver.")
        with self._store.write() as writing:
            life = expires or (_LINK_LIFE if kind == "link" else None)
            return _insert(writing, label(name, "name"), role, kind, life)

    def authenticate(self, secret: str, kind: Kind) -> Token | None:
        with self._store.read() as reading:
            token = _live(reading, secret)
        return token if token and token.kind == kind else None

    def open_session(self, secret: str, kind: Kind) -> NewToken | None:
        """Trade a link, which that uses up, or a person's token for a session."""
        if self.authenticate(secret, kind) is None:
            return None
        with self._store.write() as writing:
            writing.lock("tokens")
            token = _live(writing, secret)
            if token is None or token.role == "agent":
                return None
            life: float = SESSION_LIFE
            if kind == "link":
                writing.change("DELETE FROM tokens WHERE id = ?", (token.id,))
            elif token.expires_at:
                life = min(life, (token.expires_at - writing.now()).total_seconds())
            parent = token.id if kind == "token" else None
            return _insert(writing, token.name, token.role, "session", life, parent)

    def live(self) -> list[Token]:
        with self._store.read() as reading:
            return _all_live(reading)

    def revoke(self, name_or_id: str) -> list[Token]:
        """End all that one name has, or the one credential whose id starts like this."""
        with self._store.write() as writing:
            writing.lock("tokens")
            tokens = _all_live(writing)
            chosen = [token for token in tokens if token.name == name_or_id]
            if not chosen:
                chosen = [token for token in tokens if token.id.startswith(label(name_or_id, "id"))]
                if len(chosen) > 1:
                    raise InvalidInput(f"Several tokens start with {name_or_id!r}. Give more.")
            if not chosen:
                raise NotFound(f"There is no token {name_or_id!r}. See: sayso token list")
            for token in chosen:
                writing.change("DELETE FROM tokens WHERE id = ? OR parent = ?", (token.id,) * 2)
        return chosen

    def close_session(self, session: Token) -> None:
        with self._store.write() as writing:
            writing.change("DELETE FROM tokens WHERE id = ?", (session.id,))


def _insert(
    writing: Transaction,
    name: str,
    role: Role,
    kind: Kind,
    life: float | None,
    parent: str | None = None,
) -> NewToken:
    now, secret = writing.now(), f"sayso_{os.urandom(24).hex()}"
    expires_at = None if life is None else now + timedelta(seconds=life)
    token = Token(
        id=new_id(),
        name=name,
        role=role,
        kind=kind,
        created_at=now,
        expires_at=expires_at,
        parent=parent,
    )
    writing.change("DELETE FROM tokens WHERE expires_at < ?", (now.timestamp(),))
    writing.change(
        "INSERT INTO tokens (hash, id, parent, expires_at, record) VALUES (?, ?, ?, ?, ?)",
        (
            hash_text(secret),
            token.id,
            parent,
            expires_at.timestamp() if expires_at else None,
            msgspec.json.encode(token).decode(),
        ),
    )
    return NewToken(**msgspec.structs.asdict(token), token=secret)


def _live(transaction: Transaction, secret: str) -> Token | None:
    if not secret.isascii():
        return None
    rows = transaction.select("SELECT record FROM tokens WHERE hash = ?", (hash_text(secret),))
    return next(iter(_unexpired(transaction, rows)), None)


def _all_live(transaction: Transaction) -> list[Token]:
    tokens = _unexpired(transaction, transaction.select("SELECT record FROM tokens"))
    return sorted(tokens, key=lambda token: token.created_at)


def _unexpired(transaction: Transaction, rows: list[tuple[str]]) -> list[Token]:
    tokens = (msgspec.json.decode(record, type=Token) for (record,) in rows)
    return [t for t in tokens if t.expires_at is None or transaction.now() < t.expires_at]
