"""What was stored in an earlier format opens whole. The files of a format are never rewritten."""

import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest

import sayso
from sayso._store import migrations, open_store
from sayso._store.migrations import LATEST
from tests.support import sayso_command
from tests.support.internals import connect

HERE = Path(__file__).parent
FORMATS = [HERE / str(number) for number in range(1, LATEST + 1)]


def open_gate(url, policy, effects):
    gate = sayso.Gate(url, policy=policy)

    @gate.tool(secret=["pin"], version="1")
    def transfer(amount: int, to: str, pin: str) -> str:
        effects.append((amount, to, pin))
        return "sent"

    return gate


@pytest.fixture(params=FORMATS, ids=lambda folder: folder.name)
def stored(request):
    return request.param


def test_a_ledger_goes_on_where_it_stopped(stored, tmp_path, effects):
    with closing(sqlite3.connect(tmp_path / "ledger.db")) as database:
        database.executescript((stored / "ledger.sql").read_text())
    shutil.copy(stored / "test-only.key", tmp_path / "ledger.db.key")
    (tmp_path / "ledger.db.key").chmod(0o600)
    url = f"sqlite:///{tmp_path}/ledger.db"
    with open_gate(url, stored / "policy.toml", effects) as gate:
        [request] = gate.pending()
        gate.approve(request.id, by="ana")
        assert gate.resume(request.call_id).value == "sent"
        first = {"amount": 5, "to": "bob", "pin": "FAKE-1"}
        assert gate.run("transfer", first, key="first").value == "sent"
        assert effects == [(4000, "carl", "FAKE-1")]
        assert [grant.uses for grant in gate.grants(ended=True)] == [1]
        assert [pause.tool for pause in gate.pauses()] == ["wipe"]
    assert "finance" in sayso_command("people", "list", "--url", url).stdout
    sayso_command("verify", "--url", url)


def test_an_export_still_verifies(stored):
    done = sayso_command("verify", stored / "export.jsonl", "--key", stored / "keys.json")
    assert "6 receipts" in done.stdout


def test_postgres_moves_its_people_and_chats_to_no_tenant(postgres, monkeypatch):
    import psycopg

    url = postgres.new_ledger()
    with monkeypatch.context() as earlier:
        earlier.setattr(migrations, "LATEST", 1)
        open_store(url).close()
    with psycopg.connect(url, autocommit=True) as database:
        database.execute("""INSERT INTO people (name, record) VALUES ('ana', '{"name": "ana"}')""")
        database.execute("INSERT INTO chats VALUES ('', 't1', 0, 0, 1, 1)")
    with closing(connect(url)) as ledger:
        ledger.within("acme").tokens.create("ana", "admin", None, "token")
        assert [person.tenant for person in ledger.people.list()] == [None, "acme"]
        assert [(chat.id, chat.tenant) for chat in ledger.chats.list(0, 9)] == [("t1", None)]


def test_a_ledger_that_another_process_migrates_meanwhile_is_not_damaged(postgres, monkeypatch):
    from sayso._store.postgres.transaction import PostgresTransaction

    url, select = postgres.new_ledger(), PostgresTransaction.select
    with monkeypatch.context() as earlier:
        earlier.setattr(migrations, "LATEST", 1)
        open_store(url).close()

    def and_let_a_rival_migrate(transaction, sql, values=()):
        rows = select(transaction, sql, values)
        if "pg_tables" in sql:
            monkeypatch.setattr(PostgresTransaction, "select", select)
            open_store(url).close()
        return rows

    monkeypatch.setattr(PostgresTransaction, "select", and_let_a_rival_migrate)
    with closing(connect(url)) as ledger:
        assert ledger.parking.list() == []
