"""Verifying a receipt or a whole export: first each line, and then that none is missing."""

import sqlite3
from collections import Counter
from collections.abc import Callable, Iterable
from contextlib import closing
from datetime import datetime
from typing import Any

from sayso._receipts import jws
from sayso._receipts.period import ALL_TIME, Period
from sayso._receipts.receipt import FORMAT

from .findings import Agreement, Findings, Problem
from .lines import (
    LINK_LENGTH,
    Checked,
    CheckedChange,
    CheckedReceipt,
    Statement,
    check,
    check_receipt,
)

Show = Callable[[Agreement], None]

_MOST_PROBLEMS = 1000
_BATCH = 2000
# Rows are only appended, and are indexed once at the end, as a million indexed inserts are slow.
_INDEX = """
    PRAGMA journal_mode = OFF;
    CREATE TABLE vouched (id TEXT, link TEXT, is_due INTEGER);
    CREATE TABLE seen (id TEXT, line INTEGER, links TEXT);
    CREATE TABLE vouched_changes (hash TEXT PRIMARY KEY, at TEXT);
"""
_SORT = """
    CREATE INDEX vouched_by_id ON vouched (id, link, is_due);
    CREATE INDEX seen_by_id ON seen (id, line, links);
"""
_REPEATED = "SELECT id, MAX(line) FROM seen GROUP BY id HAVING COUNT(*) > 1"
_UNMATCHED = """
    SELECT v.id, MAX(s.line) FROM vouched v INDEXED BY vouched_by_id LEFT JOIN seen s ON s.id = v.id
    WHERE CASE WHEN s.id IS NULL THEN v.is_due ELSE s.links != '' AND NOT instr(s.links, v.link) END
    GROUP BY v.id
"""


def verify_receipt(
    receipt: dict[str, Any], keys: jws.TrustedKeys, show: Show | None = None, shown: str = ""
) -> Findings:
    checked = check_receipt(receipt, keys, shown)
    if show and checked.agreement:
        show(checked.agreement)
    return Findings(
        ok=not checked.problems,
        receipts=1,
        open_calls=int(checked.is_open),
        erased=int(checked.is_erased),
        decided=int(checked.is_decided),
        passkeys=checked.passkeys,
        problems=tuple(Problem(call_id=checked.call_id, message=text) for text in checked.problems),
    )


def verify_export(
    entries: Iterable[Any], keys: jws.TrustedKeys, show: Show | None = None, shown: str = ""
) -> Findings:
    """Check an export's entries, in order. Any that is not an object counts as damage.

    `show` is given the agreement of each call whose id starts with `shown`, or with no `shown`,
    of each call that someone decided.
    """
    # A temporary database spills to disk, so memory stays flat however long the export is.
    with closing(sqlite3.connect("")) as index:
        audit = _Audit(index, show)
        for line, entry in enumerate(entries, 1):
            audit.read(line, check(entry, keys, shown if show else None))
        return audit.conclude()


class _Audit:
    """Reads an export's checked lines, and compares them with what its checkpoints list."""

    def __init__(self, index: sqlite3.Connection, show: Show | None) -> None:
        index.executescript(_INDEX)
        self._index = index
        self._show = show
        self._seen: list[tuple[str, int, str]] = []
        self._problems: list[Problem] = []
        self._line: int | None = None
        self._counts: Counter[str] = Counter()
        self._start: str | None = None
        self._period = ALL_TIME
        self._last_checkpoint = (0, "")
        self._is_closed = False

    def read(self, line: int, entry: Checked) -> None:
        self._line = line
        if self._is_closed:
            self._report("it was added after the export's end")
        elif isinstance(entry, CheckedReceipt):
            self._receipt(line, entry)
        elif isinstance(entry, CheckedChange):
            self._change(entry)
        elif not isinstance(entry, Statement):
            self._report("it is damaged", entry.call_id)
        elif entry.kind == "start":
            self._begin(entry)
        elif entry.kind == "checkpoint":
            self._checkpoint(entry)
        else:
            self._end(entry)

    def conclude(self) -> Findings:
        self._line = None
        if self._start is None:
            self._report("the export's signed first line was removed")
        if not self._is_closed:
            self._report("the export is cut short: its signed last line was removed")
        for (at,) in self._index.execute("SELECT at FROM vouched_changes ORDER BY at"):
            self._report(f"the change made at {at} was removed or altered")
        self._keep_seen()
        self._index.executescript(_SORT)
        for call_id, line in self._index.execute(_REPEATED):
            self._line = line
            self._report("it appears twice", call_id)
        for call_id, line in self._index.execute(_UNMATCHED):
            self._line = line
            if line is None:
                self._report(
                    "it was removed: a checkpoint lists it, but it has no receipt", call_id
                )
            else:
                self._report("its events are not those that a checkpoint recorded", call_id)
        counts = self._counts
        return Findings(
            ok=not self._problems,
            receipts=counts["receipts"],
            open_calls=counts["open"],
            erased=counts["erased"],
            decided=counts["decided"],
            passkeys=counts["passkeys"],
            changes=counts["changes"],
            checkpoints=counts["checkpoints"],
            since=self._period.since,
            until=self._period.until,
            problems=tuple(self._problems),
        )

    def _begin(self, entry: Statement) -> None:
        if self._line != 1:
            self._report("the export's first line was moved or repeated")
            return
        self._start = entry.hash
        if (start := self._opened(entry, "the first line")) is None:
            return
        if start["format"] > FORMAT:
            self._report("it is from a newer Sayso, which is needed to check it")
        self._period = Period.parse(start["since"], start["until"])

    def _checkpoint(self, entry: Statement) -> None:
        self._counts["checkpoints"] += 1
        number, previous = self._last_checkpoint
        checkpoint = self._opened(entry, f"checkpoint {number + 1}")
        if checkpoint is None:
            self._last_checkpoint = (number + 1, "")
            return
        period = self._period
        if not number and period.since and _time(checkpoint["createdAt"]) < period.since:
            pass  # the first checkpoint may be any from before the period
        elif checkpoint["number"] > number + 1:
            self._report(f"checkpoint {checkpoint['number'] - 1} was removed")
        elif self._counts["receipts"] or checkpoint["number"] <= number:
            self._report(f"checkpoint {checkpoint['number']} was moved or repeated")
        elif previous and checkpoint["previous"] != previous:
            self._report(f"checkpoint {checkpoint['number']} does not follow the one before it")
        self._last_checkpoint = (checkpoint["number"], entry.hash)

        heads, changes = checkpoint["heads"], checkpoint["changes"]
        due = heads
        if not period.is_everything:
            due = {each for each, at in checkpoint["created"].items() if period.holds(_time(at))}
        self._index.executemany(
            "INSERT INTO vouched VALUES (?, ?, ?)",
            [(call_id, head[:LINK_LENGTH], call_id in due) for call_id, head in heads.items()],
        )
        self._index.executemany(
            "INSERT OR IGNORE INTO vouched_changes VALUES (?, ?)",
            [(each, at) for each, at in changes.items() if period.holds(_time(at))],
        )

    def _change(self, entry: CheckedChange) -> None:
        self._counts["changes"] += 1
        sql = "DELETE FROM vouched_changes WHERE hash = ?"
        if not self._index.execute(sql, (entry.hash,)).rowcount:
            self._report("this change was altered, added or repeated: no checkpoint lists it")

    def _receipt(self, line: int, entry: CheckedReceipt) -> None:
        counts = self._counts
        counts["receipts"] += 1
        counts["open"] += entry.is_open
        counts["erased"] += entry.is_erased
        counts["decided"] += entry.is_decided
        counts["passkeys"] += entry.passkeys
        self._seen.append((entry.call_id, line, entry.links))
        if len(self._seen) >= _BATCH:
            self._keep_seen()
        for message in entry.problems:
            self._report(message, entry.call_id)
        if entry.agreement and self._show:
            self._show(entry.agreement)

    def _keep_seen(self) -> None:
        self._index.executemany("INSERT INTO seen VALUES (?, ?, ?)", self._seen)
        self._seen.clear()

    def _end(self, entry: Statement) -> None:
        self._is_closed = True
        if (end := self._opened(entry, "the last line")) is None:
            return
        if self._start and end["start"] != self._start:
            self._report("the first and the last line are from different exports")
        for name in ("receipts", "changes"):
            if end[name] != self._counts[name]:
                self._report(f"the export had {end[name]} {name} and now has {self._counts[name]}")
        if end["lastCheckpoint"] != self._last_checkpoint[1]:
            self._report("the last checkpoint was removed or replaced")

    def _opened(self, entry: Statement, name: str) -> dict[str, Any] | None:
        if entry.payload is None:
            self._report(f"the signature of {name} {entry.problem}")
        return entry.payload

    def _report(self, message: str, call_id: str | None = None) -> None:
        if len(self._problems) < _MOST_PROBLEMS:
            self._problems.append(Problem(call_id=call_id, line=self._line, message=message))


_time = datetime.fromisoformat
