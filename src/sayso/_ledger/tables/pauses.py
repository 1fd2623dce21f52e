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
from .tenancy import unconfined, within

_decode = msgspec.json.Decoder(Pause).decode


_ALL_TENANTS = "*"  # in the `tenant` column; no tenant can have this name


def in_force(transaction: Transaction) -> list[Pause]:
    """The pauses on the calls that the transaction sees."""
    if not transaction.sees_all:
        return list(_on_tenant(transaction, transaction.tenant).values())
    return [_decode(record) for (record,) in transaction.select("SELECT record FROM pauses")]


def _on_tenant(transaction: Transaction, tenant: str | None) -> dict[str, Pause]:
    """A tenant's own pauses and the operator's, by the keys of their rows."""
    sql = "SELECT scope, record FROM pauses WHERE tenant = ?"
    rows = unconfined(transaction).select(f"{sql} UNION ALL {sql}", (_ALL_TENANTS, tenant or ""))
    return {key: _decode(record) for key, record in rows}


def over(transaction: Transaction, call: Call) -> Pause | None:
    """The pause that keeps this call from starting."""
    if pauses.covering(_on_tenant(transaction, call.tenant).values(), call) is None:
        return None
    transaction.lock("pauses")  # without it, a concurrent lift could miss this call
    return pauses.covering(_on_tenant(transaction, call.tenant).values(), call)


def apply(transaction: Transaction, change: Change) -> None:
    """Put an approved call under the pause that covers it, or release it if none does."""
    hold_for_pause(change, over(transaction, change.call))


def begin(transaction: Transaction, pause: Pause) -> Pause:
    """Store a pause. Each person's is separate, so lifting one does not lift another's."""
    transaction.lock("pauses")
    transaction = within(transaction, pause.tenant)
    for earlier in on_scope(transaction, pause.agent, pause.tool).values():
        if (earlier.by, earlier.tenant) == (pause.by, pause.tenant):
            if earlier.all_tenants or not pause.all_tenants:
                return earlier
            remove(transaction, _key_of(earlier))
    tenant = _ALL_TENANTS if pause.all_tenants else pause.tenant or ""
    transaction.change(
        "INSERT INTO pauses (tenant, scope, record) VALUES (?, ?, ?)",
        (tenant, _key_of(pause), to_json(pause)),
    )
    data = {"agent": pause.agent, "tool": pause.tool, "reason": pause.reason}
    changelog.record(transaction, "pause_began", pause.by, **data)
    return pause


def _key_of(pause: Pause) -> str:
    return canonical([pause.agent, pause.tool, pause.by, *filter(None, [pause.tenant])])


def remove(transaction: Transaction, key: str) -> None:
    unconfined(transaction).change("DELETE FROM pauses WHERE scope = ?", (key,))


def on_scope(transaction: Transaction, agent: str | None, tool: str | None) -> dict[str, Pause]:
    """The pauses that were made with this agent and tool, by the keys of their rows."""
    every = _on_tenant(transaction, transaction.tenant)
    return {
        k: each for k, each in every.items() if _scope(each.agent, each.tool) == _scope(agent, tool)
    }


def _scope(agent: str | None, tool: str | None) -> tuple[str, str]:
    return folded(agent or "*"), folded(tool or "*")
