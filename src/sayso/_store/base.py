"""What a database must provide."""

from collections.abc import Iterable
from contextlib import AbstractContextManager
from pathlib import Path
from typing import Protocol

from .transaction import Transaction


class Listener(Protocol):
    """News of calls that changed after it was opened. It only shortens waits."""

    def wait(self) -> Iterable[str]:
        """Block briefly, and return the ids of the calls that changed."""

    def close(self) -> None: ...


class Store(Protocol):
    is_file: bool
    key_file: Path  # where the ledger's keys are unless the user says otherwise

    def read(self) -> AbstractContextManager[Transaction]:
        """Each statement sees what was committed before it began."""

    def write(self) -> AbstractContextManager[Transaction]:
        """Durable once the block ends, and rolled back if it raises."""

    def order_journal(self) -> None:
        """Give each committed entry its position, after all that have one."""

    def listen(self) -> Listener: ...

    def close(self) -> None: ...
