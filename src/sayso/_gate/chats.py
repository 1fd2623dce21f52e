"""Waiting until a paused chat can go on."""

from .._core.errors import LedgerError
from .._service.protocol import Service
from .effects import Bell, Flow, Sleep, query
from .waiting import RETRY, leaving_time, sleep_until, time_left


def answered(service: Service, chat: str, wait: float | None) -> Flow[bool]:
    """Watches one pending request at a time, so other chats' traffic wakes nobody."""
    leave_at = leaving_time(wait)
    bell = Bell()
    while True:
        try:
            pending = yield from query(service.requests, chat=chat, limit=1)
            if not pending or time_left(leave_at) == 0:
                return not pending
            with service.subscribe(pending[0].call_id, bell.ring):
                request = yield from query(service.request, pending[0].id)
                if request.state == "pending":
                    yield from sleep_until(service, bell, request.expires_at, leave_at)
        except LedgerError:
            if time_left(leave_at) == 0:
                raise
            yield Sleep(bell, RETRY)
