"""Sleeping until a call changes, its deadline passes, or the caller's time is up."""

import time
from datetime import datetime

from sayso._contract.ledger import Ledger
from sayso._core.errors import LedgerError
from sayso._core.model.call import Call
from sayso._gate.flow import Flow, Signal, Sleep, query

RETRY = 0.5  # seconds before another look at a ledger that gave no answer, or no new one


def leaving_time(wait: float | None) -> float | None:
    """The `leave_at` of a caller that stays for `wait` seconds. None stays for good."""
    return None if wait is None else time.monotonic() + wait


def time_left(leave_at: float | None, at_most: float | None = None) -> float | None:
    if leave_at is None:
        return at_most
    left = max(0.0, leave_at - time.monotonic())
    return left if at_most is None else min(left, at_most)


def sleep_until(
    ledger: Ledger, signal: Signal, deadline: datetime | None, leave_at: float | None
) -> Flow[None]:
    """Until the signal rings, it is time to leave, or the ledger's clock passes the deadline."""
    left = None
    if deadline:
        left = (deadline - (yield from query(ledger.now))).total_seconds()
        left = left + 0.005 if left > 0 else RETRY / 5
    yield Sleep(signal, time_left(leave_at, left))


def next_change(
    ledger: Ledger, call: Call, leave_at: float | None, *, at_once: bool = False
) -> Flow[Call]:
    """The call once it has moved on, or as it stands at `leave_at`. It outlasts an outage.

    With `at_once`, the first reading will do.
    """
    signal = Signal()
    with ledger.subscribe(call.id, signal.ring):
        while True:
            try:
                latest = yield from query(ledger.calls.get, call.id)
                if at_once or latest.version != call.version or time_left(leave_at) == 0:
                    return latest
                deadline = latest.deadline
                del latest  # thousands may be waiting, and each would keep a second copy
                yield from sleep_until(ledger, signal, deadline, leave_at)
            except LedgerError:
                if time_left(leave_at) == 0:
                    raise
                yield Sleep(signal, time_left(leave_at, RETRY))


def answered(ledger: Ledger, chat: str, wait: float | None) -> Flow[bool]:
    """Watches one pending request at a time, so other chats' traffic wakes nobody."""
    leave_at = leaving_time(wait)
    signal = Signal()
    while True:
        try:
            pending = yield from query(ledger.requests.list, chat=chat, limit=1)
            if not pending or time_left(leave_at) == 0:
                return not pending
            with ledger.subscribe(pending[0].call_id, signal.ring):
                request = yield from query(ledger.requests.get, pending[0].id)
                if request.state == "pending":
                    yield from sleep_until(ledger, signal, request.expires_at, leave_at)
        except LedgerError:
            if time_left(leave_at) == 0:
                raise
            yield Sleep(signal, RETRY)
