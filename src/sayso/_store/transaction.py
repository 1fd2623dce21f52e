"""A database transaction, with the few things in which SQLite and PostgreSQL differ."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from datetime import datetime
from typing import Any


class Stale(Exception):
    """A row was changed by someone else after it was read."""


class Transaction(ABC):
    is_exclusive = False  # whether a write keeps all other writers out, so that `lock` is moot
    position = "seq"  # the journal's column that grows in the order of commits
    inserted_entry = "last_insert_rowid()"  # SQL for the `seq` of the entry just inserted
    skip_locked = ""  # ends a SELECT that locks its rows and passes over those of other writers
    needs_checkpoint = False  # set by whatever writes a record that a checkpoint must list

    @abstractmethod
    def select(self, sql: str, values: Sequence[object] = ()) -> list[Any]: ...

    @abstractmethod
    def change(self, sql: str, values: Sequence[object] = ()) -> int:
        """Run a statement, and return how many rows it changed."""

    @abstractmethod
    def now(self) -> datetime: ...

    def defer(self, sql: str, values: Sequence[object] = ()) -> None:
        """Run a statement whose count nobody needs. It may be sent later in the transaction."""
        self.change(sql, values)

    def change_one(self, sql: str, values: Sequence[object]) -> None:
        """Unless this changes exactly one row, `Stale` is raised, now or at the commit."""
        if self.change(sql, values) != 1:
            raise Stale

    # SQLite has one writer at a time and no other process to tell, so it needs none of these.

    def lock(self, name: str) -> None:  # noqa: B027
        """Keep other writers that lock this name out until the transaction ends."""

    def try_lock(self, name: str) -> bool:
        """As `lock`, but returns False where that would wait."""
        return True

    def lock_call_of(self, request_id: str) -> None:  # noqa: B027
        """As `lock` with the id of this request's call, if there is one."""

    def announce(self) -> None:  # noqa: B027
        """Tell listeners that the journal has grown, once the transaction commits."""
