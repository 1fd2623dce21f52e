"""Each chat's count of pending requests, kept as calls are saved so that reading it is cheap."""

from datetime import UTC, datetime
from typing import TYPE_CHECKING, Any

from sayso._core.lifecycle.change import Change
from sayso._core.model.call import State
from sayso._core.record import Record

if TYPE_CHECKING:
    from .calls import Transaction

# A chat has one row for each agent in it, and one under this name for all of them.
_EVERYONE = ""
_COLUMNS = "id, pending, created_at, updated_at"


class Chat(Record, frozen=True, kw_only=True):
    id: str
    title: str
    status: str
    pending_approval_count: int
    created_at: datetime
    updated_at: datetime


def count(transaction: "Transaction", change: Change) -> None:
    call, before = change.call, change.before
    step = (call.state is State.PENDING) - (before.state is State.PENDING)
    if step or before.state is State.PROPOSED:
        assert call.chat_id
        add_pending(transaction, call.agent, call.chat_id, step, change.now)


def add_pending(
    transaction: "Transaction", agent: str, chat_id: str, step: int, now: datetime
) -> None:
    row = (chat_id, step, int(step > 0), now.timestamp(), now.timestamp())
    transaction.defer(
        "INSERT INTO chats (agent, id, pending, is_waiting, created_at, updated_at)"
        " VALUES (?, ?, ?, ?, ?, ?), (?, ?, ?, ?, ?, ?) ON CONFLICT (agent, id) DO UPDATE SET"
        " pending = chats.pending + excluded.pending, updated_at = excluded.updated_at,"
        " is_waiting = CASE WHEN chats.pending + excluded.pending > 0 THEN 1 ELSE 0 END",
        (_EVERYONE, *row, agent, *row),
    )


def page(transaction: "Transaction", agent: str | None, offset: int, limit: int) -> list[Chat]:
    """Those that wait for someone come first, and then the latest."""
    rows = transaction.select(
        f"SELECT {_COLUMNS} FROM chats WHERE agent = ?"
        " ORDER BY is_waiting DESC, updated_at DESC LIMIT ? OFFSET ?",
        (agent or _EVERYONE, limit, offset),
    )
    return [chat_of(row) for row in rows]


def find(transaction: "Transaction", agent: str | None, chat_id: str) -> Chat | None:
    sql = f"SELECT {_COLUMNS} FROM chats WHERE agent = ? AND id = ?"
    return next(map(chat_of, transaction.select(sql, (agent or _EVERYONE, chat_id))), None)


def chat_of(row: Any) -> Chat:
    chat_id, pending, created_at, updated_at = row
    return Chat(
        id=chat_id,
        title=chat_id,
        status="running" if pending else "idle",
        pending_approval_count=pending,
        created_at=datetime.fromtimestamp(created_at, UTC),
        updated_at=datetime.fromtimestamp(updated_at, UTC),
    )
