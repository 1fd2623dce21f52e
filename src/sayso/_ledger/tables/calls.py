"""Every query on calls, requests and events. Each database runs this same SQL."""

import functools
import operator
import re
from collections.abc import Callable, Sequence
from contextlib import suppress
from datetime import datetime
from itertools import compress
from typing import Any, Literal, TypeVar

import msgspec
from msgspec.structs import replace

from sayso._core.errors import LedgerError
from sayso._core.lifecycle import identity
from sayso._core.lifecycle.change import Change
from sayso._core.lifecycle.transitions import EXECUTING, WAITING
from sayso._core.model.call import Call, Request, RequestState, State

from . import audiences, chats, queue
from .audiences import Viewer
from .journal import JournalQueries

_T = TypeVar("_T")

_encode = msgspec.json.Encoder().encode
_call_decoder = msgspec.json.Decoder(Call)
_request_decoder = msgspec.json.Decoder(Request)

_OPEN = EXECUTING | WAITING  # the states that have a deadline
_IS_OPEN = f"state IN ({', '.join(sorted(repr(state.value) for state in _OPEN))})"
_NEWLINE = "\n"
_REQUEST_ID = re.compile('"requestId":"([0-9a-f]+)"')
_SEARCH_COLUMNS = ("state", "fingerprint", "deadline", "request_id")
_CALLS = "SELECT c.record, r.record FROM calls c LEFT JOIN requests r ON r.id = c.request_id"
_IDENTICAL = f"{_CALLS} WHERE c.fingerprint = ? ORDER BY c.seq DESC LIMIT 20"


class Stale(Exception):
    """A change began from a copy of its call that is out of date, or from a wrong guess."""


class DamagedRecord(LedgerError):
    """A stored call or request can't be read."""


class Transaction(JournalQueries):
    inserted_entry = "last_insert_rowid()"  # SQL for the `seq` of the entry just inserted
    skip_locked = ""  # ends a SELECT that locks its rows and passes over those of other writers
    may_guess = False  # set by a caller that starts over on `Stale`, and then does not set it

    def select_rare(self, sql: str, values: Sequence[object] = ()) -> list[Any]:
        """A `select` that seldom finds rows. With `may_guess`, it may give none without looking.

        `Stale` is then raised, before anything is committed, if there were some.
        """
        return self.select(sql, values)

    def defer(self, sql: str, values: Sequence[object] = ()) -> None:
        """A change whose count nobody needs. It may be sent later in the transaction."""
        self.change(sql, values)

    def change_one(self, sql: str, values: Sequence[object]) -> None:
        """Unless it changes one row, `Stale` is raised: now, or when the transaction ends."""
        if self.change(sql, values) != 1:
            raise Stale

    def read_ahead(self, sql: str, values: Sequence[object] = ()) -> None:
        """Say that this `select` is coming, so that it can travel with the one before it.

        The rows are read afresh if the transaction locks or writes anything in between.
        """

    def try_lock(self, name: str) -> bool:
        """As `lock`, but says no where that would wait for the name's holder."""
        return True

    def lock_call_of(self, request_id: str) -> None:
        """As `lock` with the id of this request's call, if there is one."""

    # Calls

    def call(self, call_id: str) -> Call | None:
        rows = self.select(f"{_CALLS} WHERE c.id = ?", (call_id,))
        return _call_of(*rows[0]) if rows else None

    def readable_call(self, call_id: str) -> Call | None:
        return next(iter(_readable(self.select(f"{_CALLS} WHERE c.id = ?", (call_id,)))), None)

    def set_aside(self, call_id: str) -> bool:
        """Take a damaged call out of every queue. Its record stays as it is, as evidence."""
        sql = "SELECT agent, chat_id, state, request_id FROM calls WHERE id = ? AND deadline > 0"
        for agent, chat_id, state, request_id in self.select(sql, (call_id,)):
            self.change(
                "UPDATE calls SET state = 'damaged', deadline = NULL, fingerprint = NULL,"
                " revision = revision + 1 WHERE id = ?",
                (call_id,),
            )
            self.change("UPDATE requests SET state = 'damaged' WHERE id = ?", (request_id,))
            for table in ("offers", "escalations"):
                self.change(f"DELETE FROM {table} WHERE call_id = ?", (call_id,))
            self.change("DELETE FROM reminders WHERE request_id = ?", (request_id,))
            if chat_id and state == State.PENDING:
                chats.add_pending(self, agent, chat_id, -1, self.now())
            return True
        return False

    def calls_set_aside(self) -> list[str]:
        sql = "SELECT id FROM calls WHERE state = 'damaged' ORDER BY seq"
        return [call_id for (call_id,) in self.select(sql)]

    def calls_with_key(self, key_scope: str) -> list[Call]:
        return self._calls("WHERE c.key_scope = ? ORDER BY c.seq DESC", (key_scope,))

    def identical_calls(self, fingerprint: str) -> list[Call]:
        return _readable(self.select_rare(_IDENTICAL, (fingerprint,)))

    def calls(
        self,
        *,
        state: State | None = None,
        chat: str | None = None,
        agent: str | None = None,
        before: str | None = None,
        limit: int,
        viewer: Viewer | None = None,
    ) -> list[Call]:
        """The newest first."""
        where = _Where()
        if state in _OPEN:
            where.add(f"c.seq IN (SELECT seq FROM calls WHERE state = '{state}' AND deadline > 0)")
        elif state:
            where.add(f"c.state = '{State(state)}'")  # a literal, to reach a partial index
        where.given("c.chat_id = ?", chat)
        where.given("c.agent = ?", agent)
        self._seen_by(where, viewer, "c.id")
        where.given("c.seq < (SELECT seq FROM calls WHERE id = ?)", before)
        calls = self._page(f"{_CALLS} {where} ORDER BY c.seq DESC", where.values, limit, _readable)
        return queue.noting_workers(self, calls)

    def calls_containing(
        self,
        words: list[str],
        state: State | None,
        before: int | None,
        span: int,
        limit: int,
        viewer: Viewer | None = None,
    ) -> tuple[list[Call], int]:
        """Among `span` calls, those whose JSON holds all the words; and where to go on from."""
        if before is None:
            before = int(self.select("SELECT COALESCE(MAX(seq), 0) + 1 FROM calls")[0][0])
        where = _Where()
        where.add("seq < ? AND seq >= ?", before, before - span)
        where.given("state = ?", state and state.value)
        self._seen_by(where, viewer, "calls.id")
        for word in words:
            escaped = re.sub("[!%_]", r"!\g<0>", _encode(word).decode()[1:-1])
            where.add("LOWER(record) LIKE LOWER(?) ESCAPE '!'", f"%{escaped}%")
        sql = f"SELECT seq, record FROM calls {where} ORDER BY seq DESC LIMIT ?"
        rows = self.select(sql, (*where.values, limit))
        calls = queue.noting_workers(self, _readable([(record, None) for _, record in rows]))
        return calls, rows[-1][0] if len(rows) == limit else before - span

    def overdue(self, now: datetime, limit: int) -> list[str]:
        sql = f"SELECT id FROM calls WHERE {_IS_OPEN} AND deadline <= ? LIMIT ?"
        return [call_id for (call_id,) in self.select(sql, (now.timestamp(), limit))]

    def ids_starting(
        self,
        table: Literal["calls", "requests"],
        prefix: str,
        agent: str | None,
        viewer: Viewer | None = None,
    ) -> list[str]:
        where = _Where()
        where.add("id >= ? AND id < ?", prefix, prefix + "g")
        where.given("agent = ?", agent)
        self._seen_by(where, viewer, "calls.id" if table == "calls" else "requests.call_id")
        rows = self.select(f"SELECT id FROM {table} {where} ORDER BY id LIMIT 5", where.values)
        return [found for (found,) in rows]

    def _seen_by(self, where: "_Where", viewer: Viewer | None, call_id: str) -> None:
        if viewer:
            condition, values = audiences.seen_by(viewer, call_id, self.now())
            where.add(condition, *values)

    def _calls(self, condition: str, values: Sequence[object]) -> list[Call]:
        return [_call_of(*row) for row in self.select(f"{_CALLS} {condition}", values)]

    def _page(
        self, sql: str, values: Sequence[object], limit: int, read: Callable[[list[Any]], list[_T]]
    ) -> list[_T]:
        """A short page means the end of a list, so damaged records are made up for."""
        wanted = limit
        while True:
            found = read(rows := self.select(f"{sql} LIMIT ?", (*values, wanted)))
            if len(found) >= limit or len(rows) < wanted:
                return found
            wanted += limit - len(found)

    def save(self, change: Change, signature: str | None) -> None:
        """Raises `Stale` if the call was saved again since the change began."""
        before = change.before
        revision = before.revision + 1
        call = change.call = replace(change.call, revision=revision, waiting_for_worker=False)
        entry = "''"
        if change.events:
            sql = "INSERT INTO journal (call_id, events, signature) VALUES (?, ?, ?)"
            self.defer(sql, (call.id, _NEWLINE.join(change.events), signature))
            self.announce(call.id)
            entry = f"{self.inserted_entry} || ' '"
        record = _encode(replace(call, request=None) if call.request else call).decode()
        columns = _search_columns(call)
        if before.state is State.PROPOSED:
            fixed = (call.id, call.agent, call.chat_id, identity.key_scope(call))
            self.defer(_insert_call(entry), (*columns, record, *fixed))
        else:
            # Setting a column rewrites its index, even to the value that it had.
            differing = tuple(map(operator.ne, _search_columns(before), columns))
            values = (*compress(columns, differing), record, call.id, before.revision)
            self.change_one(_update_call(differing, entry), values)
        if call.submitted:
            queue.keep(self, change)
        if call.chat_id:
            chats.count(self, change)
        for request in change.requests.values():
            row = (request.state, _encode(request).decode(), request.id)
            if before.request and before.request.id == request.id:
                self.defer("UPDATE requests SET state = ?, record = ? WHERE id = ?", row)
            else:
                self.defer(
                    "INSERT INTO requests (state, record, id, call_id, agent, chat_id)"
                    " VALUES (?, ?, ?, ?, ?, ?)",
                    (*row, call.id, call.agent, call.chat_id),
                )
        if call.ruling.requirements:
            audiences.keep(self, change)

    # Requests

    def request(self, request_id: str) -> Request | None:
        rows = self.select("SELECT record FROM requests WHERE id = ?", (request_id,))
        return _decode(_request_decoder, rows[0][0]) if rows else None

    def requests_of_call(self, call_id: str) -> list[Request]:
        """Superseded ones too. Its events name them all, which spares requests an index by call."""
        account = self.account(call_id)
        named = set(_REQUEST_ID.findall("".join(account.events))) if account else ()
        return [each for each in map(self.request, named) if each and each.call_id == call_id]

    def rewrite_request(self, request: Request) -> None:
        sql = "UPDATE requests SET record = ? WHERE id = ?"
        self.change(sql, (_encode(request).decode(), request.id))

    def call_with_request(self, request_id: str) -> Call | None:
        """The call whose latest request this is."""
        rows = self.select(
            # As a join, PostgreSQL plans it for a new ledger as a scan, and keeps that plan.
            "SELECT (SELECT record FROM calls WHERE id = r.call_id AND request_id = r.id), record"
            " FROM requests r WHERE id = ?",
            (request_id,),
        )
        return _call_of(*rows[0]) if rows and rows[0][0] else None

    def call_id_of(self, request_id: str) -> str | None:
        rows = self.select("SELECT call_id FROM requests WHERE id = ?", (request_id,))
        return rows[0][0] if rows else None

    def requests(
        self,
        *,
        state: RequestState | None = RequestState.PENDING,
        chat: str | None = None,
        agent: str | None = None,
        after: str | None = None,
        limit: int,
        viewer: Viewer | None = None,
    ) -> list[Request]:
        """The oldest first."""
        where = _Where()
        if state:
            where.add(f"state = '{RequestState(state)}'")
        else:
            where.add("state <> 'damaged'")
        where.given("chat_id = ?", chat)
        where.given("agent = ?", agent)
        where.given("seq > (SELECT seq FROM requests WHERE id = ?)", after)
        self._seen_by(where, viewer, "requests.call_id")
        sql = f"SELECT record FROM requests {where} ORDER BY seq"
        return self._page(sql, where.values, limit, _readable_requests)

    def count_pending(self, agent: str | None, at_most: int, viewer: Viewer | None = None) -> int:
        where = _Where()
        where.add("state = 'pending'")
        where.given("agent = ?", agent)
        self._seen_by(where, viewer, "requests.call_id")
        sql = f"SELECT COUNT(*) FROM (SELECT 1 FROM requests {where} LIMIT ?) counted"
        return int(self.select(sql, (*where.values, at_most))[0][0])

    # Policies

    def keep_policy(self, version: str, text: str) -> None:
        sql = "INSERT INTO policies (version, body) VALUES (?, ?) ON CONFLICT DO NOTHING"
        self.change(sql, (version, text))

    def policy_text(self, version: str) -> str | None:
        rows = self.select("SELECT body FROM policies WHERE version = ?", (version,))
        return rows[0][0] if rows else None


class _Where:
    def __init__(self) -> None:
        self._conditions: list[str] = []
        self.values: list[object] = []

    def add(self, condition: str, *values: object) -> None:
        self._conditions.append(condition)
        self.values += values

    def given(self, condition: str, value: object) -> None:
        if value is not None:
            self.add(condition, value)

    def __str__(self) -> str:
        return f"WHERE {' AND '.join(self._conditions)}" if self._conditions else ""


@functools.cache
def _insert_call(entry: str) -> str:
    return (
        f"INSERT INTO calls ({', '.join(_SEARCH_COLUMNS)}, record, id, agent, chat_id, key_scope,"
        f" entries, revision) VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, {entry}, 1)"
    )


@functools.cache
def _update_call(differing: tuple[bool, ...], entry: str) -> str:
    columns = "".join(f"{name} = ?, " for name in compress(_SEARCH_COLUMNS, differing))
    return (
        f"UPDATE calls SET {columns}entries = entries || {entry}, record = ?,"
        " revision = revision + 1 WHERE id = ? AND revision = ?"
    )


def _search_columns(call: Call) -> tuple[object, ...]:
    deadline = call.deadline
    return (
        call.state,
        call.fingerprint if identity.is_findable(call) else None,
        deadline.timestamp() if deadline else None,
        call.request.id if call.request else None,
    )


def _call_of(record: str, request: str | None) -> Call:
    call = _decode(_call_decoder, record)
    return replace(call, request=_decode(_request_decoder, request)) if request else call


def _readable(rows: list[Any]) -> list[Call]:
    """One damaged record must not take a whole list with it. `sayso verify` reports it."""
    calls = []
    for row in rows:
        with suppress(DamagedRecord):
            calls.append(_call_of(*row))
    return calls


def _readable_requests(rows: list[Any]) -> list[Request]:
    requests = []
    for (record,) in rows:
        with suppress(DamagedRecord):
            requests.append(_decode(_request_decoder, record))
    return requests


def _decode(decoder: msgspec.json.Decoder[_T], record: str) -> _T:
    try:
        return decoder.decode(record)
    except msgspec.DecodeError as error:
        raise DamagedRecord(
            f"This call's stored record is damaged ({error}), so it can't be shown, decided or "
            "run. Other calls are not affected."
        ) from None
