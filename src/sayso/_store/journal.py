"""Queries on the journal, receipts, checkpoints and signers."""

from collections.abc import Sequence
from typing import NamedTuple

import msgspec

from .._core.model import Call
from .statements import Statements

_call_decoder = msgspec.json.Decoder(Call)
_NEWLINE = "\n"


class Entry(NamedTuple):
    position: int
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


class JournalQueries(Statements):
    def entries_after(self, position: int, limit: int) -> list[Entry]:
        """By position, so that none can later turn up before the last one returned."""
        rows = self.select(
            f"SELECT {self.position}, call_id, events FROM journal"
            f" WHERE {self.position} > ? ORDER BY {self.position} LIMIT ?",
            (position, limit),
        )
        return [Entry(seq, call_id, events.split(_NEWLINE)) for seq, call_id, events in rows]

    def last_entry(self) -> int:
        return int(self.select(f"SELECT COALESCE(MAX({self.position}), 0) FROM journal")[0][0])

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

    def signers(self) -> list[str]:
        return [key_id for (key_id,) in self.select("SELECT key_id FROM signers")]

    def add_signer(self, key_id: str) -> None:
        self.change("INSERT INTO signers (key_id) VALUES (?) ON CONFLICT DO NOTHING", (key_id,))
