"""The stop switch, as the ledger keeps it."""

import msgspec

from sayso._core.errors import Forbidden, InvalidInput, NotFound
from sayso._core.model.call import Call, Pause, State
from sayso._core.rules import pauses
from sayso._core.rules.quorum import folded
from sayso._core.values import canonical
from sayso._ledger.database import Ledger

from . import changelog, tokens
from .calls import Transaction

_BATCH = 200
_RECENT_CALLS = 500  # whose names a new pause is compared with
_decode = msgspec.json.Decoder(Pause).decode


def in_force(transaction: Transaction) -> list[Pause]:
    return [_decode(record) for (record,) in transaction.select_rare("SELECT record FROM pauses")]


def over(transaction: Transaction, call: Call) -> Pause | None:
    """The pause that keeps this call from starting."""
    if pauses.covering(in_force(transaction), call) is None:
        return None
    transaction.lock("pauses")  # or a lift could pass this call by, and leave it held
    return pauses.covering(in_force(transaction), call)


def check_names(transaction: Transaction, agent: str | None, tool: str | None) -> None:
    if agent is None and tool is None:
        return
    recent = transaction.calls(limit=_RECENT_CALLS)
    agents = {name for call in recent for name in pauses.agent_names(call)}
    agents.update(token.name for token in tokens.all_live(transaction) if token.role == "agent")
    pauses.check_spelling(agent, agents, "agent")
    tools = {name for call in recent for name in pauses.tool_names(call)}
    pauses.check_spelling(tool, tools, "tool")


def begin(transaction: Transaction, pause: Pause) -> Pause:
    """Each person's pause stands by itself, so that one's lift does not end another's."""
    transaction.lock("pauses")
    for earlier in _on_scope(transaction, pause.agent, pause.tool).values():
        if earlier.by == pause.by:
            return earlier
    transaction.change(
        "INSERT INTO pauses (scope, record) VALUES (?, ?)",
        (canonical([pause.agent, pause.tool, pause.by]), msgspec.json.encode(pause).decode()),
    )
    data = {"agent": pause.agent, "tool": pause.tool, "reason": pause.reason}
    changelog.record(transaction, "pause_began", pause.by, **data)
    return pause


def lift(
    ledger: Ledger,
    agent: str | None,
    tool: str | None,
    by: str,
    made_by: str | None,
    *,
    may_lift_any: bool,
) -> Pause:
    """Lift the pause that `made_by` made: by default one's own, or else the only one."""
    with ledger.store.write() as transaction:
        transaction.lock("pauses")
        everything, found = in_force(transaction), _on_scope(transaction, agent, tool)
        chosen = {key: each for key, each in found.items() if each.by == (made_by or by)}
        chosen = chosen or ({} if made_by else found)
        makers = " and ".join(sorted(each.by for each in chosen.values()))
        if chosen and makers != by and not may_lift_any:
            raise Forbidden(f"Only {makers} or an admin may lift that pause.")
        if len(chosen) > 1:
            raise InvalidInput(f"{makers} each paused this. Say whose pause to lift: --made-by")
        for key in chosen:
            transaction.change("DELETE FROM pauses WHERE scope = ?", (key,))
            changelog.record(transaction, "pause_lifted", by, agent=agent, tool=tool, madeBy=makers)
    _release(ledger)  # also with nothing to lift, to finish a lift that was cut off
    if not chosen:
        others = "; ".join(map(pauses.describe_pause, everything))
        raise NotFound(f"No such pause. Paused now: {others}." if others else "Nothing is paused.")
    return next(iter(chosen.values()))


def apply(ledger: Ledger, call_id: str) -> Call:
    """Put an approved call under the pause that covers it, or release it if none does."""
    ledger.transact(
        call_id, lambda transaction, change: pauses.hold(change, over(transaction, change.call))
    )
    return ledger.current(call_id)


def _release(ledger: Ledger) -> None:
    before = None
    while True:
        with ledger.store.read() as reading:
            calls = reading.calls(state=State.APPROVED, before=before, limit=_BATCH)
        for call in calls:
            if call.pause:
                apply(ledger, call.id)
        if len(calls) < _BATCH:
            return
        before = calls[-1].id


def _on_scope(transaction: Transaction, agent: str | None, tool: str | None) -> dict[str, Pause]:
    """The pauses that were made with this agent and tool, by the keys of their rows."""
    rows = transaction.select("SELECT scope, record FROM pauses")
    every = {key: _decode(record) for key, record in rows}
    return {
        k: each for k, each in every.items() if _scope(each.agent, each.tool) == _scope(agent, tool)
    }


def _scope(agent: str | None, tool: str | None) -> tuple[str, str]:
    return folded(agent or "*"), folded(tool or "*")
