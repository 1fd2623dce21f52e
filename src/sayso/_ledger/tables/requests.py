"""The `requests` table. A call's earlier requests stay here when a newer one supersedes them."""

import re

from sayso._core.errors import NotFound
from sayso._core.lifecycle.change import Change
from sayso._core.model.call import Request, RequestState
from sayso._store.transaction import Transaction

from . import journal
from .sql import SEES_ALL, Viewer, Where, from_json, readable_page, to_json
from .tenancy import by_tenant

_REQUEST_ID = re.compile('"requestId":"([0-9a-f]+)"')


def find(transaction: Transaction, request_id: str) -> Request | None:
    rows = transaction.select("SELECT record FROM requests WHERE id = ?", (request_id,))
    return _request_of(rows[0][0]) if rows else None


def call_id_of(transaction: Transaction, request_id: str) -> str:
    if rows := transaction.select("SELECT call_id FROM requests WHERE id = ?", (request_id,)):
        return str(rows[0][0])
    is_call = transaction.select("SELECT 1 FROM calls WHERE id = ?", (request_id,))
    hint = " That is a call's id: people decide its request." if is_call else ""
    raise NotFound(f"There is no request {request_id!r} in this ledger.{hint}")


def of_call(transaction: Transaction, call_id: str) -> list[Request]:
    """All of a call's requests. They are found through its events, which saves an index."""
    events = (event for each in journal.trails_of(transaction, call_id) for event in each.events)
    found = (find(transaction, each) for each in set(_REQUEST_ID.findall("".join(events))))
    return [request for request in found if request and request.call_id == call_id]


def oldest(
    transaction: Transaction,
    viewer: Viewer = SEES_ALL,
    *,
    state: RequestState | None = RequestState.PENDING,
    chat: str | None = None,
    agent: str | None = None,
    after: str | None = None,
    limit: int | None,
) -> list[Request]:
    where = Where(f"state = '{RequestState(state)}'" if state else "state <> 'damaged'")
    where.given("chat_id = ?", chat)
    where.given("agent = ?", agent)
    where.given("seq > (SELECT seq FROM requests WHERE id = ?)", after)
    where.add(by_tenant(transaction))
    where.visible_to(transaction, viewer, "requests.call_id")
    sql = f"SELECT record FROM requests {where} ORDER BY seq"
    return readable_page(transaction, sql, where, limit, _request_of)


def count_pending(transaction: Transaction, viewer: Viewer, at_most: int) -> int:
    where = Where("state = 'pending'")
    where.add(by_tenant(transaction))
    where.visible_to(transaction, viewer, "requests.call_id")
    sql = f"SELECT COUNT(*) FROM (SELECT 1 FROM requests {where} LIMIT ?) counted"
    return int(transaction.select(sql, (*where.values, at_most))[0][0])


def save(transaction: Transaction, change: Change) -> None:
    call, stored = change.call, change.before.request
    for request in change.requests.values():
        row = (request.state, to_json(request), request.id)
        if stored and stored.id == request.id:
            transaction.defer("UPDATE requests SET state = ?, record = ? WHERE id = ?", row)
        else:
            transaction.defer(
                "INSERT INTO requests (state, record, id, call_id, agent, chat_id, tenant,"
                " user_name) VALUES (?, ?, ?, ?, ?, ?, ?, ?)",
                (*row, call.id, call.agent, call.chat_id, call.tenant or "", call.user or ""),
            )


def rewrite(transaction: Transaction, request: Request) -> None:
    """Replace a request's record. Only masking and erasure may change what a request showed."""
    transaction.defer("UPDATE requests SET record = ? WHERE id = ?", (to_json(request), request.id))


def _request_of(record: str) -> Request:
    return from_json(record, Request)
