"""What the queries share: conditions, who may see a row, id prefixes, and reading records."""

import re
from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import Any, Literal, NamedTuple, TypeVar

import msgspec

from sayso._core.errors import InvalidInput, LedgerError, NotFound
from sayso._core.values import truncate
from sayso._store.transaction import Transaction
from sayso._system.ids import ID_LENGTH

T = TypeVar("T")


class Viewer(NamedTuple):
    """Whose calls a query may return. With neither field set, it may return all."""

    agent: str | None = None  # an agent sees its own calls
    names: tuple[str, ...] | None = None  # an approver's name and groups, as a rule writes them


SEES_ALL = Viewer()


class DamagedRecord(LedgerError):
    """A stored call or request can't be read."""


class Where:
    """A WHERE clause, and the values for its placeholders."""

    def __init__(self, condition: str = "1 = 1", *values: object) -> None:
        self._conditions = [condition]
        self.values = list(values)

    def add(self, condition: str, *values: object) -> None:
        self._conditions.append(condition)
        self.values += values

    def given(self, condition: str, value: object) -> None:
        """Add a condition, unless its value is None."""
        if value is not None:
            self.add(condition, value)

    def visible_to(self, transaction: Transaction, viewer: Viewer, call_id: str) -> None:
        """Limit the rows to the viewer's. `call_id` is the call id's column, such as `c.id`."""
        self.given(f"{call_id.partition('.')[0]}.agent = ?", viewer.agent)
        if viewer.names:
            rows = f"SELECT 1 FROM audiences a WHERE a.call_id = {call_id}"
            named = f"a.name IN ({placeholders(viewer.names)}) AND a.since <= ?"
            condition = f"(NOT EXISTS ({rows}) OR EXISTS ({rows} AND {named}))"
            self.add(condition, *viewer.names, transaction.now().timestamp())

    def __str__(self) -> str:
        return f"WHERE {' AND '.join(self._conditions)}"


def placeholders(values: Sequence[object]) -> str:
    return ", ".join("?" * len(values))


def whole_id(
    transaction: Transaction,
    table: Literal["calls", "requests", "grants"],
    prefix: object,
    viewer: Viewer = SEES_ALL,
) -> str:
    """The id that a prefix stands for, among the rows that the viewer may see."""
    kind = table.removesuffix("s")
    if not isinstance(prefix, str) or not prefix:
        raise InvalidInput(
            f"A {kind}'s id is a non-empty string, not {truncate(repr(prefix), 60)}."
        )
    if not re.fullmatch("[0-9a-f]+", prefix):
        raise not_found(kind, prefix, viewer)
    if len(prefix) == ID_LENGTH and viewer == SEES_ALL:
        return prefix  # the query that follows will find it or not
    where = Where("id >= ? AND id < ?", prefix, prefix + "g")
    where.visible_to(transaction, viewer, "calls.id" if table == "calls" else "requests.call_id")
    rows = transaction.select(f"SELECT id FROM {table} {where} ORDER BY id LIMIT 5", where.values)
    if not rows:
        raise not_found(kind, prefix, viewer)
    if len(rows) > 1:
        listed = ", ".join(found for (found,) in rows)
        raise InvalidInput(f"Several {table} start with {prefix!r}: {listed}. Pick one.")
    return str(rows[0][0])


def not_found(kind: str, given: str, viewer: Viewer = SEES_ALL) -> NotFound:
    """The error for a row that is missing or hidden. It does not reveal which."""
    place = "that concerns you" if viewer.names else "in this ledger"
    return NotFound(f"There is no {kind} {truncate(given, 60)!r} {place}.")


def to_json(record: object) -> str:
    return msgspec.json.encode(record).decode()


def from_json(record: str, kind: type[T]) -> T:
    try:
        return msgspec.json.decode(record, type=kind)
    except msgspec.DecodeError as error:
        raise DamagedRecord(
            f"This call's stored record is damaged ({error}), so it can't be shown, decided or "
            "run. Other calls are not affected."
        ) from None


def readable(rows: list[Any], read: Callable[..., T]) -> list[T]:
    """Read rows, skipping damaged ones so that the list still works.

    `sayso verify` reports them.
    """
    found = []
    for row in rows:
        with suppress(DamagedRecord):
            found.append(read(*row))
    return found


def readable_page(
    transaction: Transaction, sql: str, where: Where, limit: int | None, read: Callable[..., T]
) -> list[T]:
    """Like `readable`, but fetches more to replace damaged rows, as a short page ends a list."""
    if limit is None:
        return readable(transaction.select(sql, where.values), read)
    wanted = limit
    while True:
        rows = transaction.select(f"{sql} LIMIT ?", (*where.values, wanted))
        found = readable(rows, read)
        if len(found) >= limit or len(rows) < wanted:
            return found
        wanted += limit - len(found)
