"""A transaction that holds back each statement until an answer is needed, to save round trips."""

import contextlib
import functools
from collections.abc import Callable, Sequence
from datetime import datetime
from typing import Any, Self

import psycopg
from psycopg.pq.abc import PGresult

from sayso._store.transaction import Stale, Transaction

from .connection import REPLY_TIMEOUT, Connection, NoReply, Statement
from .pool import Pool

# COMMIT is sent together with an update, so the database itself must abort if the row was stale.
EXPECT_ONE = """
    CREATE OR REPLACE FUNCTION sayso_expect_one(changed BIGINT) RETURNS VOID LANGUAGE plpgsql AS $$
    BEGIN
        IF changed <> 1 THEN
            RAISE no_data_found USING MESSAGE = 'Sayso lost a race, and will read the row again';
        END IF;
    END $$
"""
_COMMIT: Statement = ("COMMIT", ())
_LOCK = "SELECT pg_advisory_xact_lock(hashtextextended('sayso ' || {}, 0))"
_LOCK_NAME = _LOCK.format("?")
_TRY_LOCK = _LOCK_NAME.replace("pg_advisory", "pg_try_advisory")
_LOCK_CALL_OF = _LOCK.format("call_id") + " FROM requests WHERE id = ?"


class PostgresTransaction(Transaction):
    position = "position"
    inserted_entry = "currval('journal_seq_seq')"
    skip_locked = " FOR UPDATE SKIP LOCKED"

    def __init__(self, pool: Pool, notify: Callable[[], None], *, writes: bool) -> None:
        self._pool = pool
        self._notify = notify
        self._writes = writes
        self._connection: Connection | None = None  # borrowed once there is something to send
        self._queued: list[Statement] = []
        self._should_notify = False
        self.timeout = REPLY_TIMEOUT

    def __enter__(self) -> Self:
        return self

    def __exit__(self, _: object, error: BaseException | None, __: object) -> None:
        try:
            if error is None:
                self._end()
        except psycopg.Error as failure:
            error = failure
        finally:
            self._release()
        if isinstance(error, psycopg.errors.NoDataFound):
            raise Stale from None
        if isinstance(error, psycopg.Error):
            raise self._pool.explain(error) from error

    def _end(self) -> None:
        if self._writes and self._connection:
            self._queued.append(_COMMIT)
            if self._send(may_repeat=False)[-1].command_status != b"COMMIT":
                raise psycopg.OperationalError("a statement failed, and nothing was saved")
        elif self._queued:
            self._send_at_once()
        if self._should_notify:
            self._notify()

    def _send_at_once(self) -> None:
        """Send the whole transaction in one round trip. It commits as one, even without BEGIN."""
        if self._connection is None:
            self._connection, _ = self._pool.borrow()
        statements = self._queued
        if self._writes and self._connection.is_pooled:  # a pooled session lacks our settings
            statements = [*self._connection.begin, *statements, _COMMIT]
        self._connection.exchange(statements, self.timeout)

    def _release(self) -> None:
        if connection := self._connection:
            try:
                if not connection.is_closed and not connection.is_idle:
                    with contextlib.suppress(psycopg.Error):
                        connection.exchange([("ROLLBACK", ())])
            finally:
                self._connection = None
                self._pool.give_back(connection)

    def _send(self, *, may_repeat: bool = True) -> list[PGresult]:
        statements, self._queued = self._queued, []
        if self._connection:
            return self._connection.exchange(statements, self.timeout)
        while True:
            self._connection, is_new = self._pool.borrow()
            begin = self._connection.begin if self._writes else []
            try:
                return self._connection.exchange(begin + statements, self.timeout)
            except psycopg.OperationalError as error:
                # An idle connection may have died unnoticed. Nothing was committed, so retry.
                is_lost = self._connection.is_closed and not isinstance(error, NoReply)
                if is_new or not may_repeat or not is_lost:
                    raise
                self._release()

    def select(self, sql: str, values: Sequence[object] = ()) -> list[Any]:
        self._queued.append((sql, values))
        result = self._send()[-1]
        assert self._connection
        return self._connection.rows(result)

    def change(self, sql: str, values: Sequence[object] = ()) -> int:
        self._queued.append((sql, values))
        return self._send(may_repeat=self._writes)[-1].command_tuples or 0

    def defer(self, sql: str, values: Sequence[object] = ()) -> None:
        self._queued.append((sql, values))

    def change_one(self, sql: str, values: Sequence[object]) -> None:
        self._queued.append((_expecting_one(sql), values))

    def now(self) -> datetime:
        return self._pool.clock.now(self._ask_the_time)

    def _ask_the_time(self) -> datetime:
        moment: datetime = self.select("SELECT clock_timestamp()")[0][0]
        return moment

    def lock(self, name: str) -> None:
        self._queued.append((_LOCK_NAME, (name,)))

    def try_lock(self, name: str) -> bool:
        return bool(self.select(_TRY_LOCK, (name,))[0][0])

    def lock_call_of(self, request_id: str) -> None:
        self._queued.append((_LOCK_CALL_OF, (request_id,)))

    def announce(self) -> None:
        self._should_notify = True


@functools.cache
def _expecting_one(sql: str) -> str:
    check = "SELECT sayso_expect_one(COUNT(*)) FROM changed HAVING COUNT(*) <> 1"
    return f"WITH changed AS ({sql} RETURNING 1) {check}"
