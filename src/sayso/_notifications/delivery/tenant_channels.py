"""Sending on tenants' own channels. There may be thousands, so only busy ones have a thread."""

import logging
import threading
import time

from sayso._core.errors import Error
from sayso._ledger.local import LocalLedger
from sayso._notifications import stored
from sayso._notifications.base import Timing

from . import leases
from .channel_worker import ChannelWorker, Recent

_log = logging.getLogger("sayso.channels")
_MOST_THREADS = 64
# The channel that was served longest ago comes first, so that busy ones can't take every thread.
_DUE = (
    "SELECT name FROM channels WHERE name IN"
    " (SELECT channel FROM notices WHERE state = 'waiting' AND due_at <= ?)"
    " AND settings IS NOT NULL AND paused_until <= ? AND (holder IS NULL OR held_until <= ?)"
    " ORDER BY held_until LIMIT ?"
)


class TenantChannels:
    def __init__(
        self, ledger: LocalLedger, holder: str, timing: Timing, stopping: threading.Event
    ) -> None:
        self._ledger, self._holder, self._timing, self._stopping = ledger, holder, timing, stopping
        self._store = ledger.database.store
        self._recent: dict[str, Recent] = {}  # kept between turns, so that `per_minute` holds
        self.threads: dict[str, threading.Thread] = {}

    def start_due(self, inbox: str | None) -> None:
        self.threads = {name: each for name, each in self.threads.items() if each.is_alive()}
        with self._store.read() as reading:
            now = reading.now().timestamp()
            due = reading.select(_DUE, (now, now, now, _MOST_THREADS - len(self.threads)))
        for (name,) in due:
            if name not in self.threads:
                thread = threading.Thread(
                    target=self._send, args=(name, inbox), name="sayso-notices tenant", daemon=True
                )
                thread.start()
                self.threads[name] = thread

    def _send(self, name: str, inbox: str | None) -> None:
        until = time.monotonic() + self._timing.lease / 2

        def may_send() -> bool:
            return time.monotonic() < until and not self._stopping.is_set()

        try:
            with self._store.write() as writing:
                if not leases.take(writing, name, self._holder, self._timing.lease):
                    return
            if channel := stored.find(self._ledger, name, inbox):
                worker = ChannelWorker(self._store, channel, self._timing, may_send)
                worker.recent = self._recent.setdefault(name, worker.recent)
                try:
                    worker.send_due()
                finally:
                    channel.close()
            with self._store.write() as writing:
                leases.release(writing, [name], self._holder)
        except Error as error:  # its lease runs out, and it is tried again
            _log.warning("Channel %s is held up: %s", name, error)
