"""How a ledger stands, by queries that stay quick however long its history is."""

from typing import NamedTuple

from sayso._core.lifecycle.transitions import EXECUTING, WAITING
from sayso._core.model.call import State
from sayso._ledger.database import Ledger
from sayso._ledger.tables import outbox, pauses

_OPEN = "SELECT state, COUNT(*) FROM calls WHERE deadline IS NOT NULL GROUP BY state"
_UNKNOWN = "SELECT COUNT(*) FROM calls WHERE state = 'unknown'"


class Vitals(NamedTuple):
    calls: dict[str, int]  # by state, of those that have not ended
    oldest_pending: float  # seconds
    unsigned_entries: int  # that no checkpoint lists yet
    pauses: int
    notices: dict[str, tuple[int, int]]  # by channel: waiting, and failed


def vitals(ledger: Ledger) -> Vitals:
    ledger.sweep()  # a lease that lapsed is an unknown outcome
    ledger.store.order_journal()
    with ledger.store.read() as reading:
        calls = {state.value: 0 for state in sorted(WAITING | EXECUTING)}
        calls |= dict(reading.select(_OPEN))
        [(calls[State.UNKNOWN.value],)] = reading.select(_UNKNOWN)
        now, oldest = reading.now(), reading.requests(limit=1)
        signed = reading.last_checkpoint()
        return Vitals(
            calls=calls,
            oldest_pending=(now - oldest[0].created_at).total_seconds() if oldest else 0,
            unsigned_entries=max(0, reading.last_entry() - (signed.last_entry if signed else 0)),
            pauses=len(pauses.in_force(reading)),
            notices=outbox.backlog(reading),
        )
