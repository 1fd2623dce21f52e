"""Statements about many rows, in few round trips."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from typing import Any

from sayso._core.credentials import masked_request
from sayso._core.model.call import Request
from sayso._ledger.tables.requests import find as find_request
from sayso._ledger.tables.sql import DamagedRecord
from sayso._store.transaction import Transaction

_CHUNK = 100


def insert_all(transaction: Transaction, sql: str, rows: Sequence[Sequence[object]]) -> None:
    """`{}` in the statement stands for the rows."""
    for chunk in _chunks(rows):
        marks = ", ".join([f"({_marks(chunk[0])})"] * len(chunk))
        transaction.change(sql.format(marks), [value for row in chunk for value in row])


def change_all(
    transaction: Transaction, sql: str, values: Sequence[object], keys: Sequence[object]
) -> None:
    """The statement ends in a column, which is to be one of `keys`."""
    for chunk in _chunks(keys):
        transaction.change(f"{sql} IN ({_marks(chunk)})", [*values, *chunk])


def requests_of(transaction: Transaction, ids: Sequence[str]) -> dict[str, Request]:
    """As notices may show them: with credentials masked, and without any that are damaged."""
    requests = {}
    for request_id in dict.fromkeys(ids):
        with suppress(DamagedRecord):
            if request := find_request(transaction, request_id):
                requests[request_id] = masked_request(request)
    return requests


def _chunks(items: Sequence[Any]) -> Iterator[Sequence[Any]]:
    return (items[start : start + _CHUNK] for start in range(0, len(items), _CHUNK))


def _marks(values: Sequence[object]) -> str:
    return ", ".join("?" * len(values))
