"""Every query on calls, requests and events. Each database runs this same SQL."""

import functools
import operator
from abc import ABC, abstractmethod
from collections.abc import Sequence
from datetime import datetime
from itertools import compress
from typing import Any, Literal, NamedTuple, TypeVar

import msgspec
from msgspec.structs import replace

from .._core import identity
from .._core.change import Change
from .._core.errors import LedgerError
from .._core.model import Call, Request, RequestState, State
from .._core.transitions import ENDED

_T = TypeVar("_T")

_encode = msgspec.json.Encoder().encode
_call_decoder = msgspec.json.Decoder(Call)
_request_decoder = msgspec.json.Decoder(Request)

_NEWLINE = "\n"
_SEARCH_COLUMNS = ("state", "fingerprint", "deadline", "request_id")
_INSERT_CALL = (
    f"INSERT INTO calls ({', '.join(_SEARCH_COLUMNS)}, entries, record, id, agent, chat_id,"
    " key_scope, revision) VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, 1)"
)
_CALLS = "SELECT c.record, r.record FROM calls c LEFT JOIN requests r ON r.id = c.request_id"


class Stale(Exception):
    """A change began from a copy of its call that is out of date."""


class Entry(NamedTuple):
    seq: int
    call_id: str
    events: list[str]


class Checkpoint(NamedTuple):
    number: int
    last_entry: int
    signature: str


class Account(NamedTuple):
    """All that a receipt is made from. `call` is None if its record is damaged."""

    seq: int
    call_id: str
    call: Call | None
    signature: str | None
    events: list[str]


class Transaction(ABC):
    is_exclusive = False  # whether a write keeps all other writers out, so that `lock` is moot

    @abstractmethod
    def select(self, sql: str, values: Sequence[object] = ()) -> list[Any]: ...

    @abstractmethod
    def change(self, sql: str, values: Sequence[object] = ()) -> int:
        """Returns how many rows it changed."""

    @abstractmethod
    def insert(self, sql: str, values: Sequence[object]) -> int:
        """Insert one row, and return its `seq`."""

    @abstractmethod
    def now(self) -> datetime: ...

    @abstractmethod
    def lock(self, name: str) -> None:
        """Keep other writers that lock this name out until the transaction ends."""

    # Calls

    def call(self, call_id: str) -> Call | None:
        rows = self.select(f"{_CALLS} WHERE c.id = ?", (call_id,))
        return _call_of(*rows[0]) if rows else None

    def calls_with_key(self, key_scope: str) -> list[Call]:
        return self._calls("WHERE c.key_scope = ? ORDER BY c.seq DESC", (key_scope,))

    def identical_calls(self, fingerprint: str) -> list[Call]:
        return self._calls("WHERE c.fingerprint = ? ORDER BY c.seq DESC LIMIT 20", (fingerprint,))

    def calls(
        self, *, state: State | None, chat: str | None, before: str | None, limit: int
    ) -> list[Call]:
        """The newest first."""
        where = _Where()
        if state:
            where.add(f"c.state = '{State(state)}'")  # a literal, to reach a partial index
        is_open = state is not None and state not in ENDED and state is not State.UNKNOWN
        if is_open:
            where.add("c.id IN (SELECT id FROM calls WHERE deadline > 0)")
        where.given("c.chat_id = ?", chat)
        where.given("c.seq < (SELECT seq FROM calls WHERE id = ?)", before)
        return self._calls(f"{where} ORDER BY c.seq DESC LIMIT ?", (*where.values, limit))

    def overdue(self, now: datetime, limit: int) -> list[str]:
        sql = "SELECT id FROM calls WHERE deadline <= ? ORDER BY deadline LIMIT ?"
        return [call_id for (call_id,) in self.select(sql, (now.timestamp(), limit))]

    def ids_starting(self, table: Literal["calls", "requests"], prefix: str) -> list[str]:
        sql = f"SELECT id FROM {table} WHERE id >= ? AND id < ? ORDER BY id LIMIT 5"
        return [found for (found,) in self.select(sql, (prefix, prefix + "g"))]

    def _calls(self, condition: str, values: Sequence[object]) -> list[Call]:
        return [_call_of(*row) for row in self.select(f"{_CALLS} {condition}", values)]

    def save(self, change: Change, signature: str | None) -> None:
        """Raises `Stale` if the call was saved again since the change began."""
        before = change.before
        call = change.call = replace(change.call, revision=before.revision + 1)
        entry = ""
        if change.events:
            sql = "INSERT INTO journal (call_id, events, signature) VALUES (?, ?, ?)"
            entry = f"{self.insert(sql, (call.id, _NEWLINE.join(change.events), signature))} "
        record = _encode(replace(call, request=None) if call.request else call).decode()
        columns = _search_columns(call)
        if before.state is State.PROPOSED:
            fixed = (call.id, call.agent, call.chat_id, identity.key_scope(call))
            self.change(_INSERT_CALL, (*columns, entry, record, *fixed))
        else:
            # Setting a column rewrites its index, even to the value that it had.
            differing = tuple(map(operator.ne, _search_columns(before), columns))
            values = (*compress(columns, differing), entry, record, call.id, before.revision)
            if not self.change(_update_call(differing), values):
                raise Stale
        for request in change.requests.values():
            row = (request.state, _encode(request).decode(), request.id)
            if before.request and before.request.id == request.id:
                self.change("UPDATE requests SET state = ?, record = ? WHERE id = ?", row)
            else:
                self.change(
                    "INSERT INTO requests (state, record, id, call_id, agent, chat_id)"
                    " VALUES (?, ?, ?, ?, ?, ?)",
                    (*row, call.id, call.agent, call.chat_id),
                )

    # Requests

    def request(self, request_id: str) -> Request | None:
        rows = self.select("SELECT record FROM requests WHERE id = ?", (request_id,))
        return _decode(_request_decoder, rows[0][0]) if rows else None

    def call_with_request(self, request_id: str) -> Call | None:
        """The call whose latest request this is."""
        rows = self.select(
            "SELECT c.record, r.record FROM requests r"
            " JOIN calls c ON c.id = r.call_id AND c.request_id = r.id WHERE r.id = ?",
            (request_id,),
        )
        return _call_of(*rows[0]) if rows else None

    def call_id_of(self, request_id: str) -> str | None:
        rows = self.select("SELECT call_id FROM requests WHERE id = ?", (request_id,))
        return rows[0][0] if rows else None

    def requests(
        self, *, state: RequestState | None, chat: str | None, after: str | None, limit: int
    ) -> list[Request]:
        """The oldest first."""
        where = _Where()
        if state:
            where.add(f"state = '{RequestState(state)}'")
        where.given("chat_id = ?", chat)
        where.given("seq > (SELECT seq FROM requests WHERE id = ?)", after)
        sql = f"SELECT record FROM requests {where} ORDER BY seq LIMIT ?"
        rows = self.select(sql, (*where.values, limit))
        return [_decode(_request_decoder, record) for (record,) in rows]

    # The journal, receipts and checkpoints

    def entries_after(self, seq: int, limit: int) -> list[Entry]:
        sql = "SELECT seq, call_id, events FROM journal WHERE seq > ? ORDER BY seq LIMIT ?"
        rows = self.select(sql, (seq, limit))
        return [Entry(seq, call_id, events.split(_NEWLINE)) for seq, call_id, events in rows]

    def last_entry(self) -> int:
        return int(self.select("SELECT COALESCE(MAX(seq), 0) FROM journal")[0][0])

    def account(self, call_id: str) -> Account | None:
        return next(iter(self._accounts("id = ?", (call_id,))), None)

    def accounts_after(self, seq: int, limit: int) -> list[Account]:
        return self._accounts("seq > ? ORDER BY seq LIMIT ?", (seq, limit))

    def _accounts(self, condition: str, values: Sequence[object]) -> list[Account]:
        rows = self.select(f"SELECT seq, id, entries, record FROM calls WHERE {condition}", values)
        return [self._account(*row) for row in rows]

    def _account(self, seq: int, call_id: str, entries: str, record: str) -> Account:
        try:
            numbers = ", ".join(str(int(number)) for number in entries.split()) or "0"
            call = _call_decoder.decode(record)
        except ValueError:
            return Account(seq, call_id, None, None, [])
        sql = f"SELECT events, signature FROM journal WHERE seq IN ({numbers}) ORDER BY seq"
        rows = self.select(sql)
        events = [event for text, _ in rows for event in text.split(_NEWLINE)]
        return Account(seq, call_id, call, rows[-1][1] if rows else None, events)

    def last_checkpoint(self) -> Checkpoint | None:
        sql = "SELECT number, last_entry, signature FROM checkpoints ORDER BY number DESC LIMIT 1"
        return next((Checkpoint(*row) for row in self.select(sql)), None)

    def checkpoints_after(self, number: int, limit: int) -> list[Checkpoint]:
        sql = "SELECT number, last_entry, signature FROM checkpoints WHERE number > ?"
        rows = self.select(f"{sql} ORDER BY number LIMIT ?", (number, limit))
        return [Checkpoint(*row) for row in rows]

    def add_checkpoint(self, checkpoint: Checkpoint) -> None:
        sql = "INSERT INTO checkpoints (number, last_entry, signature) VALUES (?, ?, ?)"
        self.change(sql, checkpoint)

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
def _update_call(differing: tuple[bool, ...]) -> str:
    columns = "".join(f"{name} = ?, " for name in compress(_SEARCH_COLUMNS, differing))
    return (
        f"UPDATE calls SET {columns}entries = entries || ?, record = ?, revision = revision + 1"
        " WHERE id = ? AND revision = ?"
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


def _decode(decoder: msgspec.json.Decoder[_T], record: str) -> _T:
    try:
        return decoder.decode(record)
    except msgspec.DecodeError as error:
        raise LedgerError(
            f"The ledger holds a damaged record ({error}). Run: sayso verify"
        ) from None
