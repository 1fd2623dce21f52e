"""The few things in which the databases differ within a transaction."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from datetime import datetime
from typing import Any


class Statements(ABC):
    is_exclusive = False  # whether a write keeps all other writers out, so that `lock` is moot
    position = "seq"  # the journal's column that grows in the order of commits

    @abstractmethod
    def select(self, sql: str, values: Sequence[object] = ()) -> list[Any]: ...

    @abstractmethod
    def change(self, sql: str, values: Sequence[object] = ()) -> int:
        """Returns how many rows it changed."""

    @abstractmethod
    def insert(self, sql: str, values: Sequence[object]) -> int:
        """Insert one row, and return its `seq`."""

    @abstractmethod
    def now(self) -> datetime: ...

    @abstractmethod
    def lock(self, name: str) -> None:
        """Keep other writers that lock this name out until the transaction ends."""

    @abstractmethod
    def announce(self, call_id: str) -> None:
        """Have listeners hear of this call once the transaction commits."""
