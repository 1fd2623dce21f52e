"""The queue of submitted calls that may run now, and the workers that can run them.

Taking a call only keeps other workers from checking it too. The claim decides who runs it. In the
tables, a queued call is an `offer` and a tool's version is its `edition`.
"""

from collections.abc import Mapping

from msgspec.structs import replace

from sayso._core.lifecycle.change import Change
from sayso._core.lifecycle.claim import is_claimable, version_of_tool
from sayso._core.model.call import Call, State
from sayso._store.transaction import Transaction

from .tenancy import own, unconfined

# During a rolling deploy, an old worker's claim would send a newer call back for approval. So a
# worker takes a call made for another version of its tool only if no worker has that version.
_OPEN_TO_WORKER = """
    SELECT o.call_id FROM offers o
    WHERE o.agent = ? AND o.taken_until <= ? AND o.expires_at > ? AND EXISTS (
        SELECT 1 FROM workers mine
        WHERE mine.id = ? AND mine.agent = o.agent AND mine.tool = o.tool
        AND mine.tenant IN ('', o.tenant) AND (
            mine.edition = o.edition OR NOT EXISTS (
                SELECT 1 FROM workers w WHERE w.agent = o.agent AND w.tool = o.tool
                AND w.tenant IN ('', o.tenant) AND w.edition = o.edition AND w.present_until > ?
            )
        )
    ) ORDER BY o.offered_at LIMIT ?
"""
_MIN_BACKOFF, _MAX_BACKOFF = 1.0, 300.0


def update(transaction: Transaction, change: Change) -> None:
    """Keep a submitted call in the queue for as long as it can be claimed."""
    call = change.call
    if _is_offered(change.before):
        transaction.defer("DELETE FROM offers WHERE call_id = ?", (call.id,))
    if _is_offered(call):
        assert call.expires_at
        version = version_of_tool(call.definition, call.schema_hash, call.guards)
        times = (change.now.timestamp(), call.expires_at.timestamp(), _retry_time(change))
        transaction.defer(
            "INSERT INTO offers (call_id, agent, tool, edition, offered_at, expires_at,"
            " taken_until, tenant) VALUES (?, ?, ?, ?, ?, ?, ?, ?)",
            (call.id, call.agent, call.name, version, *times, call.tenant or ""),
        )


def open_to(transaction: Transaction, agent: str, worker: str, limit: int) -> list[str]:
    """The ids of the calls that this worker could take, the longest waiting first."""
    return _open_to(transaction, _OPEN_TO_WORKER, agent, worker, limit)


def take(
    transaction: Transaction, agent: str, worker: str, limit: int, seconds: float
) -> list[str]:
    taken = _open_to(transaction, _OPEN_TO_WORKER + transaction.skip_locked, agent, worker, limit)
    until = transaction.now().timestamp() + seconds
    for call_id in taken:
        transaction.defer("UPDATE offers SET taken_until = ? WHERE call_id = ?", (until, call_id))
    return taken


def heartbeat(
    transaction: Transaction, agent: str, worker: str, tools: Mapping[str, str], seconds: float
) -> None:
    """Record that a worker has these versions of these tools for the next `seconds`."""
    transaction = own(transaction)
    transaction.lock(f"worker {agent} {worker}")
    transaction.defer("DELETE FROM workers WHERE agent = ? AND id = ?", (agent, worker))
    until = transaction.now().timestamp() + seconds
    for tool, version in tools.items():
        transaction.defer(
            "INSERT INTO workers (tenant, agent, tool, id, edition, present_until)"
            " VALUES (?, ?, ?, ?, ?, ?)",
            (transaction.tenant or "", agent, tool, worker, version, until),
        )


def prune(transaction: Transaction, agent: str) -> None:
    """Delete the rows of workers and queued calls that expired over a day ago."""
    yesterday = transaction.now().timestamp() - 86400
    transaction.lock(f"workers of {agent}")
    for table, column in (("workers", "present_until"), ("offers", "expires_at")):
        transaction.defer(
            f"DELETE FROM {table} WHERE agent = ? AND {column} < ?", (agent, yesterday)
        )


def mark_waiting(transaction: Transaction, calls: list[Call]) -> list[Call]:
    """Set `waiting_for_worker` on each call that could run now if a worker had its tool."""
    waiting = [call for call in calls if call.state is State.APPROVED and _is_offered(call)]
    if not waiting:
        return calls
    # A worker without a tenant runs the calls of all.
    sql = (
        "SELECT 1 FROM workers WHERE agent = ? AND tool = ? AND tenant IN ('', ?)"
        " AND present_until > ? LIMIT 1"
    )
    now = transaction.now().timestamp()
    needs = {call.id: (call.agent, call.name, call.tenant or "") for call in waiting}
    workers = unconfined(transaction)
    missing = {tool for tool in set(needs.values()) if not workers.select(sql, (*tool, now))}
    stranded = {call_id for call_id, tool in needs.items() if tool in missing}
    return [replace(c, waiting_for_worker=True) if c.id in stranded else c for c in calls]


def _is_offered(call: Call) -> bool:
    return call.submitted and is_claimable(call, None)


def _retry_time(change: Change) -> float:
    """When a rerun may start.

    After a tool reports "unknown", back off for as long as it has tried so far. A lost lease has
    already caused a delay, so that rerun starts at once.
    """
    call, lease_until = change.call, change.before.lease_until
    if call.state is not State.UNKNOWN or (lease_until and lease_until <= change.now):
        return 0
    tried_for = (change.now - (call.started_at or change.now)).total_seconds()
    return change.now.timestamp() + min(max(tried_for, _MIN_BACKOFF), _MAX_BACKOFF)


def _open_to(transaction: Transaction, sql: str, agent: str, worker: str, limit: int) -> list[str]:
    now = transaction.now().timestamp()
    return [found for (found,) in transaction.select(sql, (agent, now, now, worker, now, limit))]
