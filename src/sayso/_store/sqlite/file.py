"""Work on a whole SQLite ledger file: listing its tables, checking it, and retiring it."""

import os
import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager
from datetime import UTC, datetime
from pathlib import Path
from typing import NamedTuple

from sayso._core.errors import Conflict, LedgerError

from .store import uri_of

_RETIRED = "retired_"
_FOR_GOOD = f"{_RETIRED}for_good"
_MOVED_TO = "it was moved to "
_BACKUP_GUARDS = {"backup_INSERT": "INSERT", "backup_UPDATE": "UPDATE"}

IS_A_BACKUP = "is a backup, whose approvals may have been spent. Run: sayso restore --in-place"
UNGUARDING = tuple(f"DROP TRIGGER IF EXISTS {name}" for name in _BACKUP_GUARDS)


class Table(NamedTuple):
    name: str
    columns: tuple[str, ...]


def path_of(url: str) -> Path:
    """The file of a URL that `absolute_url` returned."""
    return Path(url.removeprefix("sqlite:///").partition("?")[0]).resolve()


@contextmanager
def opened(path: Path, *, mode: str = "rw", timeout: float = 10) -> Iterator[sqlite3.Connection]:
    try:
        database = sqlite3.connect(
            uri_of(path, mode), timeout=timeout, uri=True, isolation_level=None
        )
        with closing(database):
            yield database
    except sqlite3.Error as error:
        raise LedgerError(f"{path} can't be used: {error}.") from error


def tables(database: sqlite3.Connection) -> list[Table]:
    """Every table and its columns. They are read from the schema, so that none can be forgotten."""
    sql = "SELECT name FROM sqlite_master WHERE type = 'table' AND name NOT GLOB 'sqlite_*'"
    columns = "SELECT name FROM pragma_table_info(?) ORDER BY cid"
    return [
        Table(name, tuple(column for (column,) in database.execute(columns, (name,))))
        for (name,) in database.execute(f"{sql} ORDER BY rowid").fetchall()
    ]


def rows(database: sqlite3.Connection, table: Table) -> sqlite3.Cursor:
    return database.execute(f"SELECT {quoted(*table.columns)} FROM {quoted(table.name)}")


def count(database: sqlite3.Connection, name: str) -> int:
    return int(database.execute(f"SELECT COUNT(*) FROM {quoted(name)}").fetchone()[0])


def quoted(*names: str) -> str:
    return ", ".join('"' + name.replace('"', '""') + '"' for name in names)


def damage(database: sqlite3.Connection) -> str | None:
    """The first problem that SQLite's quick check finds, or None."""
    [verdict] = database.execute("PRAGMA quick_check(1)").fetchone()
    return None if verdict == "ok" else " ".join(verdict.split())


def retire(database: sqlite3.Connection, successor: str) -> None:
    """Add triggers that refuse every write, so that no approval can be spent here after a move.

    They also stop processes that already have the file open.
    """
    message = f"{_MOVED_TO}{successor}. Point SAYSO_URL there".replace("'", "''")
    for table in tables(database):
        for action in ("INSERT", "UPDATE", "DELETE"):
            database.execute(
                f"CREATE TRIGGER IF NOT EXISTS {quoted(f'{_RETIRED}{table.name}_{action}')}"
                f" BEFORE {action} ON {quoted(table.name)}"
                f" BEGIN SELECT RAISE(ABORT, '{message}'); END"
            )


def confirm_retirement(database: sqlite3.Connection) -> None:
    """Record that the move is complete. Until then, an interrupted move may be run again."""
    database.execute(f"CREATE VIEW IF NOT EXISTS {_FOR_GOOD} AS SELECT 1")


def is_retired_for_good(database: sqlite3.Connection) -> bool:
    return _has(database, _FOR_GOOD)


def guard_backup(database: sqlite3.Connection) -> None:
    """Add triggers so that a backup can be read and verified, but starts no call until restored."""
    for name, action in _BACKUP_GUARDS.items():
        database.execute(
            f"CREATE TRIGGER IF NOT EXISTS {name} BEFORE {action} ON calls"
            " WHEN NEW.state IN ('running', 'forwarded')"
            f" BEGIN SELECT RAISE(ABORT, 'it {IS_A_BACKUP}'); END"
        )


def is_backup(database: sqlite3.Connection) -> bool:
    return any(_has(database, name) for name in _BACKUP_GUARDS)


def _has(database: sqlite3.Connection, name: str) -> bool:
    return bool(database.execute("SELECT 1 FROM sqlite_master WHERE name = ?", (name,)).fetchall())


def successor(database: sqlite3.Connection) -> str | None:
    """Where a retired ledger was moved to."""
    for _, sql in _retirement(database):
        return sql.partition(_MOVED_TO)[2].rpartition(". Point")[0].replace("''", "'")
    return None


def revive(database: sqlite3.Connection) -> None:
    """Undo `retire`, so that the file can be restored."""
    database.execute(f"DROP VIEW IF EXISTS {_FOR_GOOD}")
    for name, _ in _retirement(database):
        database.execute(f"DROP TRIGGER {quoted(name)}")


def _retirement(database: sqlite3.Connection) -> list[tuple[str, str]]:
    sql = "SELECT name, sql FROM sqlite_master WHERE type = 'trigger' AND name GLOB ?"
    return database.execute(sql, (f"{_RETIRED}*",)).fetchall()


def refuse_if_in_use(path: Path) -> None:
    """Raise if another process has the file open, as it would keep using the replaced file."""
    try:
        with opened(path, timeout=0.5) as database:
            database.execute("PRAGMA locking_mode = EXCLUSIVE")
            database.execute("BEGIN EXCLUSIVE")
    except LedgerError as error:  # other errors are fine, as the file is being replaced
        if getattr(error.__cause__, "sqlite_errorname", "").startswith("SQLITE_BUSY"):
            raise Conflict(
                f"Another process has {path} open. Stop servers, workers and agents first."
            ) from None


def set_aside(path: Path) -> Path | None:
    """Keep the file under a second name, so that it can be replaced. Returns that name."""
    aside = path.with_name(f"{path.name}.replaced-{datetime.now(UTC):%Y%m%dT%H%M%S%f}")
    if path.exists():
        os.link(path, aside)
    # Move the write-ahead log too, or SQLite would replay it into the new file.
    for suffix in ("-wal", "-shm", "-journal"):
        if (beside := Path(f"{path}{suffix}")).exists():
            beside.rename(f"{aside}{suffix}")
    return aside if aside.exists() else None
