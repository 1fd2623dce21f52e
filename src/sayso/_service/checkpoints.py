"""Signed lists of recent calls, so that deleting one from the ledger leaves a trace."""

import atexit
import contextlib
import os
import threading

from .._core.errors import LedgerError
from .._core.values import hash_text
from .._receipts import jws
from .._receipts.keys import Keys
from .._store.base import Store
from .._store.queries import Checkpoint

_DELAY = 2.0
_ENTRIES_EACH = 1000


class Checkpointer:
    """Signs a checkpoint shortly after any write, and when the process ends."""

    def __init__(self, store: Store, keys: Keys) -> None:
        self._store = store
        self._keys = keys
        self._due: dict[int, threading.Timer] = {}  # by process, as a fork leaves timers behind

    def schedule(self) -> None:
        process = os.getpid()
        if process not in self._due:
            timer = threading.Timer(_DELAY, self.flush)
            timer.daemon = True
            if self._due.setdefault(process, timer) is timer:
                atexit.register(self.flush)
                with contextlib.suppress(RuntimeError):  # no new threads while Python exits
                    timer.start()

    def flush(self) -> None:
        if timer := self._due.pop(os.getpid(), None):
            timer.cancel()
            atexit.unregister(self.flush)
            with contextlib.suppress(LedgerError):  # the next checkpoint covers these events too
                self.catch_up()

    def catch_up(self) -> None:
        self._store.order_journal()
        while self._add_one():
            pass

    def _add_one(self) -> bool:
        """Add a checkpoint if there is anything new. Say whether there is more."""
        with self._store.write() as writing:
            writing.lock("checkpoint")
            last = writing.last_checkpoint()
            entries = writing.entries_after(last.last_entry if last else 0, _ENTRIES_EACH)
            if not entries:
                return False
            number = last.number + 1 if last else 1
            latest = {entry.call_id: entry.events[-1] for entry in entries}
            statement = {
                "number": number,
                "previous": hash_text(last.signature) if last else "",
                "createdAt": writing.now(),
                "heads": {call_id: hash_text(body) for call_id, body in latest.items()},
            }
            signature = self._keys.sign(jws.CHECKPOINT, statement)
            writing.add_checkpoint(Checkpoint(number, entries[-1].position, signature))
        return len(entries) == _ENTRIES_EACH
