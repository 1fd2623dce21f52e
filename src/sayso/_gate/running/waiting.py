"""Waiting for a call to change, and telling the person at the terminal how to answer it."""

import sys
import time
from collections.abc import Callable
from datetime import datetime

from sayso._contract.ledger import Ledger
from sayso._core.errors import LedgerError
from sayso._core.model.call import Call, Request
from sayso._gate.flow import Flow, Signal, Sleep, query
from sayso._system.settings import default_url, how_to_set, without_password
from sayso._system.terminal import SHORT_ID, visible

RETRY = 0.5  # seconds between tries after a ledger error or a broken policy


def leaving_time(wait: float | None) -> float | None:
    """The monotonic time at which a wait of `wait` seconds ends. None means never."""
    return None if wait is None else time.monotonic() + wait


def time_left(leave_at: float | None, at_most: float | None = None) -> float | None:
    """The seconds until `leave_at`, capped by `at_most`. None means no limit."""
    if leave_at is None:
        return at_most
    left = max(0.0, leave_at - time.monotonic())
    return left if at_most is None else min(left, at_most)


def sleep_until(
    ledger: Ledger, signal: Signal, deadline: datetime | None, leave_at: float | None
) -> Flow[None]:
    """Sleep until the signal is set, `leave_at` comes, or the ledger's clock passes `deadline`."""
    left = None
    if deadline:
        left = (deadline - (yield from query(ledger.now))).total_seconds()
        left = left + 0.005 if left > 0 else RETRY / 5
    yield Sleep(signal, time_left(leave_at, left))


def next_change(
    ledger: Ledger, call: Call, leave_at: float | None, *, at_once: bool = False
) -> Flow[Call]:
    """Wait for the call to change or for `leave_at`, and return it. Ledger errors are retried.

    With `at_once`, return the first successful read.
    """
    signal = Signal()
    with ledger.subscribe(call.id, signal.notify):
        while True:
            try:
                latest = yield from query(ledger.calls.get, call.id)
                if at_once or latest.version != call.version or time_left(leave_at) == 0:
                    return latest
                deadline = latest.deadline
                del latest  # thousands of calls may be waiting, so don't keep a second copy
                yield from sleep_until(ledger, signal, deadline, leave_at)
            except LedgerError:
                if time_left(leave_at) == 0:
                    raise
                yield Sleep(signal, time_left(leave_at, RETRY))


def answered(
    ledger: Ledger, first_pending: Callable[[], list[Request]], wait: float | None
) -> Flow[bool]:
    """Whether a chat has no pending requests, waiting up to `wait` for that.

    It subscribes to one pending request at a time, so that other chats' events don't wake it.
    """
    leave_at = leaving_time(wait)
    signal = Signal()
    while True:
        try:
            pending = yield from query(first_pending)
            if not pending or time_left(leave_at) == 0:
                return not pending
            with ledger.subscribe(pending[0].call_id, signal.notify):
                request = yield from query(ledger.requests.get, pending[0].id)
                if request.state == "pending":
                    yield from sleep_until(ledger, signal, request.expires_at, leave_at)
        except LedgerError:
            if time_left(leave_at) == 0:
                raise
            yield Sleep(signal, RETRY)


def how_to_answer(request: Request, url: str) -> str:
    short = request.id[:SHORT_ID]
    lines = [f"Waiting for approval: {visible(request.summary)}"]
    if request.message:
        lines.append(f"  It asks: {visible(request.message)}")
    lines += [f"  Asking again: {visible(change)}" for change in request.changes]
    lines.append(
        f"  In another terminal: sayso approve {short}  |  sayso deny {short}  |  sayso watch"
    )
    if request.explanation and request.explanation.always:
        lines.append(f"  With --always: {visible(request.explanation.always)}")
    if url != default_url():
        setting = visible(how_to_set("SAYSO_URL", without_password(url)))
        lines.append(f"  There, first run: {setting}")
    return "\n".join(lines)


def announce(request: Request, url: str) -> None:
    warn(how_to_answer(request, url))


def warn(text: str) -> None:
    """Print to the terminal if there is one, and otherwise log a warning."""
    if sys.stderr is not None and sys.stderr.isatty():
        print(text, file=sys.stderr, flush=True)
    else:
        import logging

        logging.getLogger("sayso").warning("%s", text)
