"""Queries on the change log."""

from collections.abc import Sequence
from datetime import datetime
from typing import NamedTuple

from sayso._store.transaction import Statements


class Row(NamedTuple):
    seq: int
    record: str


def add(transaction: Statements, kind: str, at: datetime, record: str) -> None:
    sql = "INSERT INTO changelog (kind, made_at, record) VALUES (?, ?, ?)"
    transaction.change(sql, (kind, at.timestamp(), record))


def unsigned(transaction: Statements, limit: int) -> list[Row]:
    """Not those after a cursor, as on PostgreSQL a lower number can commit later."""
    return _rows(transaction, "checkpoint IS NULL ORDER BY seq", (), limit)


def mark_signed(transaction: Statements, rows: list[Row], checkpoint: int) -> None:
    if rows:
        numbers = ", ".join(str(row.seq) for row in rows)
        sql = f"UPDATE changelog SET checkpoint = ? WHERE seq IN ({numbers})"
        transaction.change(sql, (checkpoint,))


def signed_after(
    transaction: Statements,
    seq: int,
    last_checkpoint: int,
    period: tuple[datetime | None, datetime | None],
    limit: int,
) -> list[Row]:
    condition = "seq > ? AND checkpoint <= ? AND made_at >= ? AND made_at < ? ORDER BY seq"
    return _rows(transaction, condition, (seq, last_checkpoint, *_bounds(*period)), limit)


def latest(
    transaction: Statements,
    kind: str | None,
    period: tuple[datetime | None, datetime | None],
    before: int | None,
    limit: int,
) -> list[Row]:
    condition, values = (
        "seq < ? AND made_at >= ? AND made_at < ?",
        [before or 2**62, *_bounds(*period)],
    )
    if kind is None:
        return _rows(transaction, f"{condition} ORDER BY seq DESC", values, limit)
    return _rows(transaction, f"{condition} AND kind = ? ORDER BY seq DESC", (*values, kind), limit)


def _bounds(since: datetime | None, until: datetime | None) -> tuple[float, float]:
    return since.timestamp() if since else -1e18, until.timestamp() if until else 1e18


def _rows(
    transaction: Statements, condition: str, values: Sequence[object], limit: int
) -> list[Row]:
    sql = f"SELECT seq, record FROM changelog WHERE {condition} LIMIT ?"
    return [Row(*row) for row in transaction.select(sql, (*values, limit))]
