"""Waiting until a paused chat can go on."""

import time
from datetime import UTC, datetime

from .._core.errors import LedgerError
from .._service.protocol import Service
from .effects import Bell, Flow, Sleep, query

_RETRY = 0.5


def answered(service: Service, chat: str, wait: float | None) -> Flow[bool]:
    """Watches one pending request at a time, so other chats' traffic wakes nobody."""
    leave_at = float("inf") if wait is None else time.monotonic() + wait
    bell = Bell()
    while True:
        try:
            pending = yield from query(service.requests, chat=chat, limit=1)
            if not pending or time.monotonic() >= leave_at:
                return not pending
            with service.subscribe(pending[0].call_id, bell.ring):
                request = yield from query(service.request, pending[0].id)
                if request.state == "pending":
                    to_expiry = (request.expires_at - datetime.now(UTC)).total_seconds()
                    left = max(0.0, leave_at - time.monotonic())
                    yield Sleep(bell, min(left, max(to_expiry, _RETRY)))
        except LedgerError:
            if time.monotonic() >= leave_at:
                raise
            yield Sleep(bell, _RETRY)
