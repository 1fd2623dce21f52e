"""Storing pauses, and finding the one that applies to a call."""

import msgspec

from sayso._core.lifecycle.change import Change
from sayso._core.lifecycle.claim import hold_for_pause
from sayso._core.model.call import Call, Pause
from sayso._core.rules import pauses
from sayso._core.rules.quorum import folded
from sayso._core.values import canonical
from sayso._store.transaction import Transaction

from . import changelog
from .sql import to_json

_decode = msgspec.json.Decoder(Pause).decode


def in_force(transaction: Transaction) -> list[Pause]:
    return [_decode(record) for (record,) in transaction.select("SELECT record FROM pauses")]


def over(transaction: Transaction, call: Call) -> Pause | None:
    """The pause that keeps this call from starting."""
    if pauses.covering(in_force(transaction), call) is None:
        return None
    transaction.lock("pauses")  # without it, a concurrent lift could miss this call
    return pauses.covering(in_force(transaction), call)


def apply(transaction: Transaction, change: Change) -> None:
    """Put an approved call under the pause that covers it, or release it if none does."""
    hold_for_pause(change, over(transaction, change.call))


def begin(transaction: Transaction, pause: Pause) -> Pause:
    """Store a pause. Each person's is separate, so lifting one does not lift another's."""
    transaction.lock("pauses")
    for earlier in on_scope(transaction, pause.agent, pause.tool).values():
        if earlier.by == pause.by:
            return earlier
    transaction.change(
        "INSERT INTO pauses (scope, record) VALUES (?, ?)",
        (canonical([pause.agent, pause.tool, pause.by]), to_json(pause)),
    )
    data = {"agent": pause.agent, "tool": pause.tool, "reason": pause.reason}
    changelog.record(transaction, "pause_began", pause.by, **data)
    return pause


def remove(transaction: Transaction, key: str) -> None:
    transaction.change("DELETE FROM pauses WHERE scope = ?", (key,))


def on_scope(transaction: Transaction, agent: str | None, tool: str | None) -> dict[str, Pause]:
    """The pauses that were made with this agent and tool, by the keys of their rows."""
    rows = transaction.select("SELECT scope, record FROM pauses")
    every = {key: _decode(record) for key, record in rows}
    return {
        k: each for k, each in every.items() if _scope(each.agent, each.tool) == _scope(agent, tool)
    }


def _scope(agent: str | None, tool: str | None) -> tuple[str, str]:
    return folded(agent or "*"), folded(tool or "*")
