"""The connections to one PostgreSQL database, its clock, and its errors as `LedgerError`."""

import os
import threading
import time
import weakref
from collections.abc import Callable
from datetime import UTC, datetime
from typing import Any

import psycopg
from psycopg.conninfo import conninfo_to_dict

from sayso._core.errors import InvalidInput, LedgerError

from .connection import LOCK_TIMEOUT, REPLY_TIMEOUT, Connection

_CONNECTIONS = 10
_DEFAULTS = {
    "connect_timeout": LOCK_TIMEOUT,
    "application_name": "sayso",
    "keepalives_idle": 30,
    "tcp_user_timeout": int(REPLY_TIMEOUT * 1000),
}
_HINTS: tuple[tuple[type[psycopg.Error] | tuple[type[psycopg.Error], ...], str], ...] = (
    (psycopg.errors.LockNotAvailable, "Another process keeps it locked; end that, or try again."),
    (psycopg.errors.DiskFull, "Free some disk space."),
    (psycopg.errors.ReadOnlySqlTransaction, "Point the URL at the primary, not at a standby."),
    (
        (
            psycopg.errors.UndefinedTable,
            psycopg.errors.UndefinedColumn,
            psycopg.errors.DataCorrupted,
        ),
        "It is damaged: restore it from a backup.",
    ),
    (psycopg.errors.DuplicateTable, "Give Sayso an empty database or schema of its own."),
)
_FRESH = 1.0


class Pool:
    def __init__(self, url: str) -> None:
        try:
            options = conninfo_to_dict(url)
        except psycopg.Error:  # its message would repeat the password
            raise InvalidInput("That URL is not of the form postgresql://USER@HOST/DB.") from None
        # An unescaped @ or / makes part of a password the host or database, which errors would
        # show.
        host, database = str(options.get("host", "")), str(options.get("dbname", ""))
        if ("@" in host[1:] and f"@{host.partition(',')[0]}" in url) or (
            "@" in database and f"/{database}" in url
        ):
            raise InvalidInput("In a URL's password, write @ as %40 and / as %2F.")
        self._options: dict[str, Any] = _DEFAULTS | options | {"client_encoding": "UTF8"}
        self.name = f"{options.get('host', 'PostgreSQL')}/{options.get('dbname', '')}"
        self.clock = Clock()
        self._reset()

    def _reset(self) -> None:
        self._process = os.getpid()
        self._idle: list[Connection] = []
        self._lent: set[Connection] = set()
        self._free_slots = threading.Semaphore(_CONNECTIONS)
        weakref.finalize(self, _close_all, self._idle, self._process).atexit = False

    def close(self) -> None:
        _close_all(self._idle, self._process)

    def borrow(self) -> tuple[Connection, bool]:
        """A connection, and whether it is a new one."""
        if self._process != os.getpid():
            _inherited.extend((*self._idle, *self._lent))
            self._reset()
        if not self._free_slots.acquire(timeout=LOCK_TIMEOUT):
            raise LedgerError(f"The ledger {self.name} is too busy. Try again.")
        try:
            connection, is_new = self._find_connection()
        except BaseException:
            self._free_slots.release()
            raise
        self._lent.add(connection)
        return connection, is_new

    def _find_connection(self) -> tuple[Connection, bool]:
        if idle := self._take_idle():
            return idle, False
        give_up = time.monotonic() + LOCK_TIMEOUT
        try:
            return self.open_connection(), True
        except LedgerError:
            # The database may be at its connection limit, so wait for one of ours to come back.
            while (self._lent or self._idle) and time.monotonic() < give_up:
                if idle := self._take_idle():
                    return idle, False
                time.sleep(0.002)
            raise

    def _take_idle(self) -> Connection | None:
        while True:
            try:
                connection = self._idle.pop()
            except IndexError:
                return None
            self._lent.add(connection)
            if not connection.was_dropped:
                return connection
            self._lent.discard(connection)
            connection.close()

    def give_back(self, connection: Connection) -> None:
        if not connection.is_closed and connection.is_idle:
            self._idle.append(connection)
        else:
            connection.close()
        self._lent.discard(connection)
        self._free_slots.release()

    def open_connection(self) -> Connection:
        try:
            opened = psycopg.connect(autocommit=True, **self._options)
        except psycopg.Error as error:
            raise self.explain(error) from error
        try:
            return Connection(opened)
        except psycopg.Error as error:
            opened.close()
            raise self.explain(error) from error

    def explain(self, error: psycopg.Error) -> LedgerError:
        cause = " ".join(str(error).split()).rstrip(".")
        hint = next((f". {text}" for kind, text in _HINTS if isinstance(error, kind)), "")
        return LedgerError(f"The ledger {self.name} can't be used: {cause}{hint}")


# Connections that a fork copied. They are kept alive, as closing one would end the parent's
# session.
_inherited: list[Connection] = []


def _close_all(connections: list[Connection], process: int) -> None:
    while connections and process == os.getpid():
        connections.pop().close()


class Clock:
    """Reads the database's time at most once a second, and extrapolates in between."""

    def __init__(self) -> None:
        self._reading: tuple[float, float, float] | None = None  # offset, monotonic, wall time

    def now(self, ask: Callable[[], datetime]) -> datetime:
        asked, reading = time.monotonic(), self._reading
        # The monotonic clock stops while a machine sleeps, so check the wall clock too.
        if reading and asked - reading[1] < _FRESH and abs(time.time() - reading[2]) < _FRESH:
            return datetime.fromtimestamp(asked + reading[0], UTC)
        reported, answered = ask().timestamp(), time.monotonic()
        # The database read its clock at some point in the round trip. Keep the old offset if it
        # fits that range, so that time does not jump.
        least, most = reported - answered, reported - asked
        offset = min(max(reading[0], least), most) if reading else least
        self._reading = (offset, answered, time.time())
        return datetime.fromtimestamp(answered + offset, UTC)
