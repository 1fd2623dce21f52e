"""`Sender`, which sends notices in the background of a server or of `sayso notify run`."""

import functools
import logging
import secrets
import threading
import time
from collections.abc import Callable
from contextlib import suppress

from sayso._core.errors import Error
from sayso._ledger.local import LocalLedger
from sayso._notifications.base import Channel, Timing
from sayso._system.settings import public_url

from . import leases
from .channel_worker import ChannelWorker
from .routing import dispatch
from .tenant_channels import TenantChannels

_log = logging.getLogger("sayso.channels")
_TIDY_EVERY = 60.0
_SWEEP_EVERY = 1.0
_DUE = (
    "SELECT name FROM channels WHERE tenant = '' AND holder = ? AND paused_until <= ? AND EXISTS"
    " (SELECT 1 FROM notices WHERE channel = name AND state = 'waiting' AND due_at <= ?)"
)


class Sender:
    def __init__(
        self, ledger: LocalLedger, channels: list[Channel], timing: Timing | None = None
    ) -> None:
        self.channels = {channel.name: channel for channel in channels}
        for channel in channels:
            channel.ledger = ledger
        self._database = ledger.database
        self._store = ledger.database.store
        self._timing = timing or Timing()
        self._id = secrets.token_hex(8)
        self._held: set[str] = set()
        self._held_until = 0.0  # monotonic time, well before the lease in the ledger ends
        self._has_announced = False
        self._next = {"renew": 0.0, "sweep": 0.0, "tidy": 0.0}
        self._starting = threading.Lock()  # taken once, and never released
        self._stopping = threading.Event()
        self._tenants = TenantChannels(ledger, self._id, self._timing, self._stopping)
        self.inbox = next((each.inbox for each in channels if each.inbox), None) or public_url()
        self._wakeups = {name: threading.Event() for name in self.channels}
        self._threads: dict[str, threading.Thread] = {}

    def start(self) -> None:
        """Start the background threads. Calling this again does nothing."""
        if not self._starting.acquire(blocking=False):
            return
        self._attempt(self._renew)  # now, so that a request made right after is not missed
        self._spawn("", self._supervise)
        listeners = {
            each.listener_key: each for each in self.channels.values() if each.listener_key
        }
        for channel in listeners.values():
            channel.listen()

    def stop(self) -> None:
        self._stopping.set()
        for wakeup in self._wakeups.values():
            wakeup.set()
        give_up = time.monotonic() + 2
        for thread in [*self._threads.values(), *self._tenants.threads.values()]:
            thread.join(max(0.0, give_up - time.monotonic()))
        # A channel that is still sending keeps its lease, or another sender would repeat the
        # notice.
        busy = {name for name, thread in self._threads.items() if thread.is_alive()}
        if free := sorted(self._held - busy):
            with suppress(Error), self._store.write() as writing:
                leases.release(writing, free, self._id)
        for name in self.channels.keys() - busy:
            self.channels[name].close()

    def link_to(self, url: str) -> None:
        """Make notices link to this inbox, unless the settings name one."""
        self.inbox = self.inbox or url.rstrip("/")
        for channel in self.channels.values():
            channel.inbox = channel.inbox or url.rstrip("/")

    def refresh(self) -> None:
        """Check soon which channels are in use."""
        self._next["renew"] = 0.0

    def _spawn(self, name: str, work: Callable[[], None]) -> None:
        thread = threading.Thread(target=work, name=f"sayso-notices {name}".strip(), daemon=True)
        thread.start()
        self._threads[name] = thread

    def _attempt(self, work: Callable[[], object]) -> None:
        try:
            work()
        except Exception as error:  # such as a database that restarts
            is_known = isinstance(error, Error)
            _log.warning("Notices are held up: %s", error, exc_info=not is_known)
            self._stopping.wait(self._timing.poll * 4)

    def _supervise(self) -> None:
        while not self._stopping.wait(self._timing.poll):
            self._attempt(self._tick)

    def _tick(self) -> None:
        if time.monotonic() >= self._next["renew"]:
            self._renew()
        if not (self._held or self._has_tenant_channels()):
            return
        if self._is_time("sweep", _SWEEP_EVERY):
            self._database.sweep()  # a request expires only when it is read
        give_way = time.monotonic() + 1
        while dispatch(self._store) and time.monotonic() < give_way:
            pass
        with self._store.read() as reading:
            now = reading.now().timestamp()
            due = reading.select(_DUE, (self._id, now, now))
        for (name,) in due:
            if name not in self._threads:
                self._spawn(name, functools.partial(self._run_channel, name))
            self._wakeups[name].set()
        self._tenants.start_due(self.inbox)
        if self._is_time("tidy", _TIDY_EVERY):
            with self._store.write() as writing:
                leases.tidy(writing, self._timing)

    def _is_time(self, job: str, every: float) -> bool:
        if is_time := time.monotonic() >= self._next[job]:
            self._next[job] = time.monotonic() + every
        return is_time

    def _renew(self) -> None:
        started, lease = time.monotonic(), self._timing.lease
        self._next["renew"] = started + lease / 3
        try:
            if in_use := self.in_use():
                with self._store.write() as writing:
                    is_first = not self._has_announced
                    held = leases.renew(writing, in_use, self._id, lease, is_first=is_first)
                self._held, self._held_until = held, started + lease / 2
                self._has_announced = True
        except Error:
            self.refresh()
            raise

    def is_needed(self) -> bool:
        return bool(self.in_use()) or self._has_tenant_channels()

    def _has_tenant_channels(self) -> bool:
        with self._store.read() as reading:
            return bool(reading.select("SELECT 1 FROM channels WHERE tenant > '' LIMIT 1"))

    def in_use(self) -> list[Channel]:
        """The channels to register.

        Push is left out until someone turns it on, so it costs nothing.
        """
        with self._store.read() as reading:
            has_push = reading.select(
                "SELECT 1 WHERE EXISTS (SELECT 1 FROM devices)"
                " OR EXISTS (SELECT 1 FROM channels WHERE tenant = '' AND kind = 'push')"
            )
        return [each for each in self.channels.values() if has_push or each.kind != "push"]

    def _run_channel(self, name: str) -> None:
        def may_send() -> bool:
            is_held = name in self._held and time.monotonic() < self._held_until
            return is_held and not self._stopping.is_set()

        worker = ChannelWorker(self._store, self.channels[name], self._timing, may_send)
        while self._wakeups[name].wait() and not self._stopping.is_set():
            self._wakeups[name].clear()
            self._attempt(worker.send_due)
