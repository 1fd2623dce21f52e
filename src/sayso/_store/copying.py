"""Copying every row of a ledger between a SQLite file and PostgreSQL."""

import hashlib
import sqlite3
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import psycopg
from psycopg.conninfo import conninfo_to_dict

from sayso._core.errors import Conflict, LedgerError

from .postgres.urls import address_of
from .sqlite import file as ledger_file
from .sqlite.file import Table, quoted

Connection = psycopg.Connection[Any]
Advance = Callable[[int], None]

_BATCH = 200
_FILLED_ON_OPEN = "signers"
_IDENTITIES = """
    SELECT table_name, column_name FROM information_schema.columns
    WHERE table_schema = current_schema() AND is_identity = 'YES'
"""
# SQLite uses an entry's `seq` as its position, so the last checkpoint's position must be
# translated. This finds the `seq` up to which it covers everything. Signing an entry twice is
# harmless.
_LISTED_UP_TO = """
    SELECT COALESCE(
        (SELECT MIN(seq) - 1 FROM journal WHERE position IS NULL OR position > (
            SELECT last_entry FROM checkpoints ORDER BY number DESC LIMIT 1
        )),
        (SELECT MAX(seq) FROM journal),
        0
    )
"""


def name_of(url: str) -> str:
    """Which database a URL means, without its password."""
    options = conninfo_to_dict(address_of(url).url)
    port, schema = options.get("port"), options.get("options")
    place = f"{options.get('host', '')}{f':{port}' if port else ''}/{options.get('dbname', '')}"
    return f"postgresql://{place}{f' ({schema})' if schema else ''}"


@contextmanager
def transaction(url: str, *, snapshot: bool = False) -> Iterator[Connection]:
    """A plain psycopg transaction with no time limit. It commits when the block ends."""
    try:
        with psycopg.connect(
            address_of(url).url, client_encoding="UTF8", connect_timeout=10, prepare_threshold=None
        ) as connection:
            if snapshot:
                connection.isolation_level = psycopg.IsolationLevel.REPEATABLE_READ
                connection.read_only = True
            connection.execute(
                "SET LOCAL idle_in_transaction_session_timeout = 0;"
                " SET LOCAL statement_timeout = 0; SET LOCAL extra_float_digits = 3;"
                " SET LOCAL lock_timeout = '10s'; SET LOCAL synchronous_commit = on"
            )
            yield connection
    except psycopg.Error as error:
        cause = " ".join(str(error).split())
        raise LedgerError(f"The ledger {name_of(url)} can't be used: {cause}") from error


def to_file(source: Connection, file: sqlite3.Connection, advance: Advance) -> None:
    """Copy every row of a PostgreSQL ledger into an empty SQLite ledger."""
    file.execute("BEGIN")
    for table in ledger_file.tables(file):
        slots = ", ".join("?" * len(table.columns))
        sql = f"INSERT INTO {quoted(table.name)} ({quoted(*table.columns)}) VALUES ({slots})"
        file.executemany(sql, _tracked(_rows(source, table), advance))
    file.execute(
        "UPDATE checkpoints SET last_entry = ?"
        " WHERE number = (SELECT MAX(number) FROM checkpoints)",
        source.execute(_LISTED_UP_TO).fetchall()[0],
    )
    file.execute("COMMIT")


def to_postgres(file: sqlite3.Connection, target: Connection, advance: Advance) -> dict[str, int]:
    """Copy a file into an empty PostgreSQL ledger and verify it. Returns each table's row count."""
    tables = ledger_file.tables(file)
    target.execute(f"LOCK {quoted(*(table.name for table in tables))} IN EXCLUSIVE MODE")
    target.execute(f"DELETE FROM {_FILLED_ON_OPEN}")
    for table in tables:
        if target.execute(f"SELECT 1 FROM {quoted(table.name)} LIMIT 1").fetchone():
            raise Conflict(
                f"That PostgreSQL ledger has been used: its table {table.name} has rows. "
                "Give an empty database or schema. Nothing was changed."
            )
    counts = {}
    for table in tables:
        sent = _Digest()
        _copy_in(target, table, sent.of(_tracked(ledger_file.rows(file, table), advance)))
        arrived = _Digest()
        for _ in arrived.of(_tracked(_rows(target, table), advance)):
            pass
        if (sent.count, sent.value) != (arrived.count, arrived.value):
            raise LedgerError(f"The copy of the table {table.name} differs. Nothing was changed.")
        counts[table.name] = sent.count
    for name, column in target.execute(_IDENTITIES).fetchall():
        if name in counts:
            target.execute(
                f"SELECT setval(pg_get_serial_sequence(%s, %s), MAX({quoted(column)}))"
                f" FROM {quoted(name)}",
                (quoted(name), column),
            )
    target.execute(f"ANALYZE {quoted(*counts)}")
    return counts


def _copy_in(target: Connection, table: Table, rows: Iterable[Sequence[Any]]) -> None:
    columns = table.columns
    if table.name == "journal":  # in SQLite, entries commit in the order of `seq`
        seq = columns.index("seq")
        columns, rows = (*columns, "position"), ((*row, row[seq]) for row in rows)
    with target.cursor().copy(f"COPY {quoted(table.name)} ({quoted(*columns)}) FROM STDIN") as copy:
        for row in rows:
            copy.write_row(row)


def _rows(connection: Connection, table: Table) -> Iterator[Sequence[Any]]:
    with connection.cursor("copying") as cursor:
        cursor.itersize = _BATCH
        yield from cursor.execute(f"SELECT {quoted(*table.columns)} FROM {quoted(table.name)}")


def _tracked(rows: Iterable[Sequence[Any]], advance: Advance) -> Iterator[Sequence[Any]]:
    for row in rows:
        advance(1)
        yield row


class _Digest:
    """A checksum of rows that ignores their order, since the databases sort text differently."""

    def __init__(self) -> None:
        self.count = self.value = 0

    def of(self, rows: Iterable[Sequence[Any]]) -> Iterator[Sequence[Any]]:
        for row in rows:
            text = repr([int(cell) if isinstance(cell, bool) else cell for cell in row])
            self.value += int.from_bytes(hashlib.sha256(text.encode()).digest())
            self.count += 1
            yield row
