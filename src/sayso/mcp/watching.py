"""Waiting for a call to change in the ledger."""

import contextlib
import time
from datetime import UTC, datetime

from .._core.errors import LedgerError
from .._core.model import Call
from .._gate.effects import Bell, adrive, query
from .._service.protocol import Service

_RETRY = 0.5


async def next_version(service: Service, call: Call, patience: float | None = None) -> Call | None:
    """The call once it has changed, or None if it has not in that time."""
    leave_at, bell = None if patience is None else time.monotonic() + patience, Bell()
    with service.subscribe(call.id, bell.ring):
        while True:
            pause = _RETRY
            with contextlib.suppress(LedgerError):
                latest = await adrive(query(service.call, call.id))
                if latest.version != call.version:
                    return latest
                pause = _until(latest.deadline)
            if leave_at is not None:
                pause = min(pause, leave_at - time.monotonic())
                if pause <= 0:
                    return None
            await bell.await_(pause)


def _until(deadline: datetime | None) -> float:
    left = (deadline - datetime.now(UTC)).total_seconds() if deadline else 0
    return left + 0.005 if left > 0 else _RETRY  # the ledger's clock is the one that counts
