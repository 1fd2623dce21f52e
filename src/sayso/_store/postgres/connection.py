"""A connection that sends any number of statements in one round trip."""

import functools
import itertools
import select
import sys
from collections.abc import Callable, Sequence
from typing import Any

import psycopg
from psycopg import pq
from psycopg.adapt import PyFormat, Transformer
from psycopg.pq.abc import PGresult

Statement = tuple[str, Sequence[object]]
_Ready = Callable[[float], object]  # true if a socket is ready within so many milliseconds

LOCK_TIMEOUT = 10
REPLY_TIMEOUT = 30.0  # seconds without a reply, after which the database counts as away
# These override the server's defaults. The idle timeout is the shorter one, so a process that
# freezes in a transaction loses its locks before others give up waiting for them.
_SETTINGS = (
    f"SELECT set_config('lock_timeout', '{LOCK_TIMEOUT}s', ?),"
    f" set_config('idle_in_transaction_session_timeout', '{LOCK_TIMEOUT - 2}s', ?),"
    " set_config('default_transaction_isolation', 'read committed', ?),"
    " set_config('synchronous_commit', CASE current_setting('synchronous_commit')"
    " WHEN 'off' THEN 'on' ELSE current_setting('synchronous_commit') END, ?)"
)
_BEGIN: Statement = ("BEGIN ISOLATION LEVEL READ COMMITTED", ())
_MOST_PREPARED = 256
_SYNC = int(pq.ExecStatus.PIPELINE_SYNC)
_FAILED = int(pq.ExecStatus.FATAL_ERROR)
_IDLE = int(pq.TransactionStatus.IDLE)
_AUTO = PyFormat.AUTO


class NoReply(psycopg.OperationalError):
    """The database did not answer in time."""


class Connection:
    """A libpq connection in pipeline mode.

    Behind a pooler such as PgBouncer, each transaction may get a different session. There it
    prepares no statements, and repeats its settings in each transaction.
    """

    def __init__(self, opened: psycopg.Connection[Any]) -> None:
        self._opened = opened
        self._wire = opened.pgconn
        self._values = Transformer(opened)
        self._has_input = _watching(self._wire.socket)
        self._prepared: dict[object, bytes] = {}
        self._numbers = itertools.count()
        self._seen_once: set[object] = set()
        self.is_pooled = True
        self._wire.notify_handler = None
        self._wire.enter_pipeline_mode()
        # A pooler invents the process id that it reports on connecting, so a mismatch reveals one.
        [(process,)] = self.select("SELECT pg_backend_pid()")
        self.is_pooled = process != self._wire.backend_pid
        self.begin = [_BEGIN]
        if self.is_pooled:
            self.begin.append((_SETTINGS, (True,) * 4))
        else:
            self.exchange([(_SETTINGS, (False,) * 4)])

    @property
    def is_idle(self) -> bool:
        return self._wire.transaction_status == _IDLE

    @property
    def is_closed(self) -> bool:
        return self._opened.closed

    @property
    def was_dropped(self) -> bool:
        """Whether the server hung up. Only then does an idle connection have something to read."""
        return bool(self._has_input(0))

    def exchange(
        self, statements: Sequence[Statement], timeout: float = REPLY_TIMEOUT
    ) -> list[PGresult]:
        """Send statements and return each one's result. If one fails, the rest don't run."""
        try:
            preparing = self._send(statements)
            results = self._receive(timeout)
        except BaseException:
            self.close()  # part of the exchange may still be in flight
            raise
        for index, result in enumerate(results):
            if result.status == _FAILED:
                raise _error_of(result)
            if index in preparing:
                key, name = preparing[index]
                self._prepared[key] = name
        return [each for at, each in enumerate(results) if at not in preparing]

    def select(self, sql: str, *values: object) -> list[Any]:
        return self.rows(self.exchange([(sql, values)])[0])

    def rows(self, result: PGresult) -> list[Any]:
        self._values.set_pgresult(result)
        rows = self._values.load_rows(0, result.ntuples, tuple)
        self._values.set_pgresult(None)
        return rows

    def is_notified_within(self, seconds: float) -> bool:
        """Whether a notification has come, or comes in that time."""
        is_notified = self._take_notifications()
        if not is_notified and self._has_input(seconds * 1000):
            self._wire.consume_input()
            is_notified = self._take_notifications()
        return is_notified

    def close(self) -> None:
        self._opened.close()

    def _send(self, statements: Sequence[Statement]) -> dict[int, tuple[object, bytes]]:
        """Queue the statements. Returns those that it prepares, by the index of their result."""
        wire, adapt = self._wire, self._values
        preparing: dict[int, tuple[object, bytes]] = {}
        named: dict[object, bytes] = {}
        for index, (sql, values) in enumerate(statements):
            if not values and (name := self._prepared.get((sql, ()))):
                wire.send_query_prepared(name, None)
                continue
            dumped = adapt.dump_sequence(values, [_AUTO] * len(values))
            key = (sql, adapt.types)
            name = self._prepared.get(key) or named.get(key)
            if name is None and self._is_worth_preparing(key):
                name = named[key] = b"sayso%d" % next(self._numbers)
                wire.send_prepare(name, _numbered(sql), adapt.types)
                preparing[index + len(preparing)] = (key, name)
            if name is None:
                wire.send_query_params(_numbered(sql), dumped, adapt.types, adapt.formats)
            else:
                wire.send_query_prepared(name, dumped, adapt.formats)
        wire.pipeline_sync()
        return preparing

    def _is_worth_preparing(self, key: object) -> bool:
        """Whether a statement is seen for the second time. One with inline values never is."""
        if self.is_pooled or len(self._prepared) >= _MOST_PREPARED:
            return False
        if key in self._seen_once:
            self._seen_once.remove(key)
            return True
        if len(self._seen_once) >= _MOST_PREPARED:
            self._seen_once.clear()
        self._seen_once.add(key)
        return False

    def _receive(self, timeout: float) -> list[PGresult]:
        wire = self._wire
        results: list[PGresult] = []
        while wire.flush():
            self._await_socket(_watching(wire.socket, or_room=True), timeout)
        while True:
            while wire.is_busy():
                self._await_socket(self._has_input, timeout)
            if (result := wire.get_result()) is None:
                if wire.status != pq.ConnStatus.OK:
                    raise psycopg.OperationalError("the connection was lost")
            elif result.status == _SYNC:
                return results
            else:
                results.append(result)

    def _await_socket(self, is_ready: _Ready, timeout: float) -> None:
        if not is_ready(timeout * 1000):
            raise NoReply(f"it gave no answer in {timeout:g} seconds")
        self._wire.consume_input()

    def _take_notifications(self) -> bool:
        is_notified = False
        while self._wire.notifies():
            is_notified = True
        return is_notified


@functools.lru_cache(maxsize=512)
def _numbered(sql: str) -> bytes:
    first, *rest = sql.split("?")
    return (first + "".join(f"${number}{text}" for number, text in enumerate(rest, 1))).encode()


def _error_of(result: PGresult) -> psycopg.Error:
    """The psycopg error for a failed result. It leaves out the detail, which may quote a row."""
    state = result.error_field(pq.DiagnosticField.SQLSTATE) or b""
    text = result.error_field(pq.DiagnosticField.MESSAGE_PRIMARY) or result.error_message
    try:
        kind = psycopg.errors.lookup(state.decode())
    except KeyError:
        kind = psycopg.OperationalError
    return kind(text.decode(errors="replace"))


def _watching(socket: int, *, or_room: bool = False) -> _Ready:
    """A function that waits until a socket is readable or, with `or_room`, writable."""
    if sys.platform == "win32":  # it has no `poll`, and its `select` takes any socket
        writable = [socket] if or_room else []
        return lambda wait: any(select.select([socket], writable, [socket], wait / 1000))
    poll = select.poll()
    poll.register(socket, select.POLLIN | select.POLLOUT if or_room else select.POLLIN)
    return poll.poll
