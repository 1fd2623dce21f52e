"""The stop switch, as the ledger keeps it."""

import msgspec

from .._core import pauses
from .._core.change import Change
from .._core.errors import NotFound
from .._core.model import Call, Pause, State
from .._core.values import canonical
from .._store.queries import Transaction
from . import changelog
from .ledger import Ledger

_BATCH = 200
_decode = msgspec.json.Decoder(Pause).decode


def in_force(transaction: Transaction) -> list[Pause]:
    return [_decode(record) for (record,) in transaction.select_rare("SELECT record FROM pauses")]


def over(transaction: Transaction, call: Call) -> Pause | None:
    """The pause that keeps this call from starting."""
    if pauses.covering(in_force(transaction), call) is None:
        return None
    transaction.lock("pauses")  # or a lift could pass this call by, and leave it held
    return pauses.covering(in_force(transaction), call)


def begin(transaction: Transaction, pause: Pause) -> Pause:
    """The same pause again stays its first maker's, who alone may lift it."""
    transaction.lock("pauses")
    if standing := _exactly(transaction, pause.agent, pause.tool):
        return standing
    transaction.change(
        "INSERT INTO pauses (scope, record) VALUES (?, ?)",
        (_scope(pause.agent, pause.tool), msgspec.json.encode(pause).decode()),
    )
    data = {"agent": pause.agent, "tool": pause.tool, "reason": pause.reason}
    changelog.record(transaction, "pause_began", pause.by, **data)
    return pause


def lift(ledger: Ledger, agent: str | None, tool: str | None, by: str) -> Pause:
    with ledger.store.write() as transaction:
        transaction.lock("pauses")
        standing = in_force(transaction)
        if lifted := _exactly(transaction, agent, tool):
            transaction.change("DELETE FROM pauses WHERE scope = ?", (_scope(agent, tool),))
            changelog.record(transaction, "pause_lifted", by, agent=agent, tool=tool)
    _release(ledger)  # also with nothing to lift, to finish a lift that was cut off
    if lifted is None:
        others = "; ".join(map(pauses.describe_pause, standing))
        raise NotFound(f"No such pause. Paused now: {others}." if others else "Nothing is paused.")
    return lifted


def _release(ledger: Ledger) -> None:
    def reconsider(transaction: Transaction, change: Change) -> None:
        pauses.hold(change, over(transaction, change.call))

    before = None
    while True:
        with ledger.store.read() as reading:
            calls = reading.calls(state=State.APPROVED, before=before, limit=_BATCH)
        for call in calls:
            if call.pause:
                ledger.transact(call.id, reconsider)
        if len(calls) < _BATCH:
            return
        before = calls[-1].id


def _exactly(transaction: Transaction, agent: str | None, tool: str | None) -> Pause | None:
    return next((p for p in in_force(transaction) if (p.agent, p.tool) == (agent, tool)), None)


def _scope(agent: str | None, tool: str | None) -> str:
    return canonical([agent, tool])
