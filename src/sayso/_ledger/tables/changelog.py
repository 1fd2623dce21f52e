"""The log of what changed besides calls (policy, people, tokens, grants, pauses) and of refusals.

Each record is listed in a signed checkpoint, as a call's events are, so writing one takes no lock.
Nothing here is ever erased: keep secrets and a call's arguments out of it.
"""

from typing import Any, NamedTuple

from sayso._receipts.period import Period
from sayso._store.transaction import Transaction
from sayso._system.ids import new_id

from .sql import Where, to_json
from .tenancy import by_tenant


class Row(NamedTuple):
    seq: int
    record: str  # hashed exactly as it is stored


def record(transaction: Transaction, kind: str, by: str | None, /, **data: Any) -> None:
    """Log a change in the transaction that makes it, and under that transaction's tenant."""
    now = transaction.now()
    entry = {"id": new_id(), "at": now, "kind": kind, "by": by, "data": data}
    if transaction.tenant:
        entry["tenant"] = transaction.tenant
    sql = "INSERT INTO changelog (tenant, kind, made_at, record) VALUES (?, ?, ?, ?)"
    transaction.change(sql, (transaction.tenant or "", kind, now.timestamp(), to_json(entry)))
    transaction.needs_checkpoint = True


def unsigned(transaction: Transaction, limit: int) -> list[Row]:
    """The changes that no checkpoint covers.

    A cursor could miss some: on PostgreSQL, a lower number can commit later.
    """
    sql = "SELECT seq, record FROM changelog WHERE checkpoint IS NULL ORDER BY seq LIMIT ?"
    return [Row(*row) for row in transaction.select(sql, (limit,))]


def mark_signed(transaction: Transaction, rows: list[Row], checkpoint: int) -> None:
    if rows:
        numbers = ", ".join(str(row.seq) for row in rows)
        sql = f"UPDATE changelog SET checkpoint = ? WHERE seq IN ({numbers})"
        transaction.change(sql, (checkpoint,))


def signed_after(
    transaction: Transaction, seq: int, last_checkpoint: int, period: Period, limit: int
) -> list[Row]:
    where = Where("seq > ? AND checkpoint <= ?", seq, last_checkpoint)
    return _rows(transaction, where, period, "seq", limit)


def newest(
    transaction: Transaction, kind: str | None, period: Period, before: int | None, limit: int
) -> list[Row]:
    where = Where()
    where.given("kind = ?", kind)
    where.given("seq < ?", before)
    return _rows(transaction, where, period, "seq DESC", limit)


def _rows(
    transaction: Transaction, where: Where, period: Period, order: str, limit: int
) -> list[Row]:
    where.add(by_tenant(transaction))
    where.given("made_at >= ?", period.since and period.since.timestamp())
    where.given("made_at < ?", period.until and period.until.timestamp())
    sql = f"SELECT seq, record FROM changelog {where} ORDER BY {order} LIMIT ?"
    return [Row(*row) for row in transaction.select(sql, (*where.values, limit))]


def checkpoint_of(transaction: Transaction, seq: int) -> int:
    return int(transaction.select("SELECT checkpoint FROM changelog WHERE seq = ?", (seq,))[0][0])
