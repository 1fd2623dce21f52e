"""What a database must provide: a store, its transactions and a listener for changes."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Sequence
from contextlib import AbstractContextManager
from datetime import datetime
from pathlib import Path
from typing import Any, Protocol


class Stale(Exception):
    """A row was changed by someone else after it was read."""


class Transaction(ABC):
    is_exclusive = False  # whether a write excludes all other writers, so `lock` does nothing
    position = "seq"  # the journal's column that grows in the order of commits
    inserted_entry = "last_insert_rowid()"  # SQL for the `seq` of the entry just inserted
    skip_locked = ""  # SQL that makes a SELECT lock its rows and skip those that are locked
    sees_all = True  # whether it reaches every tenant's rows
    tenant: str | None = None  # otherwise, the tenant whose rows it reaches
    needs_checkpoint = False  # set after writing anything that a checkpoint must sign

    @abstractmethod
    def select(self, sql: str, values: Sequence[object] = ()) -> list[Any]: ...

    @abstractmethod
    def change(self, sql: str, values: Sequence[object] = ()) -> int:
        """Run a statement, and return how many rows it changed."""

    @abstractmethod
    def now(self) -> datetime: ...

    def defer(self, sql: str, values: Sequence[object] = ()) -> None:
        """Run a statement whose row count is not needed.

        It may be sent later in the transaction.
        """
        self.change(sql, values)

    def change_one(self, sql: str, values: Sequence[object]) -> None:
        """Run a statement that must change exactly one row, or `Stale` is raised by the commit."""
        if self.change(sql, values) != 1:
            raise Stale

    # These do nothing on SQLite, which has one writer at a time and whose listeners poll.

    def lock(self, name: str) -> None:  # noqa: B027
        """Take a named lock until the transaction ends, waiting for it if necessary."""

    def try_lock(self, name: str) -> bool:
        """Like `lock`, but return False instead of waiting."""
        return True

    def lock_call_of(self, request_id: str) -> None:  # noqa: B027
        """Lock the id of this request's call, if the request exists."""

    def announce(self) -> None:  # noqa: B027
        """Tell listeners that the journal has grown, once the transaction commits."""


class Listener(Protocol):
    """Reports which calls changed after it was opened. It is used only to shorten waits."""

    def wait(self) -> Iterable[str]:
        """Block briefly, and return the ids of the calls that changed."""

    def close(self) -> None: ...


class Store(Protocol):
    is_file: bool
    key_file: Path  # the default path of the ledger's key file

    def read(self) -> AbstractContextManager[Transaction]:
        """A read. Each statement sees what was committed before that statement began."""

    def write(self) -> AbstractContextManager[Transaction]:
        """A transaction. It is durable once its block ends, and rolled back if that raises."""

    def order_journal(self) -> None:
        """Give a position to each committed journal entry that has none yet."""

    def listen(self) -> Listener: ...

    def close(self) -> None: ...
