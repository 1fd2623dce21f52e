"""Waking a process's waiters when a call changes. One thread watches the ledger for all of them."""

import os
import threading
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import closing, contextmanager

from sayso._core.errors import Error
from sayso._store.transaction import Listener

_LINGER = 5.0  # seconds that an idle watcher stays, so that short waits share it
_RETRY = 0.5
_WAKE_ANYWAY = 300.0  # seconds between waking everyone, in case the listener missed a commit

Wake = Callable[[], None]


class Waiters:
    """A wake-up only shortens a wait. Whoever is woken reads the ledger to see what changed."""

    def __init__(self, listen: Callable[[], Listener]) -> None:
        self._listen = listen
        self._reset()

    def _reset(self) -> None:
        self._process = os.getpid()
        self._lock = threading.Lock()
        self._wakes: dict[str | None, list[Wake]] = {}
        self._watcher: threading.Thread | None = None
        self._idle_until = 0.0

    @contextmanager
    def subscribe(self, call_id: str | None, wake: Wake) -> Iterator[None]:
        if self._process != os.getpid():
            self._reset()  # a forked child has no watcher thread
        with self._lock:
            if self._watcher is None:
                watcher = threading.Thread(target=self._watch, name="sayso-watch", daemon=True)
                watcher.start()
                self._watcher = watcher
            self._wakes.setdefault(call_id, []).append(wake)
        try:
            yield
        finally:
            with self._lock:
                self._wakes[call_id].remove(wake)
                if not self._wakes[call_id]:
                    del self._wakes[call_id]
                self._idle_until = time.monotonic() + _LINGER

    def wake(self, call_ids: Iterable[str | None]) -> None:
        if self._wakes and self._process == os.getpid():
            with self._lock:
                wakes = [wake for key in {*call_ids, None} for wake in self._wakes.get(key, ())]
            for wake in wakes:
                wake()

    def close(self, *, wait: bool = True) -> None:
        """Stop the watcher, unless someone is still waiting."""
        with self._lock:
            self._idle_until = 0
            watcher = None if self._wakes else self._watcher
        if watcher and wait:
            watcher.join(timeout=2)

    def _watch(self) -> None:
        while self._needed():
            try:
                with closing(self._listen()) as listener:
                    # At once, for changes made before listening began.
                    wake_all_at = time.monotonic()
                    while self._needed():
                        if time.monotonic() >= wake_all_at:
                            self.wake(list(self._wakes))
                            wake_all_at = time.monotonic() + _WAKE_ANYWAY
                        if changed := listener.wait():
                            self.wake(changed)
                    return
            except Exception as error:  # if this thread died, nobody would be woken again
                if not isinstance(error, Error):
                    import logging

                    logging.getLogger("sayso").exception("Watching the ledger failed.")
                time.sleep(_RETRY)

    def _needed(self) -> bool:
        with self._lock:
            if self._wakes or time.monotonic() < self._idle_until:
                return True
            self._watcher = None
            return False
