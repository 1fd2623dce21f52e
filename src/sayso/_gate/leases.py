"""Renewing the leases of running tools, and retrying reports that the ledger did not get."""

import contextlib
import functools
import os
import threading
import time
from collections.abc import Callable

from msgspec.structs import replace

from sayso._contract.ledger import Ledger
from sayso._core.errors import Error, Forbidden, LedgerError
from sayso._core.model.call import Call
from sayso._core.model.commands import Report
from sayso._core.values import hash_text


class LeaseKeeper:
    """Does both on one background thread, which runs only while there is work."""

    def __init__(self, ledger: Ledger, lease: float) -> None:
        self.lease = lease
        self._ledger = ledger
        self._reset()

    def _reset(self) -> None:
        self._process = os.getpid()
        self._lock = threading.Lock()
        self._running: dict[str, Callable[[float], object]] = {}  # how to renew each, by name
        self._unreported: dict[str, tuple[Call, Report]] = {}  # by call
        self._thread: threading.Thread | None = None

    @property
    def has_unreported(self) -> bool:
        return bool(self._unreported)

    def keep(self, call_id: str, run_id: str) -> None:
        """Renew this run's lease until `drop` is called."""
        self.keep_with(run_id, functools.partial(self._ledger.calls.renew, call_id, run_id))

    def keep_with(self, name: str, renew: Callable[[float], object]) -> None:
        """Keep calling `renew` with the lease's length, until `drop` is called with this name."""
        if self._process != os.getpid():
            self._reset()  # a forked child must not renew its parent's leases
        with self._lock:
            self._running[name] = renew
            self._start()

    def drop(self, name: str) -> None:
        self._running.pop(name, None)

    def report(self, call: Call, report: Report) -> Call | None:
        """Record how a run ended. If the ledger can't be told, return None and keep trying."""
        try:
            return self._deliver(call, report)
        except (LedgerError, Forbidden) as error:
            import logging

            message = "Call %s ended, but the ledger could not be told. Still trying. %s"
            logging.getLogger("sayso").error(message, call.id, error)
            with self._lock:
                self._unreported[call.id] = (call, report)
                self._start()
            return None

    def flush(self) -> None:
        """Try once more to deliver each report that has failed so far."""
        for call, report in list(self._unreported.values()):
            with contextlib.suppress(Error):
                self._deliver(call, report)
                self._unreported.pop(call.id, None)

    def _deliver(self, call: Call, report: Report) -> Call:
        """Send a report. If the ledger works but can't store a large result, send it without."""
        try:
            return self._ledger.calls.finish(call, report)
        except LedgerError:
            if report.result is None or len(report.result) < 4096:
                raise
        self._ledger.calls.get(call.id)  # raises in an outage, so the whole report is retried
        with contextlib.suppress(LedgerError):
            return self._ledger.calls.finish(call, report)
        # The ledger is probably full. It may still have room for the report without the result.
        reason = "the ledger had no room for it"
        bare = replace(report, result=None, result_hash=hash_text(report.result), reason=reason)
        return self._ledger.calls.finish(call, bare)

    def _start(self) -> None:
        if self._thread is None:
            self._thread = threading.Thread(target=self._work, name="sayso-leases", daemon=True)
            self._thread.start()

    def _work(self) -> None:
        while True:
            time.sleep(min(self.lease / 4, 1) if self._unreported else self.lease / 4)
            with self._lock:
                running = list(self._running.values())
                if not running and not self._unreported:
                    self._thread = None
                    return
            for renew in running:
                # There are two more tries before the lease runs out.
                with contextlib.suppress(Error):
                    renew(self.lease)
            self.flush()
