"""An open database with its keys and its policy, and the transactions that change calls."""

import threading
import time
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, suppress
from typing import Any

from sayso._contract.waiters import Waiters
from sayso._core import credentials
from sayso._core.errors import Forbidden, LedgerError, TooManyPending
from sayso._core.lifecycle.change import Change
from sayso._core.lifecycle.end import pass_time
from sayso._core.model.call import Call, State
from sayso._core.values import truncate
from sayso._policy.file.source import PolicySource
from sayso._receipts.receipt import sign_call
from sayso._store.transaction import Stale, Store, Transaction

from .checkpoints import Checkpointer
from .policies import Policies
from .signers import open_keys
from .tables import calls, changelog, denials, outbox, queue, requests, revisions
from .tables.sql import SEES_ALL, DamagedRecord, Viewer, whole_id
from .tables.tenancy import Confined, within

_SWEEP = 200
# An exact count of an agent's pending requests needs a lock, so we take it only this close to the
# limit. The margin must exceed the number of concurrent transactions, or they could overshoot.
_PENDING_LOCK_MARGIN = 500
_REFUSALS_A_MINUTE = 60


class UnitOfWork:
    """The calls that one transaction has loaded or made. They are saved when its block ends."""

    def __init__(self, transaction: Transaction) -> None:
        self.transaction = transaction
        self.changes: list[Change] = []

    def load(self, call_id: str) -> Change:
        """Lock a call, read it, and apply any deadline that has passed."""
        call_id = whole_id(self.transaction, "calls", call_id)
        self.transaction.lock(call_id)
        return self.begin(calls.get(self.transaction, call_id))

    def load_for_request(self, request_id: str) -> Change:
        self.transaction.lock_call_of(request_id)
        if call := calls.with_request(self.transaction, request_id):
            return self.begin(call)
        return self.load(requests.call_id_of(self.transaction, request_id))

    def load_or_set_aside(self, call_id: str) -> Change | None:
        """Like `load`, but sets a damaged call aside, so that it can't stop work on the others."""
        try:
            return self.load(call_id)
        except DamagedRecord:
            if calls.set_aside(self.transaction, call_id):
                changelog.record(self.transaction, "call_set_aside", None, callId=call_id)
            return None

    def begin(self, call: Call) -> Change:
        change = Change(call, self.transaction.now())
        pass_time(change)
        self.changes.append(change)
        return change


class Database:
    """What all actors on one ledger share. It applies no access rules: the parts do that."""

    def __init__(self, store: Store, policy: PolicySource | None = None) -> None:
        self.store = store
        self.sees_all = True
        self.tenant: str | None = None
        self.pending_limit: int | None = None  # for each agent in each tenant
        self.observers: list[Callable[[Sequence[Change]], None]] = []  # called after each commit
        try:
            self.keys = open_keys(store)
        except LedgerError:
            store.close()
            raise
        self.policies = Policies(store, self.write, policy or PolicySource(None))
        self.waiters = Waiters(store.listen)
        self.checkpoints = Checkpointer(store, self.keys)
        self._refusals: dict[str | None, _RefusalQuota] = defaultdict(_RefusalQuota)

    def within(self, tenant: str | None) -> "Database":
        """A view whose transactions see only this tenant's rows, or with None those of none."""
        if not self.sees_all and self.tenant == tenant:
            return self
        if not self.sees_all:
            raise Forbidden("That belongs to another tenant.")
        view = object.__new__(Database)
        vars(view).update(vars(self), sees_all=False, tenant=tenant)
        return view

    def read(self) -> AbstractContextManager[Transaction]:
        return self.store.read() if self.sees_all else self._read_confined()

    @contextmanager
    def _read_confined(self) -> Iterator[Transaction]:
        with self.store.read() as transaction:
            yield Confined(transaction, self.tenant)

    @contextmanager
    def write(self) -> Iterator[Transaction]:
        with self.store.write() as transaction:
            yield transaction if self.sees_all else Confined(transaction, self.tenant)
        if transaction.needs_checkpoint:
            self.checkpoints.schedule()

    @contextmanager
    def unit_of_work(self) -> Iterator[UnitOfWork]:
        with self.write() as transaction:
            work = UnitOfWork(transaction)
            yield work
            for change in work.changes:
                if change.call is not change.before:
                    self._save(transaction, change)
        self._announce(work.changes)

    def update(self, call: Call | str, command: Callable[[Transaction, Change], None]) -> Call:
        """Apply a command to one call.

        Passing a `Call` instead of its id saves a read. That copy may be stale, so the result
        counts only if it is saved, which checks the revision. Otherwise the command runs again on a
        fresh copy.
        """
        if isinstance(call, Call):
            with suppress(Stale):
                with self.unit_of_work() as work:
                    work.transaction.lock(call.id)
                    command(work.transaction, change := work.begin(call))
                if change.call is not call:
                    return change.call
            call = call.id
        with self.unit_of_work() as work:
            command(work.transaction, change := work.load(call))
        return change.call

    def current(self, call_id: str, viewer: Viewer = SEES_ALL) -> Call:
        """A call's current state. Reading it applies a passed deadline, so no daemon is needed."""
        try:
            with self.read() as reading:
                call = calls.get(reading, call_id, viewer)
                if call.deadline is None or reading.now() < call.deadline:
                    return queue.mark_waiting(reading, [call])[0]
        except DamagedRecord:
            with self.unit_of_work() as work:
                work.load_or_set_aside(whole_id(work.transaction, "calls", call_id, viewer))
            raise
        with self.unit_of_work() as work:
            change = work.load(call.id)
        return change.call

    def sweep(self) -> None:
        """Apply every deadline that has passed. Call this before reading many calls."""
        while True:
            with self.read() as reading:
                overdue = calls.overdue(reading, _SWEEP)
            if not overdue:
                return
            with self.unit_of_work() as work:
                changes = [work.load_or_set_aside(call_id) for call_id in sorted(overdue)]
            if len(overdue) < _SWEEP or all(change and not change.events for change in changes):
                return

    def log_refusal(self, what: str, by: str | None, /, **facts: Any) -> None:
        """Put a refusal in the change log. Call this outside any transaction. It never raises."""
        import logging  # slow to import, and a hook never gets here

        log, by = logging.getLogger("sayso.changes"), by and truncate(by, 300)
        facts = {n: truncate(v, 300) if isinstance(v, str) else v for n, v in facts.items()}
        log.info("Refused: %s", what, extra={"fields": {"by": by, "what": what, **facts}})
        if (left_out := self._refusals[self.tenant].take((what, by))) is None:
            return
        if left_out:
            facts["leftOut"] = left_out
        try:
            with self.write() as writing:
                changelog.record(writing, "refused", by, what=what, **facts)
        except LedgerError as error:
            log.error("A refusal could not be logged in the ledger: %s", error)

    def close(self) -> None:
        self.waiters.close()
        self.checkpoints.flush()
        self.store.close()

    def _save(self, transaction: Transaction, change: Change) -> None:
        if self.pending_limit:
            _check_pending_limit(transaction, change, self.pending_limit)
        if change.events and change.requests:
            outbox.enqueue(transaction, change)
            denials.remember(transaction, change)
            revisions.remember(transaction, change)
        if change.call.ended_at and not change.before.ended_at:
            _mask_credentials(transaction, change)
        is_signed = change.call.ended_at and change.events
        calls.save(transaction, change, sign_call(self.keys, change.call) if is_signed else None)

    def _announce(self, changes: list[Change]) -> None:
        if moved := [change.call.id for change in changes if change.events]:
            self.waiters.wake(moved)
            for observe in self.observers:
                observe(changes)


def _check_pending_limit(transaction: Transaction, change: Change, limit: int) -> None:
    call = change.call
    became_pending = call.state is State.PENDING and change.before.state is not State.PENDING
    if not became_pending or call.decisions:  # a call that was answered may always ask again
        return
    transaction = within(transaction, call.tenant)
    own, near = Viewer(agent=call.agent), limit - _PENDING_LOCK_MARGIN
    if near > 0 and requests.count_pending(transaction, own, near) < near:
        return
    transaction.lock(f"agent {call.agent} {call.tenant}")
    if requests.count_pending(transaction, own, limit) >= limit:
        raise TooManyPending(
            f"The agent {call.agent} already has {limit:,} pending requests, which is the "
            "limit. Nothing ran. Wait for some to be decided, or cancel them."
        )


def _mask_credentials(transaction: Transaction, change: Change) -> None:
    """Mask the credentials in an ended call and all its requests, as nothing needs them now."""
    if not (found := change.credentials):
        return
    change.call = credentials.masked_call(change.call)
    for request in requests.of_call(transaction, change.call.id):
        if request.id not in change.requests:
            requests.rewrite(transaction, credentials.masked_request(request, found))
    for request in list(change.requests.values()):
        change.requests[request.id] = credentials.masked_request(request, found)


class _RefusalQuota:
    """Limits how many refusals are logged in a minute, so that strangers can't fill the ledger."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._began = time.monotonic()
        self._taken: dict[object, int] = {}
        self._left_out = 0

    def take(self, kind: object) -> int | None:
        """Count a refusal. Returns None to skip it, or else how many were skipped before it."""
        with self._lock:
            if time.monotonic() - self._began > 60:
                self._began, self._taken = time.monotonic(), {}
            taken = self._taken.get(kind, 0)
            if taken >= _REFUSALS_A_MINUTE or sum(self._taken.values()) >= 10 * _REFUSALS_A_MINUTE:
                self._left_out += 1
                return None
            self._taken[kind] = taken + 1
            left_out, self._left_out = self._left_out, 0
            return left_out
