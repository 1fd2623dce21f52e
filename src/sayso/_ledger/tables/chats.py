"""Each chat's count of pending requests, kept as calls are saved so that reading it is cheap."""

from datetime import UTC, datetime
from typing import Any

from sayso._contract.records import Chat
from sayso._core.lifecycle.change import Change
from sayso._core.model.call import State
from sayso._store.transaction import Transaction

from .sql import Viewer, Where
from .tenancy import by_tenant

# A chat has one row for each agent in it, and one under this name for all of them.
EVERYONE = ""


def update(transaction: Transaction, change: Change) -> None:
    call, before = change.call, change.before
    step = int(call.state is State.PENDING) - int(before.state is State.PENDING)
    if step or before.state is State.PROPOSED:
        assert call.chat_id
        add_pending(transaction, call.tenant or "", call.agent, call.chat_id, step, change.now)


def add_pending(
    transaction: Transaction, tenant: str, agent: str, chat_id: str, step: int, now: datetime
) -> None:
    row = (chat_id, tenant, step, int(step > 0), now.timestamp(), now.timestamp())
    transaction.defer(
        "INSERT INTO chats (agent, id, tenant, pending, is_waiting, created_at, updated_at)"
        " VALUES (?, ?, ?, ?, ?, ?, ?), (?, ?, ?, ?, ?, ?, ?)"
        " ON CONFLICT (agent, id, tenant) DO UPDATE SET"
        " pending = chats.pending + excluded.pending, updated_at = excluded.updated_at,"
        " is_waiting = CASE WHEN chats.pending + excluded.pending > 0 THEN 1 ELSE 0 END",
        (EVERYONE, *row, agent, *row),
    )


def newest(
    transaction: Transaction,
    viewer: Viewer,
    chat_id: str | None = None,
    *,
    offset: int = 0,
    limit: int = 1,
    only_waiting: bool = False,
) -> list[Chat]:
    """A page of chats, those with pending requests first. Counts cover only what `viewer` sees."""
    requests, calls = Where(), Where()
    pending, has_call = "h.pending", "1 = 1"
    if viewer.names:
        requests.add("r.chat_id = h.id AND r.state = 'pending'")
        requests.visible_to(transaction, viewer, "r.call_id")
        requests.add(by_tenant(transaction, "r.tenant"))
        calls.add(by_tenant(transaction, "c.tenant"))
        calls.add("c.chat_id = h.id")
        calls.visible_to(transaction, viewer, "c.id")
        pending = f"(SELECT COUNT(*) FROM requests r {requests})"
        has_call = f"EXISTS (SELECT 1 FROM calls c {calls})"

    def latest(condition: str, *values: object) -> list[Chat]:
        """The chats that meet a condition, in index order so that only one page is counted."""
        where = Where("h.agent = ?", viewer.agent or EVERYONE)
        where.add(by_tenant(transaction, "h.tenant") if chat_id is None else "1 = 1")
        where.add(condition, *values)
        where.given("h.id = ?", chat_id)
        rows = transaction.select(
            f"SELECT h.id, h.tenant, {pending}, h.created_at, h.updated_at FROM chats h {where}"
            " ORDER BY h.updated_at DESC LIMIT ?",
            (*requests.values, *where.values, offset + limit),
        )
        return [_chat_of(row) for row in rows]

    found = latest(f"h.is_waiting = 1 AND {pending} > 0", *requests.values)
    if len(found) < offset + limit and not only_waiting:
        waits_for_others = f"h.is_waiting = 1 AND {pending} = 0 AND {has_call}"
        rest = latest(waits_for_others, *requests.values, *calls.values)
        rest += latest(f"h.is_waiting = 0 AND {has_call}", *calls.values)
        known = {(chat.tenant, chat.id) for chat in found}  # one may change between the queries
        others = {key: chat for chat in rest if (key := (chat.tenant, chat.id)) not in known}
        found += sorted(others.values(), key=lambda chat: chat.updated_at, reverse=True)
    return found[offset : offset + limit]


def _chat_of(row: Any) -> Chat:
    chat_id, tenant, pending, created_at, updated_at = row
    return Chat(
        id=chat_id,
        tenant=tenant or None,
        title=chat_id,
        status="running" if pending else "idle",
        pending_approval_count=pending,
        created_at=datetime.fromtimestamp(created_at, UTC),
        updated_at=datetime.fromtimestamp(updated_at, UTC),
    )
