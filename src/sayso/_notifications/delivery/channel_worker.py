"""Sending one channel's notices. Each channel has its own thread, so none holds up another."""

import logging
import time
from collections import defaultdict, deque
from collections.abc import Callable
from datetime import UTC, datetime
from typing import NamedTuple

from sayso._contract.records import Person
from sayso._core.model.call import Request, RequestState
from sayso._core.values import digest, truncate
from sayso._notifications.audience import Audience
from sayso._notifications.base import ASKING, Channel, Notice, Undelivered
from sayso._notifications.timing import Timing
from sayso._store.base import Store

from .queries import change_all, requests_of

_log = logging.getLogger("sayso.channels")
_DUE = "FROM notices WHERE channel = ? AND state = 'waiting' AND due_at <= ?"
_SAVE_EVERY = 0.5  # what was sent since the last save is sent again after a crash
# A server answers calls under the same interpreter lock, and they come first. So a channel rests
# for nine times the processor time that it used, which keeps it to a tenth of a core.
_REST, _LONGEST_REST = 9, 0.02


class _Row(NamedTuple):
    seq: int
    request_id: str
    occasion: str
    event: str
    person: str | None
    attempts: int
    created_at: float


class _Batch(NamedTuple):
    notice: Notice
    rows: list[_Row]


class ChannelWorker:
    def __init__(
        self, store: Store, channel: Channel, timing: Timing, may_send: Callable[[], bool]
    ) -> None:
        self._store, self._channel, self._timing = store, channel, timing
        self._may_send = may_send
        self._follows = channel.route.follows
        self._recent: defaultdict[str, deque[float]] = defaultdict(deque)  # of questions asked
        self._not_before: dict[str, float] = {}
        self._sent: defaultdict[str | None, list[int]] = defaultdict(list)  # by reference
        self._dropped: list[int] = []
        self._saved_at = 0.0

    def send_due(self) -> None:
        self._save()  # whatever the ledger could not take last time
        with self._store.read() as reading:
            now = reading.now().timestamp()
            sql = "SELECT 1 FROM channels WHERE name = ? AND paused_until > ?"
            if reading.select(sql, (self._channel.name, now)):
                return
            sql = f"SELECT recipient {_DUE} GROUP BY recipient ORDER BY MIN(due_at)"
            recipients = reading.select(sql, (self._channel.name, now))
        try:
            for (recipient,) in recipients:
                if not (self._may_send() and self._serve(recipient)):
                    break
        finally:
            self._save()

    def _serve(self, recipient: str) -> bool:
        """Returns whether the channel can go on to the next."""
        if (wait := self._not_before.get(recipient, 0) - time.monotonic()) > 0:
            self._postpone(recipient, wait)
            return True
        self._not_before.pop(recipient, None)
        for parcel in self._within_allowance(recipient, self._load(recipient)):
            if not self._may_send():
                return False
            began = time.thread_time()
            try:
                reference = deliver(self._channel, parcel.notice)
            except Undelivered as failure:
                self._fail(recipient, parcel, failure)
                if failure.fault != "notice":
                    return failure.fault == "recipient"
                continue
            first, *others = (row.seq for row in parcel.rows)
            self._sent[reference].append(first)
            self._sent[None] += others
            if self._is_question(parcel.notice.event):
                self._recent[recipient].append(time.monotonic())
            if time.monotonic() - self._saved_at > _SAVE_EVERY:
                self._save()
            time.sleep(min((time.thread_time() - began) * _REST, _LONGEST_REST))
        return True

    def _is_question(self, event: str) -> bool:
        return event in ASKING and self._follows != "everything"

    def _load(self, recipient: str) -> list[_Batch]:
        """What is due, as things stand now: a question that is no longer open is not sent."""
        name, is_log = self._channel.name, self._follows == "everything"
        with self._store.read() as reading:
            now = reading.now()
            found = reading.select(
                f"SELECT {', '.join(_Row._fields)} {_DUE} AND recipient = ?"
                " ORDER BY due_at, seq LIMIT ?",
                (name, now.timestamp(), recipient, 200 if is_log else 5000),
            )
            groups: dict[object, list[_Row]] = {}
            for row in map(_Row._make, found):
                same = row.seq if is_log else (row.request_id, row.event in ASKING)
                groups.setdefault(same, []).append(row)
            requests = requests_of(reading, [row[1] for row in found])
            audience = Audience(reading, now, {row[4] for row in found if row[4]})
            parcels = []
            for rows in groups.values():
                row = min(rows, key=lambda each: each.event == "reminded")
                request = requests.get(row.request_id)
                asked = audience.asked(request) if request and not is_log else ()
                references: tuple[str, ...] = ()
                if self._follows == "own messages" and row.event != "requested":
                    told = reading.select(
                        "SELECT reference FROM notices WHERE request_id = ? AND channel = ?"
                        " AND recipient = ? AND reference IS NOT NULL ORDER BY seq",
                        (row.request_id, name, recipient),
                    )
                    references = tuple(reference for (reference,) in told)
                is_gone = row.person is not None and row.person in audience.removed
                if request is None or is_gone or self._is_moot(row, request, asked, references):
                    self._dropped += [each.seq for each in rows]
                    continue
                notice = Notice(
                    id=digest([name, recipient, request.id, row.occasion])[:32],
                    event=row.event,
                    at=datetime.fromtimestamp(row.created_at, UTC),
                    requests=(request,),
                    address=recipient,
                    asked=asked,
                    references=references,
                )
                parcels.append(_Batch(notice, rows))
        return parcels

    def _is_moot(
        self, row: _Row, request: Request, asked: tuple[Person, ...], references: tuple[str, ...]
    ) -> bool:
        if self._follows == "everything":
            return False
        if row.event not in ASKING:
            return not references
        is_still_asked = row.person is None or any(each.name == row.person for each in asked)
        return request.state is not RequestState.PENDING or not is_still_asked

    def _within_allowance(self, recipient: str, parcels: list[_Batch]) -> list[_Batch]:
        """More questions than a recipient may get in a minute become one digest."""
        questions = [each for each in parcels if self._is_question(each.notice.event)]
        recent, start = self._recent[recipient], time.monotonic() - self._timing.digest_window
        while recent and recent[0] <= start:
            recent.popleft()
        allowance = self._channel.per_minute - len(recent)
        if len(questions) <= allowance or not questions:
            return parcels
        others = [each for each in parcels if not self._is_question(each.notice.event)]
        rows = [row for each in questions for row in each.rows]
        if allowance <= 0:
            with self._store.write() as writing:
                due = writing.now().timestamp() + recent[0] - start
                sql = "UPDATE notices SET due_at = ? WHERE seq"
                change_all(writing, sql, (due,), [row.seq for row in rows])
            return others
        summary = Notice(
            id=digest([each.notice.id for each in questions])[:32],
            event="requested",
            at=questions[0].notice.at,
            requests=tuple(each.notice.requests[0] for each in questions),
            address=recipient,
        )
        return [_Batch(summary, rows), *others]

    def _fail(self, recipient: str, parcel: _Batch, failure: Undelivered) -> None:
        self._save()
        name, problem = self._channel.name, truncate(str(failure), 300)
        attempts = 1 + max(row.attempts for row in parcel.rows)
        wait = failure.retry_after or self._timing.backoff(attempts)
        _log.warning("Channel %s: %s", name, problem)
        with self._store.write() as writing:
            now = writing.now().timestamp()
            change_all(
                writing,
                "UPDATE notices SET state = ?, attempts = ?, due_at = ?, problem = ? WHERE seq",
                (
                    "failed" if failure.fault == "notice" else "waiting",
                    attempts,
                    now + wait,
                    problem,
                ),
                [row.seq for row in parcel.rows],
            )
            if failure.fault == "channel":
                found = writing.select("SELECT failures FROM channels WHERE name = ?", (name,))
                failures = 0 if failure.retry_after or not found else found[0][0] + 1
                pause = failure.retry_after or self._timing.backoff(max(failures, 1))
                writing.change(
                    "UPDATE channels SET failures = ?, paused_until = ?, problem = ?"
                    " WHERE name = ?",
                    (failures, now + pause, problem, name),
                )
        if failure.fault == "recipient":
            self._postpone(recipient, wait)
            if failure.retry_after:
                self._not_before[recipient] = time.monotonic() + wait

    def _postpone(self, recipient: str, wait: float) -> None:
        with self._store.write() as writing:
            due = writing.now().timestamp() + wait
            writing.change(
                "UPDATE notices SET due_at = ? WHERE channel = ? AND state = 'waiting'"
                " AND due_at < ? AND recipient = ?",
                (due, self._channel.name, due, recipient),
            )

    def _save(self) -> None:
        if self._sent or self._dropped:
            with self._store.write() as writing:
                sql = "UPDATE notices SET state = ?, reference = ?, problem = NULL WHERE seq"
                change_all(writing, sql, ("dropped", None), self._dropped)
                for reference, numbers in self._sent.items():
                    change_all(writing, sql, ("sent", reference), numbers)
                if self._sent:
                    writing.change(
                        "UPDATE channels SET failures = 0, problem = NULL, sent_at = ?"
                        " WHERE name = ?",
                        (writing.now().timestamp(), self._channel.name),
                    )
            self._sent.clear()
            self._dropped.clear()
        self._saved_at = time.monotonic()


def deliver(channel: Channel, notice: Notice) -> str | None:
    try:
        return channel.send(notice)
    except Undelivered:
        raise
    except Exception as error:
        _log.exception("Channel %s failed.", channel.name)
        problem = f"Sayso failed with {type(error).__name__}. The sender's log says why."
        raise Undelivered(problem, fault="recipient") from error
