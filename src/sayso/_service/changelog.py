"""The log of what changed besides calls: policy, people, tokens, grants and pauses."""

from typing import Any

import msgspec

from .._store.queries import Transaction


def record(transaction: Transaction, kind: str, by: str | None, /, **data: Any) -> None:
    entry = {"type": kind, "at": transaction.now(), "by": by, "data": data}
    text = msgspec.json.encode(entry).decode()
    transaction.change("INSERT INTO changelog (record) VALUES (?)", (text,))
