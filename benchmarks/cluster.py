"""A PostgreSQL for a benchmark, and the contenders that run on it."""

import contextlib
import os
import sys
import uuid
from pathlib import Path

import psycopg
from contenders import LARGE, SMALL, BareCommits, Contender, CtrlRun, Sayso

sys.path.append(str(Path(__file__).parents[1]))


@contextlib.contextmanager
def cluster(folder):
    """A throwaway cluster with default settings. Gives a function that makes a database's URL."""
    from tests.support.servers import Postgres

    os.environ["SAYSO_KEY_FILE"] = str(folder / "ledger.key")
    with contextlib.closing(Postgres()) as postgres:

        def new_database():
            name = f"d{uuid.uuid4().hex}"
            with psycopg.connect(postgres.url(), autocommit=True) as admin:
                admin.execute(f"CREATE DATABASE {name}")
            return postgres.url(name)

        with psycopg.connect(postgres.url(), autocommit=True) as admin:
            admin.execute("ALTER SYSTEM SET max_connections = 300")
        postgres.stop()
        postgres.start()
        yield new_database


class Floor(BareCommits):
    """One table and one statement to a commit, through the bare driver."""

    name = "Floor"

    def __init__(self, folder, url):
        super().__init__(folder)
        self.database = psycopg.connect(url, autocommit=True)
        self.database.execute(
            "CREATE TABLE IF NOT EXISTS floor (id SERIAL PRIMARY KEY, state TEXT, arguments TEXT)"
        )

    def _insert(self, state):
        sql = "INSERT INTO floor (state, arguments) VALUES (%s, %s) RETURNING id"
        return self.database.execute(sql, (state, self.reference())).fetchone()[0]

    def _set(self, row, state):
        self.database.execute("UPDATE floor SET state = %s WHERE id = %s", (state, row))

    def close(self):
        self.database.close()


class SaysoOnPostgres(Sayso):
    def close(self):
        self.gate.close()


class CtrlRunOnPostgres(CtrlRun):
    name = "ctrlrun"

    def __init__(self, folder, url):
        self.url = url
        super().__init__(folder)

    def open_control(self, policy):
        from ctrlrun.postgres import PostgresStateStore

        store, ctrlrun = PostgresStateStore(self.url), self.ctrlrun
        approvals = ctrlrun.LocalApprovalProvider(store)
        return ctrlrun.Control(ctrlrun.Policy.from_file(policy), store, approvals)

    def close(self):
        self.store.close()


class Dbos(Contender):
    """A workflow that waits for a message, and then takes one step."""

    name = "DBOS"

    def __init__(self, folder, url):
        from dbos import DBOS

        super().__init__(folder)
        self.dbos = DBOS
        DBOS(config={"name": "bank", "system_database_url": url, "log_level": "ERROR"})

        @DBOS.step()
        def transfer(reference, amount):
            return self.transfer(reference, amount)

        @DBOS.workflow()
        def gated(reference, amount):
            if amount <= 1000 or DBOS.recv(timeout_seconds=60) == "approve":
                return transfer(reference, amount)
            return None

        self.gated = gated
        DBOS.launch()

    def held(self):
        handle = self.dbos.start_workflow(self.gated, self.reference(), LARGE)
        self.dbos.send(handle.workflow_id, "approve")
        handle.get_result()

    def allowed(self):
        self.gated(self.reference(), SMALL)

    def close(self):
        self.dbos.destroy()
