"""Notices that are owed, written in the transaction that gives rise to them."""

from .._core.change import Change
from .._store.queries import Transaction


def enqueue(transaction: Transaction, change: Change) -> None:
    """Called as each change with events is saved."""
