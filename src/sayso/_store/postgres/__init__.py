"""The ledger in PostgreSQL. Writers lock only the calls and keys that they touch.

`connection.py` drives libpq's pipeline mode itself, which takes a third of the round trips that
plain psycopg would. Nothing outside this package may depend on that.
"""

from .store import PostgresStore

__all__ = ["PostgresStore"]
