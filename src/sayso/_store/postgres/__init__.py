"""The ledger in PostgreSQL. Writers lock only the calls and keys that they touch."""

from .store import PostgresStore

__all__ = ["PostgresStore"]
