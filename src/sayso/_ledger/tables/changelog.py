"""The log of what changed besides calls (policy, people, tokens, grants, pauses) and of refusals.

Each record is listed in a signed checkpoint, as a call's events are, so writing one takes no lock.
Nothing here is ever erased: keep secrets and a call's arguments out of it.
"""

import logging
import threading
import time
import weakref
from datetime import datetime
from typing import Any

import msgspec

from sayso._core.errors import LedgerError
from sayso._core.ids import new_id
from sayso._core.record import Record
from sayso._core.values import truncate
from sayso._ledger import checkpoints
from sayso._receipts.export.period import Period
from sayso._store.base import Store

from . import changes
from .calls import Transaction

REFUSED = "refused"

_REFUSALS_A_MINUTE = 60
_LONGEST_DETAIL = 300
_log = logging.getLogger("sayso.changes")


class LoggedChange(Record, frozen=True, kw_only=True):
    number: int = 0  # its place in this ledger, for paging; not part of what is signed
    id: str
    at: datetime
    kind: str
    by: str | None
    data: dict[str, Any]


def record(transaction: Transaction, kind: str, by: str | None, /, **data: Any) -> None:
    """Log a change in the transaction that makes it."""
    now = transaction.now()
    entry = {"id": new_id(), "at": now, "kind": kind, "by": by, "data": data}
    changes.add(transaction, kind, now, msgspec.json.encode(entry).decode())
    checkpoints.schedule_all()


def refusal(store: Store, what: str, by: str | None, /, **data: Any) -> None:
    """Log that something was refused. Call it outside any transaction. It never raises.

    Strangers can cause refusals, so only so many of one kind are kept each minute. The next one
    that is kept says how many were left out. Those of known people are counted apart.
    """
    details = {name: _brief(value) for name, value in {"what": what, **data}.items()}
    by = by and _brief(by)
    _log.info("Refused: %s", details["what"], extra={"fields": {"by": by, **details}})
    with _quotas_lock:
        quota = _quotas.setdefault(store, _Quota())
        left_out = quota.take((details["what"], by))
    if left_out is None:
        return
    try:
        with store.write() as writing:
            record(writing, REFUSED, by, **details, **({"leftOut": left_out} if left_out else {}))
    except LedgerError as error:
        _log.error("A refusal could not be logged in the ledger: %s", error)


def read(
    store: Store, kind: str | None, period: Period, before: int | None, limit: int
) -> list[LoggedChange]:
    """The newest first."""
    with store.read() as reading:
        rows = changes.latest(reading, kind, period, before, limit)
    try:
        found = [msgspec.json.decode(row.record, type=LoggedChange) for row in rows]
    except msgspec.DecodeError:
        raise LedgerError("The change log holds a damaged record. Run: sayso verify") from None
    return [
        msgspec.structs.replace(change, number=row.seq)
        for change, row in zip(found, rows, strict=True)
    ]


def _brief(value: Any) -> Any:
    return truncate(value, _LONGEST_DETAIL) if isinstance(value, str) else value


class _Quota:
    def __init__(self) -> None:
        self._began = time.monotonic()
        self._taken: dict[object, int] = {}
        self._left_out = 0

    def take(self, kind: object) -> int | None:
        """How many were left out before this one, or None if this one is left out too."""
        if time.monotonic() - self._began > 60:
            self._began, self._taken = time.monotonic(), {}
        taken = self._taken.get(kind, 0)
        if taken >= _REFUSALS_A_MINUTE or sum(self._taken.values()) >= 10 * _REFUSALS_A_MINUTE:
            self._left_out += 1
            return None
        self._taken[kind] = taken + 1
        left_out, self._left_out = self._left_out, 0
        return left_out


_quotas: "weakref.WeakKeyDictionary[Store, _Quota]" = weakref.WeakKeyDictionary()
_quotas_lock = threading.Lock()
