"""Waiting until a paused chat can go on."""

from sayso._contract.ledger import Ledger
from sayso._core.errors import LedgerError

from .running.flow import Flow, Signal, Sleep, query
from .running.waiting import RETRY, leaving_time, sleep_until, time_left


def answered(ledger: Ledger, chat: str, wait: float | None) -> Flow[bool]:
    """Watches one pending request at a time, so other chats' traffic wakes nobody."""
    leave_at = leaving_time(wait)
    bell = Signal()
    while True:
        try:
            pending = yield from query(ledger.requests.list, chat=chat, limit=1)
            if not pending or time_left(leave_at) == 0:
                return not pending
            with ledger.subscribe(pending[0].call_id, bell.ring):
                request = yield from query(ledger.requests.get, pending[0].id)
                if request.state == "pending":
                    yield from sleep_until(ledger, bell, request.expires_at, leave_at)
        except LedgerError:
            if time_left(leave_at) == 0:
                raise
            yield Sleep(bell, RETRY)
