"""The one place that keeps tenants apart: a transaction that sees only one tenant's rows.

It adds the tenant to every statement, so a query can't forget it. Rows of other tables, such as the
journal, are reached only through a row of these, or by a hash that includes the tenant.
"""

import functools
import re
from collections.abc import Sequence
from datetime import datetime
from typing import Any

from sayso._core.errors import Forbidden
from sayso._store.transaction import Transaction

# The tables with a `tenant` column. It holds '' for a row that belongs to no tenant.
TABLES = (
    *("calls", "requests", "chats", "grants", "pauses", "people", "tokens", "changelog"),
    *("parked", "offers", "workers", "outbox", "channels", "notices", "devices"),
)
_TABLE = f"({'|'.join(TABLES)})\\b"
_TENANT = "\0"  # marks the tenant's placeholders while a statement is rewritten


class Confined(Transaction):
    """A transaction in which other tenants' rows do not exist. With None, no tenant's do."""

    sees_all = False

    def __init__(self, whole: Transaction, tenant: str | None) -> None:
        self.whole, self.tenant = whole, tenant
        self.is_exclusive, self.position = whole.is_exclusive, whole.position
        self.inserted_entry, self.skip_locked = whole.inserted_entry, whole.skip_locked

    @property
    def needs_checkpoint(self) -> bool:
        return self.whole.needs_checkpoint

    @needs_checkpoint.setter
    def needs_checkpoint(self, value: bool) -> None:
        self.whole.needs_checkpoint = value

    def select(self, sql: str, values: Sequence[object] = ()) -> list[Any]:
        return self.whole.select(*self._confine(sql, values))

    def change(self, sql: str, values: Sequence[object] = ()) -> int:
        return self.whole.change(*self._confine(sql, values))

    def defer(self, sql: str, values: Sequence[object] = ()) -> None:
        self.whole.defer(*self._confine(sql, values))

    def change_one(self, sql: str, values: Sequence[object]) -> None:
        self.whole.change_one(*self._confine(sql, values))

    def now(self) -> datetime:
        return self.whole.now()

    def lock(self, name: str) -> None:
        self.whole.lock(name)

    def try_lock(self, name: str) -> bool:
        return self.whole.try_lock(name)

    def lock_call_of(self, request_id: str) -> None:
        self.whole.lock_call_of(request_id)

    def announce(self) -> None:
        self.whole.announce()

    def _confine(self, sql: str, values: Sequence[object]) -> tuple[str, Sequence[object]]:
        sql, places = _rewritten(sql)
        filled = list(values)
        for place in places:
            filled.insert(place, self.tenant or "")
        return sql, filled


def within(transaction: Transaction, tenant: str | None) -> Transaction:
    """The transaction, confined to a tenant, such as that of the call at hand."""
    if transaction.sees_all:
        return Confined(transaction, tenant)
    if transaction.tenant != tenant:
        raise Forbidden("That belongs to another tenant.")
    return transaction


def own(transaction: Transaction) -> Transaction:
    """The transaction, confined to its own tenant. For the operator, that is no tenant."""
    return within(transaction, transaction.tenant)


def unconfined(transaction: Transaction) -> Transaction:
    """The whole ledger. Use it only for what is the operator's and applies to every tenant."""
    return transaction.whole if isinstance(transaction, Confined) else transaction


def by_tenant(transaction: Transaction, column: str = "tenant") -> str:
    """A condition that lets a list use the indexes on the tenant. It changes no result."""
    return f"{column} <> ''" if transaction.tenant else "1 = 1"


@functools.lru_cache(maxsize=1024)
def _rewritten(sql: str) -> tuple[str, tuple[int, ...]]:
    """A statement that reaches one tenant's rows, and which of its placeholders take the tenant."""
    if (insert := re.match(rf"\s*INSERT INTO {_TABLE}([^)]*)", sql)) and "tenant" not in insert[2]:
        raise ValueError(f"An INSERT into {insert[1]} must set its tenant.")
    read = rf"(?<!DELETE )\b(FROM|JOIN)\s+{_TABLE}(\s+[a-z]\w*)?"
    sql = re.sub(read, _own_rows, sql)
    if re.match(rf"\s*(UPDATE|DELETE FROM) {_TABLE}", sql):
        sql = _with_condition(sql)
    marks = re.findall(f"[?{_TENANT}]", sql)
    return sql.replace(_TENANT, "?"), tuple(at for at, mark in enumerate(marks) if mark == _TENANT)


def _own_rows(found: re.Match[str]) -> str:
    keyword, table, alias = found.groups()
    return f"{keyword} (SELECT * FROM {table} WHERE tenant = {_TENANT}){alias or f' {table}'}"


def _with_condition(sql: str) -> str:
    for found in re.finditer(r"\bWHERE\b", sql):
        before, rest = sql[: found.start()], sql[found.end() :]
        if before.count("(") == before.count(")"):
            condition, keyword, returned = rest.partition(" RETURNING ")
            return f"{before}WHERE tenant = {_TENANT} AND ({condition}){keyword}{returned}"
    return f"{sql} WHERE tenant = {_TENANT}"
