"""Credentials for a server. The ledger holds only their hashes."""

import json
import os
from datetime import datetime, timedelta
from typing import Literal

import msgspec
from msgspec.structs import replace

from sayso._contract.records import (
    SESSION_LIFE,
    Kind,
    NewToken,
    Person,
    PersonRole,
    Revocation,
    Role,
    Token,
)
from sayso._core.values import hash_text
from sayso._store.transaction import Transaction
from sayso._system.ids import new_id

from . import changelog
from .sql import to_json
from .tenancy import own, within

LIVES: dict[Kind, float] = {"link": 15 * 60, "invitation": 7 * 86400}


def issue(
    writing: Transaction,
    name: str,
    role: Role,
    kind: Kind,
    life: float | None,
    by: str,
    source: Token | Literal["oidc"] | None = None,
    *,
    origin: str | None = None,
) -> NewToken:
    """Create a credential. For a session, `source` is the token or provider that opened it."""
    now, secret = writing.now(), f"sayso_{os.urandom(24).hex()}"
    life = LIVES.get(kind) if life is None else life
    traded = source if isinstance(source, Token) else None
    token = Token(
        id=new_id(),
        name=name,
        tenant=writing.tenant,
        role=role,
        kind=kind,
        created_at=now,
        expires_at=None if life is None else now + timedelta(seconds=life),
        parent=traded.id if traded and traded.kind == "token" else None,
        via="oidc" if source == "oidc" else None,
        origin=origin,
    )
    writing.change("DELETE FROM tokens WHERE expires_at < ?", (now.timestamp(),))
    writing.change(
        "INSERT INTO tokens (hash, id, parent, expires_at, record, tenant)"
        " VALUES (?, ?, ?, ?, ?, ?)",
        (
            hash_text(secret),
            token.id,
            token.parent,
            token.expires_at.timestamp() if token.expires_at else None,
            to_json(token),
            token.tenant or "",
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
    """A person's live credentials. An agent's token of the same name is not theirs."""
    return [t for t in all_live(own(transaction)) if t.name == person and t.role != "agent"]


def end(writing: Transaction, tokens: list[Token], by: str) -> None:
    for token in tokens:
        writing.change("DELETE FROM tokens WHERE id = ? OR parent = ?", (token.id,) * 2)
        changelog.record(
            within(writing, token.tenant),
            "token_revoked",
            by,
            id=token.id,
            name=token.name,
            kind=token.kind,
        )


def remember_removal(writing: Transaction, tokens: list[Token]) -> None:
    """Keep the hashes of credentials that are about to end because their holder is removed."""
    now = writing.now().timestamp()
    writing.change("DELETE FROM removed_tokens WHERE expires_at < ?", (now,))
    for token in tokens:
        for (hashed,) in writing.select("SELECT hash FROM tokens WHERE id = ?", (token.id,)):
            sql = "INSERT INTO removed_tokens VALUES (?, ?) ON CONFLICT DO NOTHING"
            writing.change(sql, (hashed, now + SESSION_LIFE))


def was_removed(transaction: Transaction, secret: str) -> bool:
    sql = "SELECT 1 FROM removed_tokens WHERE hash = ?"
    return secret.isascii() and bool(transaction.select(sql, (hash_text(secret),)))


def delete(writing: Transaction, token: Token) -> None:
    writing.change("DELETE FROM tokens WHERE id = ?", (token.id,))


def disown(writing: Transaction, person: Person, token: Token | None = None) -> Person:
    """Void the approvals, grants and devices of one credential, or of all of a person's.

    This matters if the credential was stolen. The caller must save the person that is returned.
    """
    writing = within(writing, person.tenant)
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
    """Apply a new role to a person's credentials.

    A demotion reaches all of them, but a promotion never reaches a token or the sessions opened
    with it.
    """
    for token in held_by(writing, person):
        if role == "approver" or (token.kind not in ("token", "embed") and token.parent is None):
            record = to_json(replace(token, role=role))
            writing.change("UPDATE tokens SET record = ? WHERE id = ?", (record, token.id))


def find(transaction: Transaction, secret: str) -> Token | None:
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
