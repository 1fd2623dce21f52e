"""Connections, transactions and migrations for SQLite and PostgreSQL.

Start at `transaction.py`, which is all that a feature needs to run SQL on either database.
`formats/` has the schema, in one folder for each format. A released folder never changes.

This package knows nothing of calls, people or grants. Their queries are in `_ledger/tables`.
"""

from sayso._core.errors import InvalidInput

from .transaction import Store


def is_postgres(url: str) -> bool:
    """Whether this is PostgreSQL's URL, perhaps with a driver's name as SQLAlchemy writes it."""
    scheme, is_url, _ = url.partition("://")
    return bool(is_url) and scheme.partition("+")[0] in ("postgresql", "postgres")


def open_store(url: str, *, creates: bool = True) -> Store:
    """Open the database at a URL.

    Without `creates`, an empty PostgreSQL database raises `NotFound`. A SQLite file is always
    created, so check for it first.
    """
    if url.startswith("sqlite:///"):
        from .sqlite.store import SQLiteStore

        return SQLiteStore(url)
    if is_postgres(url):
        try:
            from .postgres import PostgresStore
        except ImportError as error:
            message = "PostgreSQL needs Sayso's postgres extra, as in: pip install '.[postgres]'"
            raise InvalidInput(message) from error
        return PostgresStore(url, creates=creates)
    scheme, is_url, _ = url.partition("://")
    given = f"{scheme}://…" if is_url else url  # a URL may hold a password
    raise InvalidInput(
        f"{given!r} is not a ledger's URL. Use sqlite:///relative.db, sqlite:////absolute.db, "
        "postgresql://HOST/DB or a Sayso server's https://HOST."
    )
