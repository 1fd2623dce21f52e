"""The ledger in one SQLite file: WAL, and every commit synced to disk."""

import os
import sqlite3
import threading
import time
import weakref
from collections.abc import Sequence
from datetime import UTC, datetime
from pathlib import Path
from typing import Any, Self
from urllib.parse import quote

from sayso._core.durations import seconds
from sayso._core.errors import InvalidInput, LedgerError
from sayso._store import migrations
from sayso._store.transaction import Transaction

_APPLICATION_ID = int.from_bytes(b"Says")
_LOCK_TIMEOUT = 10.0
_POLL = 0.015
_LOG_BYTES = 4 << 20  # the size at which the write-ahead log is emptied into the ledger
_DIALECT = {"serial": "INTEGER PRIMARY KEY", "id": "TEXT", "journal_order": "", "storage": ""}
_HINTS = {
    "SQLITE_BUSY": "Another process keeps it locked; end that, or try again.",
    "SQLITE_FULL": "Free some disk space.",
    "SQLITE_IOERR": "Check the disk and its free space.",
    "SQLITE_NOTADB": "Point SAYSO_URL at a Sayso ledger or a new file.",
    "SQLITE_CORRUPT": "Restore it from a backup.",
    "SQLITE_READONLY": "Check that you may write the file and its folder.",
    "SQLITE_CANTOPEN": "Check that it is a file, and that you may write it and its folder.",
}


class _Transaction(Transaction):
    """Borrows a connection for the length of a `with` block."""

    is_exclusive = True

    def __init__(self, store: "SQLiteStore", *, writes: bool) -> None:
        self._store = store
        self._writes = writes

    def __enter__(self) -> Self:
        self._cursor = cursor = self._store.borrow(writes=self._writes)
        try:
            if self._writes:
                cursor.execute("BEGIN IMMEDIATE")
        except BaseException as error:
            self.__exit__(type(error), error, None)
            raise
        return self

    def __exit__(self, _: object, error: BaseException | None, __: object) -> None:
        try:
            try:
                if self._writes and error is None:
                    self._cursor.execute("COMMIT")
            finally:
                self._store.give_back(self._cursor, writes=self._writes)
        except sqlite3.Error as failure:
            error = failure
        if isinstance(error, sqlite3.Error):
            raise self._store.explain(error) from error

    def select(self, sql: str, values: Sequence[object] = ()) -> list[Any]:
        return self._cursor.execute(sql, values).fetchall()

    def change(self, sql: str, values: Sequence[object] = ()) -> int:
        return self._cursor.execute(sql, values).rowcount

    def now(self) -> datetime:
        return datetime.now(UTC)


class SQLiteStore:
    is_file = True

    def __init__(self, url: str) -> None:
        path, self.timeout = _parse(url)
        self.path = path.resolve()  # so that a link to the ledger finds the same key
        self.key_file = self.path.with_name(f"{self.path.name}.key")
        self._idle: list[sqlite3.Cursor] = []
        self._in_use: set[sqlite3.Cursor] = set()
        self._pool = threading.Lock()
        # Writers queue on this lock, because SQLite's own waiting is a slow loop of sleeps.
        self._writer = threading.Lock()
        weakref.finalize(self, _close_all, self._idle).atexit = False
        with _stores_lock:
            _stores.add(self)
            self._create_file()
        try:
            self._migrate()
        except LedgerError:
            self.close()
            raise

    def read(self) -> _Transaction:
        return _Transaction(self, writes=False)

    def write(self) -> _Transaction:
        return _Transaction(self, writes=True)

    def order_journal(self) -> None:
        """Do nothing. SQLite has one writer at a time, so entries commit in order."""

    def listen(self) -> "_Listener":
        return _Listener(self)

    def close(self) -> None:
        with self._pool:
            _close_all(self._idle)

    def suspend(self) -> None:
        """Wait until no connection is in use, close them all, and lend none until `resume`."""
        self._pool.acquire()
        while self._in_use:
            time.sleep(0.001)
        _close_all(self._idle)

    def resume(self) -> None:
        self._pool.release()

    def borrow(self, *, writes: bool) -> sqlite3.Cursor:
        with self._pool:
            try:
                cursor = self._idle.pop() if self._idle else self._connect().cursor()
            except sqlite3.Error as error:
                raise self.explain(error) from error
            self._in_use.add(cursor)
        try:
            if writes and not self._writer.acquire(timeout=self.timeout):
                raise LedgerError(f"The ledger {self.path} is locked. {_HINTS['SQLITE_BUSY']}")
        except BaseException:
            self.give_back(cursor, writes=False)
            raise
        return cursor

    def give_back(self, cursor: sqlite3.Cursor, *, writes: bool) -> None:
        try:
            if cursor.connection.in_transaction:
                cursor.connection.rollback()
        finally:
            if writes:
                self._writer.release()
            self._idle.append(cursor)
            self._in_use.discard(cursor)

    def _connect(self) -> sqlite3.Connection:
        connection = sqlite3.connect(
            uri_of(self.path, "rw"),  # don't recreate a ledger that has vanished
            uri=True,
            timeout=self.timeout,
            isolation_level=None,
            check_same_thread=False,
        )
        try:
            connection.execute("PRAGMA synchronous = FULL")
            connection.execute("PRAGMA fullfsync = ON")  # macOS's fsync stops at the disk's cache
            connection.execute("PRAGMA secure_delete = ON")
            [page] = connection.execute("PRAGMA page_size").fetchone()
            connection.execute(f"PRAGMA wal_autocheckpoint = {_LOG_BYTES // page}")
        except sqlite3.Error:
            connection.close()
            raise
        return connection

    def _create_file(self) -> None:
        try:
            self.path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
            # Never open an existing file here: closing it would drop this process's locks on it.
            self.path.touch(mode=0o600, exist_ok=False)
        except OSError as error:
            if not self.path.exists():
                raise LedgerError(
                    f"The ledger {self.path} can't be created: {error.strerror}."
                ) from error

    def _migrate(self) -> None:
        with self.read() as reading:
            if not self._outstanding_steps(reading):
                return
            if self.path.stat().st_size == 0:
                self.path.chmod(0o600)
            # A call's record takes 1 to 3 kB, so smaller pages would stay half empty.
            reading.change("PRAGMA page_size = 8192")
            self._use_wal(reading)
        with self.write() as writing:
            for statement in self._outstanding_steps(writing):
                writing.change(statement)
            writing.change(f"PRAGMA application_id = {_APPLICATION_ID}")
            writing.change(f"PRAGMA user_version = {migrations.LATEST}")

    def _outstanding_steps(self, transaction: Transaction) -> list[str]:
        [(application, version, tables)] = transaction.select(
            "SELECT application_id, user_version, (SELECT COUNT(*) FROM sqlite_master)"
            " FROM pragma_application_id, pragma_user_version"
        )
        if tables and application != _APPLICATION_ID:
            raise LedgerError(f"{self.path} is another program's database. Choose a new file.")
        steps = migrations.steps_from(version, str(self.path), **_DIALECT)
        names = transaction.select("SELECT name FROM sqlite_master WHERE type = 'table'")
        migrations.refuse_if_a_table_is_lost(str(self.path), version, {name for (name,) in names})
        return steps

    def _use_wal(self, transaction: Transaction) -> None:
        # SQLite's busy timeout does not apply to this switch, so retry it here.
        give_up = time.monotonic() + self.timeout
        while True:
            try:
                transaction.select("PRAGMA journal_mode = WAL")
                return
            except sqlite3.OperationalError as error:
                if error.sqlite_errorname != "SQLITE_BUSY" or time.monotonic() > give_up:
                    raise
                time.sleep(0.01)

    def explain(self, error: sqlite3.Error) -> LedgerError:
        kind = "_".join(getattr(error, "sqlite_errorname", "").split("_")[:2])
        message = f"The ledger {self.path} can't be used: {error}. {_HINTS.get(kind, '')}"
        return LedgerError(message.rstrip())


class _Listener:
    """SQLite can't tell another process of a commit, so this polls the journal."""

    def __init__(self, store: SQLiteStore) -> None:
        self._store = store
        with store.read() as reading:
            [(self._seen,)] = reading.select("SELECT COALESCE(MAX(seq), 0) FROM journal")

    def wait(self) -> set[str]:
        time.sleep(_POLL)
        sql = "SELECT seq, call_id FROM journal WHERE seq > ? ORDER BY seq LIMIT 10000"
        with self._store.read() as reading:
            rows = reading.select(sql, (self._seen,))
        if rows:
            self._seen = rows[-1][0]
        return {call_id for _, call_id in rows}

    def close(self) -> None:
        pass


def uri_of(path: Path, mode: str) -> str:
    """A file's SQLite URI.

    From Python 3.14, `Path.as_uri` imports an HTTP client, which is slow.
    """
    location = quote(os.fsencode(path.absolute().as_posix()))
    return f"file:///{location.removeprefix('/')}?mode={mode}"


def absolute_url(url: str) -> str:
    return "".join((f"sqlite:///{_parse(url)[0]}", *url.partition("?")[1:]))


def _parse(url: str) -> tuple[Path, float]:
    location, _, query = url.removeprefix("sqlite:///").partition("?")
    if location in ("", ":memory:"):
        raise InvalidInput("A ledger must be a file, or a crash would lose it: sqlite:///sayso.db")
    if query and not query.startswith("timeout="):
        raise InvalidInput(f"A SQLite URL takes only ?timeout=SECONDS, not {query!r}.")
    timeout = seconds(query.removeprefix("timeout="), "timeout") if query else _LOCK_TIMEOUT
    path = Path(location).expanduser()
    if not path.is_absolute() and not path.parent.is_dir():
        raise InvalidInput(
            f"{url} is relative, and there is no folder {path.parent} here. Create it, or use "
            f"four slashes for an absolute path: sqlite:////{location}"
        )
    return path.absolute(), timeout


def _close_all(cursors: list[sqlite3.Cursor]) -> None:
    while cursors:
        cursors.pop().connection.close()


# A child that inherits an open connection believes that it holds locks which it does not, and that
# can lose commits. So a fork waits until no connection is in use, and closes them all.
_stores: "weakref.WeakSet[SQLiteStore]" = weakref.WeakSet()
_stores_lock = threading.Lock()
_held_for_fork: list[SQLiteStore] = []


def _before_fork() -> None:
    _stores_lock.acquire()
    for store in list(_stores):
        store.suspend()
        _held_for_fork.append(store)


def _after_fork() -> None:
    while _held_for_fork:
        _held_for_fork.pop().resume()
    _stores_lock.release()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(
        before=_before_fork, after_in_parent=_after_fork, after_in_child=_after_fork
    )
