"""Who may see each call, kept as requests are saved so that a query can filter by it."""

from datetime import datetime

from .._core import timetable
from .._core.approvals import GROUP
from .._core.change import Change
from .._core.model import Call, Request, RequestState
from .._core.quorum import is_open_to_all
from .statements import Statements

Viewer = tuple[str, ...]  # a person's name and their groups, as a rule would write them


def keep(transaction: Statements, change: Change) -> None:
    call, request = change.call, change.call.request
    if not (change.requests and request and call.ruling.requirements):
        return
    earlier = change.before.request
    is_new = earlier is None or earlier.id != request.id
    is_pending = request.state is RequestState.PENDING
    steps = timetable.escalations(request)
    if earlier:
        transaction.change("DELETE FROM audiences WHERE call_id = ?", (call.id,))
        if is_new or not is_pending:
            transaction.change("DELETE FROM escalations WHERE call_id = ?", (call.id,))
    for name, since in _audience(call, request, change.now).items():
        sql = "INSERT INTO audiences (call_id, name, since) VALUES (?, ?, ?)"
        transaction.change(sql, (call.id, name, since))
    for step in steps if is_new and is_pending else ():
        if step.at > change.now:
            sql = "INSERT INTO escalations (call_id, due_at) VALUES (?, ?)"
            transaction.change(sql, (call.id, step.at.timestamp()))


def _audience(call: Call, request: Request, now: datetime) -> dict[str, float]:
    requirements = call.ruling.requirements
    if is_open_to_all(requirements):
        return {}
    audience = {
        name: step.at.timestamp()
        for step in reversed(timetable.escalations(request))
        if step.at <= now or request.state is RequestState.PENDING
        for name in step.to
    }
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
