"""Statements about many rows, in few round trips."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from typing import Any

from sayso._core.credentials import masked_request
from sayso._core.model.call import Request
from sayso._ledger.tables.requests import find as find_request
from sayso._ledger.tables.sql import DamagedRecord, placeholders
from sayso._store.transaction import Transaction

_CHUNK = 100


def insert_all(transaction: Transaction, sql: str, rows: Sequence[Sequence[object]]) -> None:
    """Insert rows in batches. `{}` in the statement stands for their placeholders."""
    for chunk in _chunks(rows):
        marks = ", ".join([f"({placeholders(chunk[0])})"] * len(chunk))
        transaction.change(sql.format(marks), [value for row in chunk for value in row])


def change_all(
    transaction: Transaction, sql: str, values: Sequence[object], keys: Sequence[object]
) -> None:
    """Run a statement for the rows whose key is in `keys`. `sql` ends with that key's column."""
    for chunk in _chunks(keys):
        transaction.change(f"{sql} IN ({placeholders(chunk)})", [*values, *chunk])


def requests_of(transaction: Transaction, ids: Sequence[str]) -> dict[str, Request]:
    """These requests by id, with credentials masked for notices. Damaged ones are left out."""
    requests = {}
    for request_id in dict.fromkeys(ids):
        with suppress(DamagedRecord):
            if request := find_request(transaction, request_id):
                requests[request_id] = masked_request(request)
    return requests


def _chunks(items: Sequence[Any]) -> Iterator[Sequence[Any]]:
    return (items[start : start + _CHUNK] for start in range(0, len(items), _CHUNK))
