"""Hearing of other processes' commits. A NOTIFY only says that it is worth reading the journal.

A transaction that sends a NOTIFY holds a lock on the whole cluster until its commit is on disk. So
a call's own transaction sends none. One follows afterwards, for however many commits there were.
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
_BETWEEN_NOTIFICATIONS = 0.02
_LINGER = 5.0
_BETWEEN_LOOKS = 0.005
_LOOK_ANYWAY = 1.0  # a process may die between its commit and its notification
_LOOK_BEHIND_POOLER = 0.05  # where LISTEN does not last
_PAGE = 5000
_LONGEST_COMMIT = 120.0
_NEWS = (
    f"(SELECT seq, call_id FROM journal WHERE seq > ? ORDER BY seq LIMIT {_PAGE})"
    " UNION ALL SELECT seq, call_id FROM journal WHERE seq = ANY(CAST(? AS BIGINT[]))"
)


class Notifier:
    """Notifies from a thread of its own, so that no caller waits for that."""

    def __init__(self, pool: Pool) -> None:
        self._pool = pool
        self._reset()

    def _reset(self) -> None:
        self._process = os.getpid()
        self._is_due = threading.Event()
        self._sending = threading.Lock()
        self._at_work = threading.Lock()

    def announce(self) -> None:
        if self._process != os.getpid():
            self._reset()  # a fork leaves the thread behind
        if self._is_due.is_set():
            return
        self._is_due.set()
        if self._at_work.acquire(blocking=False):
            atexit.register(self.flush)
            try:
                threading.Thread(target=self._work, name="sayso-notify", daemon=True).start()
            except RuntimeError:  # no new threads while Python exits
                self._at_work.release()
                self.flush()

    def flush(self) -> None:
        if self._process != os.getpid():
            return  # a fork's copy
        with self._sending:
            if self._is_due.is_set():
                self._is_due.clear()
                notifying = PostgresTransaction(self._pool, self.announce, writes=False)
                with contextlib.suppress(LedgerError), notifying:
                    notifying.change(f"NOTIFY {_CHANNEL}")

    def _work(self) -> None:
        while self._is_due.wait(_LINGER):
            self.flush()
            time.sleep(_BETWEEN_NOTIFICATIONS)
        atexit.unregister(self.flush)
        self._at_work.release()
        self.flush()  # for one that came just as this thread was giving up


class Listener:
    """Sequence numbers commit out of order, so it keeps looking for those that were skipped."""

    def __init__(self, pool: Pool) -> None:
        self._pool = pool
        self._connection = pool.open_connection()
        self._skipped: dict[int, float] = {}  # each with the time to stop expecting it
        self._looked_at = time.monotonic()
        self._is_behind = False
        try:
            if not self._connection.is_pooled:
                self._connection.exchange([(f"LISTEN {_CHANNEL}", ())])
            latest = [
                seq
                for (seq,) in self._connection.select(
                    "SELECT seq FROM journal ORDER BY seq DESC LIMIT ?", _PAGE
                )
            ]
        except psycopg.Error as error:
            self.close()
            raise pool.explain(error) from error
        self._highest = 0
        self._note(latest)

    def wait(self) -> set[str]:
        try:
            if not self._is_time_to_look():
                return set()
            skipped = f"{{{','.join(map(str, self._skipped))}}}"
            rows = self._connection.select(_NEWS, self._highest, skipped)
        except psycopg.Error as error:
            raise self._pool.explain(error) from error
        self._looked_at, self._is_behind = time.monotonic(), len(rows) >= _PAGE
        self._note([seq for seq, _ in rows])
        return {call_id for _, call_id in rows}

    def close(self) -> None:
        self._connection.close()

    def _is_time_to_look(self) -> bool:
        if self._is_behind:
            return True
        if self._connection.is_pooled:
            time.sleep(_LOOK_BEHIND_POOLER)
            return True
        if (rest := self._looked_at + _BETWEEN_LOOKS - time.monotonic()) > 0:
            time.sleep(rest)
        heard = self._connection.hears_within(_LOOK_ANYWAY / 4)
        return heard or time.monotonic() - self._looked_at >= _LOOK_ANYWAY

    def _note(self, seen: list[int]) -> None:
        now, highest = time.monotonic(), max([self._highest, *seen])
        passed = range(max(self._highest, highest - _PAGE) + 1, highest)
        expected = self._skipped | dict.fromkeys(passed, now + _LONGEST_COMMIT)
        for seq in seen:
            expected.pop(seq, None)
        self._skipped = {seq: until for seq, until in expected.items() if until > now}
        self._highest = highest
