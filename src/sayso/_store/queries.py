"""Every query on calls, requests and events. Each database runs this same SQL."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from datetime import datetime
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

_CALLS = "SELECT c.record, r.record FROM calls c LEFT JOIN requests r ON r.id = c.request_id"


class StoredEvent(NamedTuple):
    seq: int
    call_id: str
    body: str


class Checkpoint(NamedTuple):
    number: int
    last_event: int
    signature: str


class Account(NamedTuple):
    """All that a receipt is made from. `call` is None if its record is damaged."""

    seq: int
    call_id: str
    call: Call | None
    signature: str | None
    events: list[str]


class Transaction(ABC):
    @abstractmethod
    def execute(self, sql: str, values: Sequence[object] = ()) -> list[Any]: ...

    @abstractmethod
    def now(self) -> datetime: ...

    @abstractmethod
    def lock(self, name: str) -> None:
        """Keep other writers that lock this name out until the transaction ends."""

    # Calls

    def call(self, call_id: str) -> Call | None:
        return next(iter(self._calls("WHERE c.id = ?", (call_id,))), None)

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
        return [call_id for (call_id,) in self.execute(sql, (now.timestamp(), limit))]

    def ids_starting(self, table: Literal["calls", "requests"], prefix: str) -> list[str]:
        sql = f"SELECT id FROM {table} WHERE id >= ? AND id < ? ORDER BY id LIMIT 5"
        return [found for (found,) in self.execute(sql, (prefix, prefix + "g"))]

    def _calls(self, condition: str, values: Sequence[object]) -> list[Call]:
        return [
            replace(_decode(_call_decoder, call), request=_decode(_request_decoder, request))
            if request
            else _decode(_call_decoder, call)
            for call, request in self.execute(f"{_CALLS} {condition}", values)
        ]

    def save(self, change: Change, signature: str | None) -> None:
        call, deadline = change.call, change.call.deadline
        changing = (
            call.state.value,
            call.fingerprint if identity.is_findable(call) else None,
            deadline.timestamp() if deadline else None,
            call.request.id if call.request else None,
            _encode(replace(call, request=None)).decode(),
            signature,
            call.id,
        )
        if change.before.state is State.PROPOSED:
            self.execute(
                "INSERT INTO calls (state, fingerprint, deadline, request_id, record, signature,"
                " id, agent, chat_id, key_scope) VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?)",
                (*changing, call.agent, call.chat_id, identity.key_scope(call)),
            )
        else:
            self.execute(
                "UPDATE calls SET state = ?, fingerprint = ?, deadline = ?, request_id = ?,"
                " record = ?, signature = COALESCE(?, signature) WHERE id = ?",
                changing,
            )
        for request in change.requests.values():
            self.execute(
                "INSERT INTO requests (id, call_id, agent, chat_id, state, record)"
                " VALUES (?, ?, ?, ?, ?, ?)"
                " ON CONFLICT (id) DO UPDATE SET state = excluded.state, record = excluded.record",
                (
                    request.id,
                    call.id,
                    call.agent,
                    call.chat_id,
                    request.state.value,
                    _encode(request).decode(),
                ),
            )
        if change.events:
            self.execute(
                "INSERT INTO events (call_id, body) VALUES "
                + ", ".join(["(?, ?)"] * len(change.events)),
                [value for body in change.events for value in (call.id, body)],
            )

    # Requests

    def request(self, request_id: str) -> Request | None:
        rows = self.execute("SELECT record FROM requests WHERE id = ?", (request_id,))
        return _decode(_request_decoder, rows[0][0]) if rows else None

    def call_id_of(self, request_id: str) -> str | None:
        rows = self.execute("SELECT call_id FROM requests WHERE id = ?", (request_id,))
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
        rows = self.execute(sql, (*where.values, limit))
        return [_decode(_request_decoder, record) for (record,) in rows]

    # Events, receipts and checkpoints

    def events_after(self, seq: int, limit: int) -> list[StoredEvent]:
        sql = "SELECT seq, call_id, body FROM events WHERE seq > ? ORDER BY seq LIMIT ?"
        return [StoredEvent(*row) for row in self.execute(sql, (seq, limit))]

    def last_event(self) -> int:
        return int(self.execute("SELECT COALESCE(MAX(seq), 0) FROM events")[0][0])

    def account(self, call_id: str) -> Account | None:
        return next(iter(self._accounts("id = ?", (call_id,))), None)

    def accounts_after(self, seq: int, limit: int) -> list[Account]:
        return self._accounts("seq > ? ORDER BY seq LIMIT ?", (seq, limit))

    def _accounts(self, condition: str, values: Sequence[object]) -> list[Account]:
        # One statement, so that a call and its events are from the same moment.
        rows = self.execute(
            "SELECT c.seq, c.id, c.signature, e.body, CASE WHEN e.seq IS NULL OR e.seq ="
            " (SELECT MIN(seq) FROM events WHERE call_id = c.id) THEN c.record END"
            f" FROM (SELECT seq, id, signature, record FROM calls WHERE {condition}) c"
            " LEFT JOIN events e ON e.call_id = c.id ORDER BY c.seq, e.seq",
            values,
        )
        accounts: list[Account] = []
        for seq, call_id, signature, body, record in rows:
            if record is not None:
                try:
                    call = _decode(_call_decoder, record)
                except LedgerError:
                    call = None
                accounts.append(Account(seq, call_id, call, signature, []))
            if body is not None:
                accounts[-1].events.append(body)
        return accounts

    def last_checkpoint(self) -> Checkpoint | None:
        sql = "SELECT number, last_event, signature FROM checkpoints ORDER BY number DESC LIMIT 1"
        return next((Checkpoint(*row) for row in self.execute(sql)), None)

    def checkpoints_after(self, number: int, limit: int) -> list[Checkpoint]:
        sql = "SELECT number, last_event, signature FROM checkpoints WHERE number > ?"
        rows = self.execute(f"{sql} ORDER BY number LIMIT ?", (number, limit))
        return [Checkpoint(*row) for row in rows]

    def add_checkpoint(self, checkpoint: Checkpoint) -> None:
        sql = "INSERT INTO checkpoints (number, last_event, signature) VALUES (?, ?, ?)"
        self.execute(sql, checkpoint)

    # Policies

    def keep_policy(self, version: str, text: str) -> None:
        sql = "INSERT INTO policies (version, body) VALUES (?, ?) ON CONFLICT DO NOTHING"
        self.execute(sql, (version, text))

    def policy_text(self, version: str) -> str | None:
        rows = self.execute("SELECT body FROM policies WHERE version = ?", (version,))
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


def _decode(decoder: msgspec.json.Decoder[_T], record: str) -> _T:
    try:
        return decoder.decode(record)
    except msgspec.DecodeError as error:
        raise LedgerError(
            f"The ledger holds a damaged record ({error}). Run: sayso verify"
        ) from None
