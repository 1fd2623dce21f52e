"""Loading and saving calls: one transaction each, with its signature and its wake-up."""

import re
from collections.abc import Callable, Sequence
from typing import Any, Literal, Self

from sayso._contract.waiters import Waiters
from sayso._core import credentials
from sayso._core.errors import InvalidInput, LedgerError, NotFound, TooManyPending
from sayso._core.ids import ID_LENGTH
from sayso._core.lifecycle import end
from sayso._core.lifecycle.change import Change
from sayso._core.model.call import Call, State
from sayso._core.values import truncate
from sayso._receipts.receipt import sign_call
from sayso._store.base import Store

from .checkpoints import Checkpointer
from .signers import open_keys
from .tables import changelog, denials, outbox, queue
from .tables.calls import DamagedRecord, Stale, Transaction

_HEX = re.compile("[0-9a-f]+")
_SWEEP = 200
# More than can be on their way to a commit at once, for which each needs a connection.
_NEAR_THE_LIMIT = 500


class Writing:
    """One transaction. Every change that it made or loaded is saved when its block ends."""

    def __init__(self, ledger: "Ledger") -> None:
        self._ledger = ledger
        self._block = ledger.store.write()
        self.changes: list[Change] = []

    def __enter__(self) -> Self:
        self.transaction = self._block.__enter__()
        return self

    def __exit__(self, kind: Any, error: BaseException | None, traceback: Any) -> None:
        moved = []
        try:
            for change in self.changes if error is None else ():
                call = change.call
                if self._ledger.pending_limit:
                    self._refuse_a_flood(change, self._ledger.pending_limit)
                if change.events and change.requests:
                    outbox.enqueue(self.transaction, change)
                    denials.remember(self.transaction, change)
                if call.ended_at and not change.before.ended_at:
                    self._mask_credentials(change)
                if call is not change.before:
                    ended = call.ended_at and change.events
                    self.transaction.save(
                        change, sign_call(self._ledger.keys, change.call) if ended else None
                    )
                if change.events:
                    moved.append(call.id)
        except BaseException as failure:
            self._block.__exit__(type(failure), failure, failure.__traceback__)
            raise
        self._block.__exit__(kind, error, traceback)
        if moved:
            self._ledger.waiters.wake(moved)
            self._ledger.checkpoints.schedule()
            for observe in self._ledger.observers:
                observe(self.changes)

    def _mask_credentials(self, change: Change) -> None:
        """Nobody needs them once the call has ended, in its record or in any of its requests."""
        if not (found := credentials.of_call(change.call)):
            return
        change.call = credentials.masked_call(change.call)
        for request in self.transaction.requests_of_call(change.call.id):
            if request.id not in change.requests:
                self.transaction.rewrite_request(credentials.masked_request(request, found))
        for request in list(change.requests.values()):
            change.requests[request.id] = credentials.masked_request(request, found)

    def _refuse_a_flood(self, change: Change, limit: int) -> None:
        call = change.call
        # A call that a person has answered may always ask again.
        if call.state is State.PENDING is not change.before.state and not call.decisions:
            near = limit - _NEAR_THE_LIMIT  # until then, an agent's calls need not take turns
            if near > 0 and self.transaction.count_pending(call.agent, near) < near:
                return
            self.transaction.lock(f"agent {call.agent}")
            if self.transaction.count_pending(call.agent, limit) >= limit:
                raise TooManyPending(
                    f"The agent {call.agent} already has {limit:,} pending requests, which is the "
                    "limit. Nothing ran. Wait for some to be decided, or cancel them."
                )

    def load(self, call_id: str) -> Change:
        """Lock a call and bring it up to the present."""
        call_id = resolve(self.transaction, "calls", call_id)
        self.transaction.lock(call_id)
        return self.begin(found(self.transaction.call(call_id), call_id))

    def load_or_set_aside(self, call_id: str) -> Change | None:
        """For work on many calls, which one damaged record must not stop."""
        try:
            return self.load(call_id)
        except DamagedRecord:
            if self.transaction.set_aside(call_id):
                changelog.record(self.transaction, "call_set_aside", None, callId=call_id)
            return None

    def load_for_request(self, request_id: str) -> Change:
        self.transaction.lock_call_of(request_id)
        if call := self.transaction.call_with_request(request_id):
            return self.begin(call)
        return self.load(call_id_of(self.transaction, request_id))

    def begin(self, call: Call) -> Change:
        change = Change(call, self.transaction.now())
        end.pass_time(change)
        self.changes.append(change)
        return change


class Ledger:
    def __init__(self, store: Store) -> None:
        self.store = store
        self.pending_limit: int | None = None  # for each agent
        self.observers: list[Callable[[Sequence[Change]], None]] = []  # told after each commit
        try:
            self.keys = open_keys(store)
        except LedgerError:
            store.close()
            raise
        self.waiters = Waiters(store.listen)
        self.checkpoints = Checkpointer(store, self.keys)

    def writing(self) -> Writing:
        return Writing(self)

    def update(self, call: Call | str, command: Callable[[Change], None]) -> Call:
        return self.transact(call, lambda _, change: command(change))

    def transact(self, call: Call | str, command: Callable[[Transaction, Change], None]) -> Call:
        """Apply a command to a call.

        A caller's own copy saves reading the call, but counts only if a write proves it current.
        """
        if isinstance(call, Call):
            try:
                with Writing(self) as writing:
                    writing.transaction.may_guess = True
                    writing.transaction.lock(call.id)
                    change = writing.begin(call)
                    command(writing.transaction, change)
                if change.call is not call:
                    return change.call
            except Stale:
                pass
        with Writing(self) as writing:
            change = writing.load(call if isinstance(call, str) else call.id)
            command(writing.transaction, change)
        return change.call

    def current(self, call_id: str, agent: str | None = None) -> Call:
        """A call as it stands now. A deadline takes effect here, with no daemon needed.

        To an `agent`, the calls of others do not exist.
        """
        try:
            return self._current(call_id, agent)
        except DamagedRecord:
            with self.writing() as writing:
                writing.load_or_set_aside(resolve(writing.transaction, "calls", call_id, agent))
            raise

    def _current(self, call_id: str, agent: str | None) -> Call:
        with self.store.read() as reading:
            is_whole = isinstance(call_id, str) and len(call_id) == ID_LENGTH
            stored = reading.call(resolve(reading, "calls", call_id, None if is_whole else agent))
            call = found(stored if stored and agent in (None, stored.agent) else None, call_id)
            if call.deadline is None or reading.now() < call.deadline:
                return queue.noting_workers(reading, [call])[0] if call.submitted else call
        with self.writing() as writing:
            change = writing.load(call.id)
        return change.call

    def sweep(self) -> None:
        """Apply every deadline that has passed, ahead of a read of many calls."""
        while True:
            with self.store.read() as reading:
                overdue = reading.overdue(reading.now(), _SWEEP)
            if not overdue:
                return
            with self.writing() as writing:
                changes = [writing.load_or_set_aside(call_id) for call_id in sorted(overdue)]
            if len(overdue) < _SWEEP or all(change and not change.events for change in changes):
                return

    def close(self) -> None:
        self.waiters.close()
        self.checkpoints.flush()
        self.store.close()


def resolve(
    transaction: Transaction,
    table: Literal["calls", "requests"],
    prefix: object,
    agent: str | None = None,
) -> str:
    """The whole id that a prefix stands for. With `agent`, among that agent's alone."""
    kind = table.removesuffix("s")
    if not isinstance(prefix, str) or not prefix:
        raise InvalidInput(
            f"A {kind}'s id is a non-empty string, not {truncate(repr(prefix), 60)}."
        )
    is_hex = _HEX.fullmatch(prefix)
    if is_hex and len(prefix) == ID_LENGTH and agent is None:
        return prefix
    matches = transaction.ids_starting(table, prefix, agent) if is_hex else []
    if not matches:
        raise NotFound(f"There is no {kind} {truncate(prefix, 60)!r} in this ledger.")
    if len(matches) > 1:
        raise InvalidInput(
            f"Several {table} start with {prefix!r}: {', '.join(matches)}. Pick one."
        )
    return matches[0]


def call_id_of(transaction: Transaction, request_id: str) -> str:
    if call_id := transaction.call_id_of(request_id):
        return call_id
    is_call = transaction.call(request_id) is not None
    hint = " That is a call's id: people decide its request." if is_call else ""
    raise NotFound(f"There is no request {request_id!r} in this ledger.{hint}")


def found(call: Call | None, call_id: str) -> Call:
    if call is None:
        raise NotFound(f"There is no call {call_id!r} in this ledger.")
    return call
