"""Sending one channel's notices. Each channel has its own thread, so none delays another."""

import logging
import time
from collections import defaultdict, deque
from collections.abc import Callable
from datetime import UTC, datetime
from typing import NamedTuple

from sayso._contract.records import Person
from sayso._core.model.call import Request, RequestState
from sayso._core.values import digest, truncate
from sayso._ledger.tables.tenancy import within
from sayso._notifications.base import ASKING, Channel, Notice, Timing, Undelivered
from sayso._notifications.delivery.routing import Audience
from sayso._store.transaction import Store

from .queries import change_all, requests_of

_log = logging.getLogger("sayso.channels")
_DUE = "FROM notices WHERE channel = ? AND state = 'waiting' AND due_at <= ?"
_SAVE_EVERY = 0.5  # seconds; after a crash, whatever was sent since the last save is resent
_LONGEST_REST = 0.02
_LOOK_EVERY = 0.1
_TURN = 10  # how many of one tenant's events go out before another tenant's get a turn


class _Recipient(NamedTuple):
    """An address, apart for each tenant, so that tenants share no digest and no allowance."""

    tenant: str
    address: str


Recent = defaultdict[_Recipient, deque[float]]  # when each was asked


class _Row(NamedTuple):
    seq: int
    request_id: str
    occasion: str
    event: str
    person: str | None
    attempts: int
    created_at: float


class _Batch(NamedTuple):
    """A message to send, and the rows of the `notices` table that it stands for."""

    notice: Notice
    rows: list[_Row]


class ChannelWorker:
    def __init__(
        self, store: Store, channel: Channel, timing: Timing, may_send: Callable[[], bool]
    ) -> None:
        self._store, self._channel, self._timing = store, channel, timing
        self._may_send = may_send
        self._follows = channel.route.follows
        self.recent: Recent = defaultdict(deque)
        self._not_before: dict[str, float] = {}
        self._sent: defaultdict[str | None, list[int]] = defaultdict(list)  # by reference
        self._dropped: list[int] = []
        self._saved_at = 0.0
        self._has_more = False
        self._last_entry, self._looked_at, self._was_busy = 0, 0.0, True

    def send_due(self) -> None:
        self._has_more = True
        while self._has_more and self._may_send():
            self._has_more = False
            self._serve_each()

    def _serve_each(self) -> None:
        self._save()  # in case the last save failed
        with self._store.read() as reading:
            now = reading.now().timestamp()
            sql = "SELECT 1 FROM channels WHERE name = ? AND paused_until > ?"
            if reading.select(sql, (self._channel.name, now)):
                return
            sql = f"SELECT tenant, recipient {_DUE} GROUP BY tenant, recipient ORDER BY MIN(due_at)"
            recipients = reading.select(sql, (self._channel.name, now))
        try:
            for recipient in map(_Recipient._make, recipients):
                if not (self._may_send() and self._serve(recipient)):
                    self._has_more = False
                    break
        finally:
            self._save()

    def _serve(self, recipient: _Recipient) -> bool:
        """Send one recipient's notices. Returns False if the whole channel must stop for now."""
        if (wait := self._not_before.get(recipient.address, 0) - time.monotonic()) > 0:
            self._postpone(recipient, wait)
            return True
        self._not_before.pop(recipient.address, None)
        for batch in self._within_allowance(recipient, self._load(recipient)):
            if not self._may_send():
                return False
            began = time.thread_time()
            try:
                reference = deliver(self._channel, batch.notice)
            except Undelivered as failure:
                self._fail(recipient, batch, failure)
                if failure.fault != "notice":
                    return failure.fault == "recipient"
                continue
            first, *others = (row.seq for row in batch.rows)
            self._sent[reference].append(first)
            self._sent[None] += others
            if self._is_question(batch.notice.event):
                self.recent[recipient].append(time.monotonic())
            if time.monotonic() - self._saved_at > _SAVE_EVERY:
                self._save()
            if self._timing.rest and self._are_calls_coming():
                time.sleep(min((time.thread_time() - began) * self._timing.rest, _LONGEST_REST))
        return True

    def _are_calls_coming(self) -> bool:
        """Whether the journal has grown lately."""
        if time.monotonic() - self._looked_at > _LOOK_EVERY:
            with self._store.read() as reading:
                [(last,)] = reading.select("SELECT COALESCE(MAX(seq), 0) FROM journal")
            self._was_busy, self._last_entry = last != self._last_entry, last
            self._looked_at = time.monotonic()
        return self._was_busy

    def _is_question(self, event: str) -> bool:
        return event in ASKING and self._follows != "everything"

    def _load(self, recipient: _Recipient) -> list[_Batch]:
        """A recipient's due notices. Those that no longer apply are marked to be dropped."""
        name, is_log = self._channel.name, self._follows == "everything"
        with self._store.read() as reading:
            now = reading.now()
            sql = (
                f"SELECT {', '.join(_Row._fields)} {_DUE} AND tenant = ? AND recipient = ?"
                " ORDER BY due_at, seq LIMIT ?"
            )
            most = (_TURN if recipient.tenant else 200) if is_log else 5000
            values = (name, now.timestamp(), *recipient, most)
            found = [_Row(*row) for row in reading.select(sql, values)]
            self._has_more |= len(found) == most
            groups: dict[object, list[_Row]] = {}
            for row in found:
                same = row.seq if is_log else (row.request_id, row.event in ASKING)
                groups.setdefault(same, []).append(row)
            requests = requests_of(reading, [row.request_id for row in found])
            audience = Audience(
                within(reading, recipient.tenant or None),
                now,
                {row.person for row in found if row.person},
            )
            batches = []
            for rows in groups.values():
                row = min(rows, key=lambda each: each.event == "reminded")
                request = requests.get(row.request_id)
                asked = audience.asked(request) if request and not is_log else ()
                references: tuple[str, ...] = ()
                if self._follows == "own messages" and row.event != "requested":
                    told = reading.select(
                        "SELECT reference FROM notices WHERE request_id = ? AND channel = ?"
                        " AND recipient = ? AND reference IS NOT NULL ORDER BY seq",
                        (row.request_id, name, recipient.address),
                    )
                    references = tuple(reference for (reference,) in told)
                is_gone = row.person is not None and row.person in audience.removed
                if request is None or is_gone or self._is_obsolete(row, request, asked, references):
                    self._dropped += [each.seq for each in rows]
                    continue
                notice = Notice(
                    id=digest([name, recipient.address, request.id, row.occasion])[:32],
                    event=row.event,
                    at=datetime.fromtimestamp(row.created_at, UTC),
                    requests=(request,),
                    address=recipient.address,
                    asked=asked,
                    references=references,
                )
                batches.append(_Batch(notice, rows))
        return batches

    def _is_obsolete(
        self, row: _Row, request: Request, asked: tuple[Person, ...], references: tuple[str, ...]
    ) -> bool:
        if self._follows == "everything":
            return False
        if row.event not in ASKING:
            return not references
        is_still_asked = row.person is None or any(each.name == row.person for each in asked)
        return request.state is not RequestState.PENDING or not is_still_asked

    def _within_allowance(self, recipient: _Recipient, batches: list[_Batch]) -> list[_Batch]:
        """Apply `per_minute`.

        Questions over the limit become one digest, or wait if none is left.
        """
        questions = [each for each in batches if self._is_question(each.notice.event)]
        recent, start = self.recent[recipient], time.monotonic() - self._timing.digest_window
        while recent and recent[0] <= start:
            recent.popleft()
        allowance = self._channel.per_minute - len(recent)
        if len(questions) <= allowance or not questions:
            return batches
        others = [each for each in batches if not self._is_question(each.notice.event)]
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
            address=recipient.address,
        )
        return [_Batch(summary, rows), *others]

    def _fail(self, recipient: _Recipient, batch: _Batch, failure: Undelivered) -> None:
        self._save()
        name, problem = self._channel.name, truncate(str(failure), 300)
        attempts = 1 + max(row.attempts for row in batch.rows)
        wait = failure.retry_after or self._timing.backoff(attempts)
        _log.warning("Channel %s: %s", name, problem)
        with self._store.write() as writing:
            now = writing.now().timestamp()
            state = "failed" if failure.fault == "notice" else "waiting"
            sql = "UPDATE notices SET state = ?, attempts = ?, due_at = ?, problem = ? WHERE seq"
            values = (state, attempts, now + wait, problem)
            change_all(writing, sql, values, [row.seq for row in batch.rows])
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
                self._not_before[recipient.address] = time.monotonic() + wait

    def _postpone(self, recipient: _Recipient, wait: float) -> None:
        with self._store.write() as writing:
            due = writing.now().timestamp() + wait
            writing.change(
                "UPDATE notices SET due_at = ? WHERE channel = ? AND state = 'waiting'"
                " AND due_at < ? AND tenant = ? AND recipient = ?",
                (due, self._channel.name, due, *recipient),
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
