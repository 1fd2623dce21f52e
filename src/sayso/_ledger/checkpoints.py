"""Signed lists of recent calls and changes, so that deleting one from the ledger leaves a trace."""

import atexit
import contextlib
import os
import re
import threading
from typing import Any

from sayso._core.errors import LedgerError
from sayso._core.values import hash_text
from sayso._receipts import jws
from sayso._receipts.erasure import link_of
from sayso._receipts.keys import Keys
from sayso._store.transaction import Store

from .tables import changelog, journal
from .tables.journal import Checkpoint, Entry

_DELAY = 2.0
_ENTRIES_EACH = 1000
_AT = re.compile(r'"at":"([0-9T:.-]+Z)"')


class _Busy(Exception):
    """Another process is signing a checkpoint."""


class Checkpointer:
    """Signs a checkpoint shortly after any write, and when the process ends."""

    def __init__(self, store: Store, keys: Keys) -> None:
        self._store = store
        self._keys = keys
        self._due: dict[int, threading.Timer] = {}  # by process id, as a fork has no timers
        self._is_open = True
        self._signing: set[int] = set()  # the processes whose timer is signing now

    def schedule(self) -> None:
        process = os.getpid()
        if process not in self._due:
            timer = threading.Timer(_DELAY, self._on_timer)
            timer.daemon = True
            if self._due.setdefault(process, timer) is timer:
                atexit.register(self._sign_due)
                with contextlib.suppress(RuntimeError):  # no new threads while Python exits
                    timer.start()

    def flush(self) -> None:
        """Sign what is due, and schedule no more retries. Call this when closing the ledger."""
        self._is_open = False
        self._sign_due()

    def _on_timer(self) -> None:
        """Sign on the timer's thread.

        If another thread or process is signing, try again later. Waiting for the lock would hold a
        database connection that calls need.
        """
        process = os.getpid()
        if not self._take_due():
            return
        is_put_off = process in self._signing
        if not is_put_off:
            self._signing.add(process)
            try:
                with contextlib.suppress(LedgerError):
                    self.catch_up(waits=False)
            except _Busy:
                is_put_off = True
            finally:
                self._signing.discard(process)
        if is_put_off and self._is_open:
            self.schedule()

    def _take_due(self) -> bool:
        """Cancel this process's timer, and return whether there was one."""
        if timer := self._due.pop(os.getpid(), None):
            timer.cancel()
            atexit.unregister(self._sign_due)
        return timer is not None

    def _sign_due(self) -> None:
        if self._take_due() or os.getpid() in self._signing:
            with contextlib.suppress(LedgerError):  # the next checkpoint covers these events too
                self.catch_up()

    def catch_up(self, *, waits: bool = True) -> None:
        """Sign checkpoints until every event and change is covered."""
        if not waits:
            # Ask first, or every process would queue to order the journal and then give up.
            with self._store.read() as reading:
                if not reading.try_lock("checkpoint"):
                    raise _Busy
        self._store.order_journal()
        while self._add_one(waits):
            pass

    def _add_one(self, waits: bool) -> bool:
        """Add a checkpoint if there is anything new, and return whether more may be left."""
        with self._store.write() as writing:
            if waits:
                writing.lock("checkpoint")
            elif not writing.try_lock("checkpoint"):
                raise _Busy
            last = journal.last_checkpoint(writing) or Checkpoint(0, 0, "")
            entries = journal.entries_after(writing, last.last_entry, _ENTRIES_EACH)
            logged = changelog.unsigned(writing, _ENTRIES_EACH)
            if not entries and not logged:
                return False
            number, now = last.number + 1, writing.now()
            statement = {
                "number": number,
                "previous": hash_text(last.signature) if last.number else "",
                "createdAt": now,
                **_calls_in(entries),
                "changes": {hash_text(row.record): _time_in(row.record) or now for row in logged},
            }
            signature = self._keys.sign(jws.CHECKPOINT, statement)
            last_entry = entries[-1].position if entries else last.last_entry
            journal.add_checkpoint(writing, Checkpoint(number, last_entry, signature))
            changelog.mark_signed(writing, logged, number)
        return _ENTRIES_EACH in (len(entries), len(logged))


def _calls_in(entries: list[Entry]) -> dict[str, Any]:
    """Each call's latest event, and when new calls were made, for exports of a period."""
    latest = {entry.call_id: entry.events[-1] for entry in entries}
    firsts = (entry for entry in entries if ',"number":1,' in entry.events[0][:80])
    return {
        "heads": {call_id: link_of(event) for call_id, event in latest.items()},
        "created": {entry.call_id: at for entry in firsts if (at := _time_in(entry.events[0]))},
    }


def _time_in(record: str) -> str | None:
    return found[1] if (found := _AT.search(record)) else None
