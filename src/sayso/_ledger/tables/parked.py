"""Parked runs. Being ready or stuck is worked out at each read, so no event can be missed."""

from datetime import UTC, datetime
from typing import Any

from sayso._contract.parking import Holder, ParkedRun, SavedRun, Status
from sayso._store.transaction import Transaction

from .chats import EVERYONE
from .sql import Viewer, Where

_CUT_OFF = "its process stopped while it went on"
_LOOPING = "its handler parked it again with nothing to wait for"
_STATUS = "CASE WHEN p.status = 'running' AND p.lease_until <= ? THEN 'stuck' ELSE p.status END"
_HAS_NO_PENDING = """NOT EXISTS (
    SELECT 1 FROM requests r WHERE r.state = 'pending' AND r.chat_id = p.chat_id
    AND r.tenant = p.tenant
    AND (p.user_name = '' OR r.user_name IS NULL OR r.user_name = p.user_name)
)"""
# A run is ready if its chat has no pending request, and no handler is at work on that chat.
_IS_READY = f"""p.status = 'waiting' AND {_HAS_NO_PENDING} AND NOT EXISTS (
    SELECT 1 FROM parked q WHERE q.chat_id = p.chat_id AND q.tenant = p.tenant
    AND q.agent = p.agent AND q.user_name = p.user_name AND q.lease_until > ?
)"""
# A run is idle if its chat has had no new call, request or answer since it began to wait.
_IS_IDLE = f"""p.status = 'waiting' AND {_HAS_NO_PENDING} AND NOT EXISTS (
    SELECT 1 FROM chats h WHERE h.agent = '{EVERYONE}' AND h.id = p.chat_id AND h.tenant = p.tenant
    AND h.updated_at >= p.parked_at
)"""
# The tenant with the fewest handlers at work goes first, so that a flood delays no other tenant.
_IN_TURNS = """ROW_NUMBER() OVER (PARTITION BY p.tenant ORDER BY p.parked_at) + (
    SELECT COUNT(*) FROM parked q
    WHERE q.status = 'running' AND q.agent = p.agent AND q.tenant = p.tenant
), p.parked_at"""


def lock_name(agent: str, chat_id: str) -> str:
    """The lock under which a chat's parked runs change."""
    return f"parked {agent} {chat_id}"


def find(
    transaction: Transaction,
    viewer: Viewer,
    *,
    prefix: str | None = None,
    status: Status | None = None,
    limit: int,
) -> list[ParkedRun]:
    """The runs that a viewer may see. An approver sees those of chats in which they see a call."""
    where = Where()
    where.given("p.agent = ?", viewer.agent)
    if prefix:
        where.add("p.id >= ? AND p.id < ?", prefix, prefix + "g")
    if status:
        where.add(
            "p.status = 'waiting'" if status == "waiting" else "p.status IN ('running', 'stuck')"
        )
        where.add(f"{_STATUS} = ?", transaction.now().timestamp(), status)
    if viewer.names:
        calls = Where("c.chat_id = p.chat_id AND c.agent = p.agent")
        calls.visible_to(transaction, viewer, "c.id")
        where.add(f"EXISTS (SELECT 1 FROM calls c {calls})", *calls.values)
    return _select(transaction, where, limit)


def ready(transaction: Transaction, agent: str, limit: int) -> list[ParkedRun]:
    where = Where(f"p.agent = ? AND {_IS_READY}", agent, transaction.now().timestamp())
    return _select(transaction, where, limit, _IN_TURNS)


def add(transaction: Transaction, parked_id: str, agent: str, saved: SavedRun, sealed: str) -> None:
    """Add a run, in place of any that waits in the same chat."""
    chat = (saved.tenant or "", agent, saved.chat_id, saved.user or "")
    now = transaction.now().timestamp()
    transaction.defer(
        "DELETE FROM parked WHERE tenant = ? AND agent = ? AND chat_id = ? AND user_name = ?"
        " AND status = 'waiting' AND lease_until <= ?",
        (*chat, now),
    )
    transaction.defer(
        "INSERT INTO parked (tenant, agent, chat_id, user_name, id, status, lease_until, parked_at,"
        " sealed) VALUES (?, ?, ?, ?, ?, 'waiting', 0, ?, ?)",
        (*chat, parked_id, now, sealed),
    )


def park_again(transaction: Transaction, holder: Holder, sealed: str) -> bool:
    """Replace a taken run's state. It keeps its lease, and begins to wait when its handler ends."""
    sql = (
        "UPDATE parked SET status = 'waiting', reason = NULL, sealed = ?"
        " WHERE id = ? AND run_id = ?"
    )
    return bool(transaction.change(sql, (sealed, holder.id, holder.run_id)))


def take(transaction: Transaction, holder: Holder, lease: float) -> bool:
    """Give a run to a handler, if it is still ready."""
    now = transaction.now().timestamp()
    if not _select(transaction, Where(f"p.id = ? AND {_IS_READY}", holder.id, now), 1):
        return False
    sql = "UPDATE parked SET status = 'running', run_id = ?, lease_until = ? WHERE id = ?"
    return bool(transaction.change(sql, (holder.run_id, now + lease, holder.id)))


def taken_by(transaction: Transaction, agent: str, run_id: str) -> list[tuple[str, str]]:
    """The id and the sealed state of each run that is held under this `run_id`."""
    return transaction.select(
        "SELECT id, sealed FROM parked WHERE status = 'running' AND agent = ? AND run_id = ?"
        " AND lease_until > ? ORDER BY parked_at",
        (agent, run_id, transaction.now().timestamp()),
    )


def renew(transaction: Transaction, holder: Holder, lease: float) -> None:
    sql = "UPDATE parked SET lease_until = ? WHERE id = ? AND run_id = ?"
    transaction.defer(sql, (transaction.now().timestamp() + lease, holder.id, holder.run_id))


def finish(transaction: Transaction, holder: Holder, error: str | None) -> None:
    """End a handler's hold on a run. If it has parked again, the new state stays either way."""
    held, values = "id = ? AND run_id = ?", (holder.id, holder.run_id)
    stick = f"UPDATE parked SET status = 'stuck', reason = ? WHERE {held}"
    if error is None:
        transaction.defer(f"DELETE FROM parked WHERE {held} AND status = 'running'", values)
    else:
        transaction.defer(f"{stick} AND status = 'running'", (error, *values))
    if _select(transaction, Where(f"p.id = ? AND {_IS_IDLE}", holder.id), 1):
        transaction.defer(stick, (_LOOPING, *values))
    transaction.defer(
        "UPDATE parked SET run_id = NULL, lease_until = 0,"
        f" parked_at = CASE status WHEN 'waiting' THEN ? ELSE parked_at END WHERE {held}",
        (transaction.now().timestamp(), *values),
    )


def retry(transaction: Transaction, parked_id: str) -> None:
    sql = "UPDATE parked SET status = 'waiting', reason = NULL, run_id = NULL WHERE id = ?"
    transaction.defer(sql, (parked_id,))


def delete(transaction: Transaction, parked_id: str) -> None:
    transaction.defer("DELETE FROM parked WHERE id = ?", (parked_id,))


def mark_all_stuck(transaction: Transaction, reason: str) -> None:
    sql = "UPDATE parked SET status = 'stuck', reason = ?, run_id = NULL, lease_until = 0"
    transaction.defer(sql, (reason,))


def erase_stuck(transaction: Transaction, before: datetime) -> int:
    """Delete the stuck runs that were parked before a time. The others are still to go on."""
    sql = "DELETE FROM parked WHERE status <> 'waiting' AND parked_at < ? AND lease_until <= ?"
    return transaction.change(sql, (before.timestamp(), transaction.now().timestamp()))


def _select(
    transaction: Transaction, where: Where, limit: int, order: str = "p.parked_at"
) -> list[ParkedRun]:
    rows = transaction.select(
        f"SELECT p.id, p.agent, p.tenant, p.user_name, p.chat_id, {_STATUS}, p.reason, p.parked_at"
        f" FROM parked p {where} ORDER BY {order} LIMIT ?",
        (transaction.now().timestamp(), *where.values, limit),
    )
    return [_run_of(row) for row in rows]


def _run_of(row: Any) -> ParkedRun:
    parked_id, agent, tenant, user, chat_id, status, reason, parked_at = row
    return ParkedRun(
        id=parked_id,
        agent=agent,
        tenant=tenant or None,
        user=user or None,
        chat_id=chat_id,
        status=status,
        reason=reason or (_CUT_OFF if status == "stuck" else None),
        parked_at=datetime.fromtimestamp(parked_at, UTC),
    )
