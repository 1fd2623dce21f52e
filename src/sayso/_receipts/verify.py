"""Checking receipts and exports, with nothing but the keys that were given."""

import json
import sqlite3
from collections.abc import Iterable, Iterator
from contextlib import closing
from typing import Any

from .._core.model import Record
from .._core.values import hash_text, same
from . import jws
from .receipt import CONTENT_HASHES, FORMAT

_BESIDE_THE_CLAIMS = {"type", "jws", "events", "contents", "arguments", "originalArguments"}
_MOST_PROBLEMS = 1000


class Problem(Record, frozen=True, kw_only=True):
    call_id: str | None = None
    line: int | None = None
    message: str


class Findings(Record, frozen=True, kw_only=True):
    ok: bool
    receipts: int
    open_calls: int
    checkpoints: int
    problems: tuple[Problem, ...]


def verify_receipt(receipt: dict[str, Any], keys: jws.TrustedKeys) -> Findings:
    problems = tuple(
        Problem(call_id=str(receipt.get("callId")), message=message)
        for message in _receipt_problems(receipt, keys)
    )
    is_open = receipt.get("endedAt") is None
    return Findings(
        ok=not problems, receipts=1, open_calls=int(is_open), checkpoints=0, problems=problems
    )


def verify_export(entries: Iterable[Any], keys: jws.TrustedKeys) -> Findings:
    """Check an export's entries, in order. Any that is not an object counts as damage."""
    # A temporary database spills to disk, so memory stays flat however long the export is.
    with closing(sqlite3.connect("")) as index:
        audit = _Audit(keys, index)
        for line, entry in enumerate(entries, 1):
            audit.read(line, entry)
        return audit.conclude()


def _receipt_problems(receipt: dict[str, Any], keys: jws.TrustedKeys) -> Iterator[str]:
    try:
        claims = keys.open(receipt.get("jws"), jws.RECEIPT)
    except jws.BadSignature as problem:
        yield f"its signature {problem}"
        return
    if claims["format"] > FORMAT:
        yield "it is from a newer Sayso, which is needed to check it"
        return
    try:
        for name, value in claims.items():
            if name not in receipt:
                yield f"{name} was removed"
            elif not same(receipt[name], value):
                yield f"{name} was altered"
        for name in sorted(receipt.keys() - claims.keys() - _BESIDE_THE_CLAIMS):
            yield f"{name} was added"
        yield from _content_problems(receipt, claims)
        yield from _chain_problems(receipt.get("events") or [], claims)
    except (AttributeError, LookupError, RecursionError, TypeError, ValueError):
        yield "it is malformed, so it was altered"


def _content_problems(receipt: dict[str, Any], claims: dict[str, Any]) -> Iterator[str]:
    contents = receipt.get("contents") or {}
    for name in sorted(contents.keys() - CONTENT_HASHES.keys()):
        yield f"contents.{name} was added"
    for name, hash_claim in CONTENT_HASHES.items():
        text = contents.get(name)
        expected = claims[hash_claim] if name != "result" or claims["resultKept"] else None
        if text is None and expected:
            yield f"the text of {name} was removed"
        elif text is not None and hash_text(text) != expected:
            yield f"the text of {name} was altered"
        elif name != "result" and not same(receipt.get(name), json.loads(text or "null")):
            yield f"{name} was altered"


def _chain_problems(events: list[str], claims: dict[str, Any]) -> Iterator[str]:
    """Walk back from the signed head. Each event vouches for the one before it."""
    expected, number = claims["head"], claims["eventCount"]
    if len(events) > number:
        yield f"it has {len(events)} events, but {number} were signed"
        return
    for text in reversed(events):
        if hash_text(text) != expected:
            break
        event = json.loads(text)
        if number == claims["eventCount"] and event["state"] != claims["state"]:
            yield f"its state was altered: its last event left it {event['state']}"
        expected, number = event["previous"], number - 1
    if number:
        yield f"event {number} was {'removed' if len(events) < claims['eventCount'] else 'altered'}"


class _Audit:
    def __init__(self, keys: jws.TrustedKeys, index: sqlite3.Connection) -> None:
        self._keys = keys
        self._index = index
        index.execute("CREATE TABLE vouched (call_id, head, PRIMARY KEY (call_id, head))")
        index.execute("CREATE TABLE seen (call_id PRIMARY KEY)")
        self._problems: list[Problem] = []
        self._line: int | None = None
        self._receipts = self._open_calls = self._checkpoints = 0
        self._last_checkpoint = (0, "")
        self._closed = False

    def read(self, line: int, entry: Any) -> None:
        self._line = line
        kind = entry.get("type") if isinstance(entry, dict) else None
        if self._closed:
            self._report("it was added after the export's end")
        elif kind == "receipt":
            self._receipt(entry)
        elif kind == "checkpoint":
            self._checkpoint(entry)
        elif kind == "end":
            self._end(entry)
        else:
            self._report("it is damaged", str(entry.get("callId")) if kind == "damaged" else None)

    def conclude(self) -> Findings:
        self._line = None
        if not self._closed:
            self._report("the export is cut short: its signed last line was removed")
        missing = "SELECT DISTINCT call_id FROM vouched WHERE call_id NOT IN (SELECT * FROM seen)"
        for (call_id,) in self._index.execute(missing):
            self._report("it was removed: a checkpoint lists it, but it has no receipt", call_id)
        return Findings(
            ok=not self._problems,
            receipts=self._receipts,
            open_calls=self._open_calls,
            checkpoints=self._checkpoints,
            problems=tuple(self._problems),
        )

    def _checkpoint(self, entry: dict[str, Any]) -> None:
        self._checkpoints += 1
        number, previous = self._last_checkpoint
        checkpoint = self._open(entry, jws.CHECKPOINT, f"checkpoint {number + 1}")
        if checkpoint is None:
            self._last_checkpoint = (number + 1, "")
            return
        if checkpoint["number"] > number + 1:
            self._report(f"checkpoint {number + 1} was removed")
        elif self._receipts or checkpoint["number"] <= number:
            self._report(f"checkpoint {checkpoint['number']} was moved or repeated")
        elif previous and checkpoint["previous"] != previous:
            self._report(f"checkpoint {checkpoint['number']} does not follow the one before it")
        self._last_checkpoint = (checkpoint["number"], hash_text(entry["jws"]))
        self._index.executemany(
            "INSERT OR IGNORE INTO vouched VALUES (?, ?)", checkpoint["heads"].items()
        )

    def _receipt(self, receipt: dict[str, Any]) -> None:
        self._receipts += 1
        self._open_calls += receipt.get("endedAt") is None
        call_id = ascii(receipt.get("callId")).strip("'")
        problems = list(_receipt_problems(receipt, self._keys))
        if not self._index.execute("INSERT OR IGNORE INTO seen VALUES (?)", (call_id,)).rowcount:
            problems.append("it appears twice")
        if not problems:
            links = set(map(hash_text, receipt["events"]))
            heads = self._index.execute("SELECT head FROM vouched WHERE call_id = ?", (call_id,))
            if not all(head in links for (head,) in heads):
                problems.append("its events are not those that a checkpoint recorded")
        for message in problems:
            self._report(message, call_id)

    def _end(self, entry: dict[str, Any]) -> None:
        self._closed = True
        if (end := self._open(entry, jws.EXPORT, "the last line")) is None:
            return
        if end["receipts"] != self._receipts:
            self._report(f"the export had {end['receipts']} receipts and now has {self._receipts}")
        if end["lastCheckpoint"] != self._last_checkpoint[1]:
            self._report("the last checkpoint was removed or replaced")

    def _open(self, entry: dict[str, Any], kind: str, name: str) -> dict[str, Any] | None:
        try:
            return self._keys.open(entry.get("jws"), kind)
        except jws.BadSignature as problem:
            self._report(f"the signature of {name} {problem}")
            return None

    def _report(self, message: str, call_id: str | None = None) -> None:
        if len(self._problems) < _MOST_PROBLEMS:
            self._problems.append(Problem(call_id=call_id, line=self._line, message=message))
