"""Who may see each call, kept as requests are saved so that a query can filter by it."""

from datetime import datetime
from typing import TYPE_CHECKING

from sayso._core.lifecycle.change import Change
from sayso._core.model.call import Call, State
from sayso._core.model.decision import GROUP
from sayso._core.rules import escalation
from sayso._core.rules.quorum import is_open_to_all
from sayso._store.transaction import Statements

from .chats import Chat, chat_of

if TYPE_CHECKING:
    from .calls import Transaction

Viewer = tuple[str, ...]  # a person's name and their groups, as a rule would write them


def keep(transaction: "Transaction", change: Change) -> None:
    call, before = change.call, change.before
    is_new_call = before.state is State.PROPOSED
    if not (change.requests or is_new_call):
        return
    is_pending = call.state is State.PENDING
    is_same_request = before.request and call.request and before.request.id == call.request.id
    steps = escalation.escalations(call.request) if call.request else []
    if not is_new_call:
        transaction.defer("DELETE FROM audiences WHERE call_id = ?", (call.id,))
        if not (is_pending and is_same_request):
            transaction.defer("DELETE FROM escalations WHERE call_id = ?", (call.id,))
    reached = [step for step in steps if is_pending or step.at <= change.now]
    for name, since in _audience(call, reached).items():
        sql = "INSERT INTO audiences (call_id, name, since) VALUES (?, ?, ?)"
        transaction.defer(sql, (call.id, name, since))
    for step in reached:
        if step.at > change.now and not is_same_request:
            sql = "INSERT INTO escalations (call_id, due_at) VALUES (?, ?)"
            transaction.defer(sql, (call.id, step.at.timestamp()))


def _audience(call: Call, escalations: list[escalation.Prompt]) -> dict[str, float]:
    requirements = call.ruling.requirements
    if is_open_to_all(requirements):
        return {}
    audience = {name: step.at.timestamp() for step in reversed(escalations) for name in step.to}
    people = [call.user, *(decision.by for decision in call.decisions)]
    audience.update((name, 0) for name in people if name and not name.startswith(GROUP))
    audience.update((name, 0) for each in requirements for name in each.approvers)
    return audience


def seen_by(viewer: Viewer, call_id: str, now: datetime) -> tuple[str, list[object]]:
    """A condition on a call's id, whose column is named with its table, and the values for it."""
    rows = f"SELECT 1 FROM audiences a WHERE a.call_id = {call_id}"
    named = f"a.name IN ({', '.join('?' * len(viewer))}) AND a.since <= ?"
    return f"(NOT EXISTS ({rows}) OR EXISTS ({rows} AND {named}))", [*viewer, now.timestamp()]


def audience_now(transaction: Statements, call_id: str) -> frozenset[str] | None:
    """None where it is everyone."""
    sql = "SELECT name FROM audiences WHERE call_id = ? AND since <= ?"
    rows = transaction.select(sql, (call_id, transaction.now().timestamp()))
    return frozenset(name for (name,) in rows) or None


def chats_seen_by(
    transaction: Statements,
    viewer: Viewer,
    chat_id: str | None = None,
    *,
    offset: int = 0,
    limit: int = 1,
    only_waiting: bool = False,
) -> list[Chat]:
    """The chats with a call that the viewer may see, counting only the requests that they may."""
    sees_request, values = seen_by(viewer, "r.call_id", transaction.now())
    sees_call, again = seen_by(viewer, "c.id", transaction.now())
    pending = (
        "(SELECT COUNT(*) FROM requests r"
        f" WHERE r.chat_id = h.id AND r.state = 'pending' AND {sees_request})"
    )
    has_call = f"EXISTS (SELECT 1 FROM calls c WHERE c.chat_id = h.id AND {sees_call})"

    def latest(count: str, condition: str, *values: object) -> list[Chat]:
        """In the order of an index, so that only a page of chats is counted."""
        rows = transaction.select(
            f"SELECT h.id, {count}, h.created_at, h.updated_at FROM chats h"
            f" WHERE h.agent = '' AND {condition}{' AND h.id = ?' if chat_id else ''}"
            " ORDER BY h.updated_at DESC LIMIT ?",
            (*values, *filter(None, [chat_id]), offset + limit),
        )
        return [chat_of(row) for row in rows]

    found = latest(pending, f"h.is_waiting = 1 AND {pending} > 0", *values, *values)
    if len(found) < offset + limit and not only_waiting:
        rest = latest("0", f"h.is_waiting = 1 AND {pending} = 0 AND {has_call}", *values, *again)
        rest += latest("0", f"h.is_waiting = 0 AND {has_call}", *again)
        known = {chat.id for chat in found}  # one may have moved between the queries
        others = {chat.id: chat for chat in rest if chat.id not in known}
        found += sorted(others.values(), key=lambda chat: chat.updated_at, reverse=True)
    return found[offset : offset + limit]
