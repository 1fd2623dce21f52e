"""What a database must provide."""

from collections.abc import Iterable
from contextlib import AbstractContextManager
from pathlib import Path
from typing import Protocol

from .transaction import Transaction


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
