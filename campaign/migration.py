"""Again and again, a ledger of format 1 is migrated by a process that is killed midway.

Two others then race to finish the job. The ledger shares the disk and the server of the main one.
"""

import itertools
import os
import random
import shutil
import signal
import sqlite3
import time
from contextlib import closing
from functools import partial
from pathlib import Path
from unittest.mock import patch

import sayso
from sayso._store import migrations, open_store
from sayso.cli import main as command

from . import checker, traps
from .jobs import Jobs
from .log import note, note_error

_STORED = Path(__file__).parents[1] / "tests/formats/1"
_SCHEMA = "old"
_PATIENCE = 80.0
_BROKEN = 3  # the status of a job whose error no retry will end
_SIGNS_OF_DAMAGE = ("already exists", "duplicate column", "is damaged")


class Migrations:
    """`cluster` is PostgreSQL's URL, or None for SQLite."""

    def __init__(self, folder, cluster, board):
        self._folder, self._cluster, self._board = folder, cluster, board
        self._file = folder / "disk/old.db"
        self._url = f"{cluster}?schema={_SCHEMA}" if cluster else f"sqlite:///{self._file}"
        self._jobs = Jobs()

    def work(self, seed, lane):
        key = shutil.copy(_STORED / "test-only.key", self._folder)
        Path(key).chmod(0o600)
        os.environ["SAYSO_KEY_FILE"] = str(key)
        while not self._board.is_closing:
            number = self._board.begin(lane)
            self._round(number, random.Random(f"{seed} migration {number}"))
            self._board.rest("migration", 30, until=traps.is_set)

    def _round(self, number, dice):
        def survey(moment):
            found = checker.survey(self._cluster or self._url, _SCHEMA, _STORED / "ledger.sql")
            note("surveyed", number=number, moment=moment, **found)

        def somewhere():
            return dice.randrange(3, len(migrations.steps_from(1, "", id="TEXT")))

        kill = partial(signal.raise_signal, signal.SIGKILL)
        trap = partial(traps.passing, traps.IN_A_MIGRATION)
        steps = (
            (0, self._lay_out),
            (0, partial(survey, "before")),
            (-signal.SIGKILL, partial(self._migrate, somewhere(), kill)),
            (0, partial(survey, "killed")),
            (0, *(partial(self._migrate, somewhere(), trap) for _ in range(2))),
            (0, partial(survey, "after")),
            (0, partial(self._go_on, number)),
        )
        if all(self._until(*step) for step in steps) or not self._board.is_closing:
            note("round", way="migration")

    def _until(self, status, *jobs):
        """Run these at once, until an outage no longer keeps them from ending with that status."""
        give_up = time.monotonic() + _PATIENCE
        while not self._board.is_closing:
            pids = [self._jobs.start("migration", partial(self._try, job)) for job in jobs]
            statuses = set(self._jobs.wait(*pids))
            if statuses == {status}:
                return True
            if _BROKEN in statuses or time.monotonic() > give_up:
                note("not migrated", statuses=sorted(statuses))
                return False
            time.sleep(0.2)
        return False

    def _try(self, job):
        outages = [sayso.LedgerError, sqlite3.OperationalError]
        if self._cluster:
            import psycopg

            outages.append(psycopg.OperationalError)
        try:
            return job()
        except tuple(outages) as error:
            note_error(error)
            return _BROKEN if any(sign in str(error) for sign in _SIGNS_OF_DAMAGE) else 1

    def _lay_out(self):
        with closing(sqlite3.connect(":memory:")) as stored:
            stored.executescript((_STORED / "ledger.sql").read_text())
            if self._cluster:
                self._copy_to_postgres(stored)
                return
            for file in self._file.parent.glob(f"{self._file.name}*"):
                file.unlink()
            with closing(sqlite3.connect(self._file)) as database:
                stored.backup(database)
                database.execute("PRAGMA journal_mode = WAL")

    def _copy_to_postgres(self, stored):
        from sayso._store import copying

        with copying.transaction(self._cluster) as database:
            database.execute(f"DROP SCHEMA IF EXISTS {_SCHEMA} CASCADE")
        with patch.object(migrations, "LATEST", 1):
            open_store(self._url).close()
        with copying.transaction(self._url) as database:
            copying.to_postgres(stored, database, lambda _: None)

    def _migrate(self, step, interrupt):
        """Open the ledger, and call `interrupt` once the database has carried out that step."""
        if self._cluster:
            from sayso._store.postgres.transaction import PostgresTransaction as Transaction
        else:
            from sayso._store.sqlite.store import _Transaction as Transaction
        name = "defer" if self._cluster else "change"
        execute, steps = getattr(Transaction, name), itertools.count()

        def counting(transaction, *statement):
            result = execute(transaction, *statement)
            if next(steps) == step:
                transaction.select("SELECT 1")  # which sends what PostgreSQL's has held back
                interrupt()
            return result

        with patch.object(Transaction, name, counting):
            open_store(self._url).close()

    def _go_on(self, number):
        """Approve and run the call that was pending in format 1."""
        with sayso.Gate(self._url, policy=_STORED / "policy.toml") as gate:

            @gate.tool(secret=["pin"], version="1")
            def transfer(amount: int, to: str, pin: str) -> str:
                note("transferred", number=number, args=[amount, to, pin])
                return "sent"

            for request in gate.pending():
                gate.approve(request.id, by="ana")
            state = gate.resume(gate._ledger.calls.list(limit=1)[0].id).state
        status = command(["verify", "--url", self._url])
        if status == 0:
            note("migrated", number=number, state=state)
        return status
