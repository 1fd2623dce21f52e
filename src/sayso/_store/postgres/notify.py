"""Learning of other processes' commits. A NOTIFY only says that the journal is worth reading.

A transaction that sends a NOTIFY holds a cluster-wide lock until its commit is on disk. So a call's
own transaction sends none. A separate one follows, and covers any number of commits.
"""

import atexit
import contextlib
import os
import threading
import time

import psycopg

from sayso._core.errors import LedgerError

from .pool import Pool
from .transaction import PostgresTransaction

_CHANNEL = "sayso"
# After a NOTIFY, the thread rests for a multiple of the time that it took, within these seconds.
_REST, _SHORTEST_REST, _LONGEST_REST = 40, 0.02, 0.5
_LINGER = 5.0
_MIN_POLL = 0.005
_MAX_POLL = 1.0  # a process may die between its commit and its notification
_POOLER_POLL = 0.05  # behind a pooler LISTEN does not last, so poll
_PAGE = 5000
_LONGEST_COMMIT = 120.0
_NEW_ENTRIES = (
    f"(SELECT seq, call_id FROM journal WHERE seq > ? ORDER BY seq LIMIT {_PAGE})"
    " UNION ALL SELECT seq, call_id FROM journal WHERE seq = ANY(CAST(? AS BIGINT[]))"
)


class Notifier:
    """Sends NOTIFY from a background thread, so that no caller waits for it."""

    def __init__(self, pool: Pool) -> None:
        self._pool = pool
        self._reset()

    def _reset(self) -> None:
        self._process = os.getpid()
        self._is_due = threading.Event()
        self._sending = threading.Lock()
        self._has_thread = threading.Lock()

    def announce(self) -> None:
        if self._process != os.getpid():
            self._reset()  # a forked child has no thread
        if self._is_due.is_set():
            return
        self._is_due.set()
        if self._has_thread.acquire(blocking=False):
            atexit.register(self.flush)
            try:
                threading.Thread(target=self._work, name="sayso-notify", daemon=True).start()
            except RuntimeError:  # no new threads while Python exits
                self._has_thread.release()
                self.flush()

    def flush(self) -> None:
        if self._process != os.getpid():
            return  # this is a forked child, and the parent will notify
        with self._sending:
            if self._is_due.is_set():
                self._is_due.clear()
                notifying = PostgresTransaction(self._pool, self.announce, writes=False)
                with contextlib.suppress(LedgerError), notifying:
                    notifying.change(f"NOTIFY {_CHANNEL}")

    def _work(self) -> None:
        while self._is_due.wait(_LINGER):
            began = time.monotonic()
            self.flush()
            # A slow NOTIFY means a busy database, where other processes wake the listeners too.
            rest = (time.monotonic() - began) * _REST
            time.sleep(min(max(rest, _SHORTEST_REST), _LONGEST_REST))
        atexit.unregister(self.flush)
        self._has_thread.release()
        self.flush()  # in case a commit came just as this thread was stopping


class Listener:
    """Finds new journal entries. They commit out of order, so it keeps polling for skipped ones."""

    def __init__(self, pool: Pool) -> None:
        self._pool = pool
        self._connection = pool.open_connection()
        self._skipped: dict[int, float] = {}  # from each `seq` to when to stop expecting it
        self._polled_at = time.monotonic()
        self._is_behind = False
        try:
            if not self._connection.is_pooled:
                self._connection.exchange([(f"LISTEN {_CHANNEL}", ())])
            sql = "SELECT seq FROM journal ORDER BY seq DESC LIMIT ?"
            latest = [seq for (seq,) in self._connection.select(sql, _PAGE)]
        except psycopg.Error as error:
            self.close()
            raise pool.explain(error) from error
        self._highest = 0
        self._note(latest)

    def wait(self) -> set[str]:
        try:
            if not self._should_poll():
                return set()
            skipped = f"{{{','.join(map(str, self._skipped))}}}"
            rows = self._connection.select(_NEW_ENTRIES, self._highest, skipped)
        except psycopg.Error as error:
            raise self._pool.explain(error) from error
        self._polled_at, self._is_behind = time.monotonic(), len(rows) >= _PAGE
        self._note([seq for seq, _ in rows])
        return {call_id for _, call_id in rows}

    def close(self) -> None:
        self._connection.close()

    def _should_poll(self) -> bool:
        if self._is_behind:
            return True
        if self._connection.is_pooled:
            time.sleep(_POOLER_POLL)
            return True
        if (rest := self._polled_at + _MIN_POLL - time.monotonic()) > 0:
            time.sleep(rest)
        is_notified = self._connection.is_notified_within(_MAX_POLL / 4)
        return is_notified or time.monotonic() - self._polled_at >= _MAX_POLL

    def _note(self, seen: list[int]) -> None:
        """Record which entries were seen, and which lower numbers have not committed yet."""
        now, highest = time.monotonic(), max([self._highest, *seen])
        passed = range(max(self._highest, highest - _PAGE) + 1, highest)
        expected = self._skipped | dict.fromkeys(passed, now + _LONGEST_COMMIT)
        for seq in seen:
            expected.pop(seq, None)
        self._skipped = {seq: until for seq, until in expected.items() if until > now}
        self._highest = highest
