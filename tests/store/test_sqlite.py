import sqlite3
import stat
import subprocess
import sys
from contextlib import closing

import pytest

import sayso
from sayso._ledger.tables.chats import newest
from sayso._ledger.tables.sql import Viewer
from tests.support import eventually


@pytest.fixture
def database(ledger, gate, tmp_path):
    with closing(sqlite3.connect(tmp_path / "ledger.db", isolation_level=None)) as connection:
        yield connection


@pytest.mark.posix
def test_the_default_ledger_and_its_key_are_private_and_durable(tmp_path, define):
    with sayso.Gate() as gate:
        define(gate, ask=False)(1)
        folder = tmp_path / "data" / "sayso"
        modes = {
            file.name: stat.S_IMODE(file.stat().st_mode) for file in (folder, *folder.iterdir())
        }
        with gate._ledger.database.store.read() as reading:
            assert reading.select("PRAGMA synchronous") == [(2,)]
    files = [f"ledger.db{ending}" for ending in ("", "-wal", "-shm", ".key")]
    assert modes == {"sayso": 0o700} | dict.fromkeys(files, 0o600)


def test_a_held_call_costs_four_commits_and_an_allowed_call_two(ledger, gate, define, database):
    define(gate, ask="args.amount > 1000", guards=[lambda call: None])
    commits = lambda: database.execute("SELECT SUM(revision) FROM calls").fetchone()[0]  # noqa: E731
    gate.run("transfer", {"amount": 1})
    assert commits() == 2
    held = gate.run("transfer", {"amount": 5000})
    ledger.approve(held)
    gate.resume(held.call_id)
    assert commits() == 6


def test_a_locked_ledger_means_that_the_tool_does_not_start(ledger, define, database, effects):
    with sayso.Gate(f"{ledger.url}?timeout=0.1") as gate:
        transfer = define(gate, ask="args.amount > 1000")
        held = gate.run("transfer", {"amount": 5000})
        ledger.approve(held)
        database.execute("BEGIN IMMEDIATE")
        for attempt in (lambda: transfer(1), lambda: gate.resume(held.call_id)):
            with pytest.raises(sayso.LedgerError, match="locked"):
                attempt()
        assert effects == []
        database.execute("ROLLBACK")
        assert gate.resume(held.call_id).value == "sent 5000"


def test_a_result_that_meets_a_locked_ledger_is_returned_and_recorded_later(ledger, database):
    with sayso.Gate(f"{ledger.url}?timeout=0.1", lease=4) as gate:
        gate.tool(lambda: database.execute("BEGIN IMMEDIATE") and "done", name="lock", ask=False)
        outcome = gate.run("lock")
        assert outcome.value == "done"
        database.execute("ROLLBACK")
        eventually(lambda: gate.receipt(outcome.call_id)["state"] == "succeeded")


FILL_THE_DISK = """
import sayso
gate = sayso.Gate()
gate.tool(lambda text: print("ran") or text * 1000, name="note", ask=False)
try:
    while True:
        gate.run("note", {"text": "x" * 500})
except sayso.LedgerError as error:
    print(error)
"""


@pytest.mark.posix
def test_on_a_full_disk_no_tool_starts_unrecorded(ledger, gate):
    import resource

    def limit_file_size():
        resource.setrlimit(resource.RLIMIT_FSIZE, (300_000, 300_000))

    command = [sys.executable, "-B", "-c", FILL_THE_DISK]
    *runs, error = subprocess.check_output(
        command, preexec_fn=limit_file_size, text=True
    ).splitlines()
    assert "disk" in error
    started = [entry for entry in ledger.export() if entry.get("startedAt")]
    assert len(runs) == len(started) > 0
    assert started[0]["state"] == "succeeded"  # although its result did not fit
    assert ledger.verify().ok


def test_arguments_altered_in_the_ledger_do_not_run_on_the_old_yes(
    ledger, gate, transfer, database, effects
):
    held = gate.run("transfer", {"amount": 5000})
    ledger.approve(held)
    database.execute("UPDATE calls SET record = replace(record, '\"bob\"', '\"eve\"')")
    assert (gate.resume(held.call_id).state, effects) == ("pending", [])


@pytest.mark.parametrize(
    ("statements", "message"),
    [
        (
            "PRAGMA application_id = 1398897011; PRAGMA user_version = 999; CREATE TABLE t(x)",
            "Upgrade Sayso",
        ),
        ("CREATE TABLE customers(x)", "another program's database"),
        (None, "not a database"),
    ],
)
def test_a_newer_ledger_or_another_file_is_refused_untouched(tmp_path, statements, message):
    file = tmp_path / "other.db"
    if statements:
        with closing(sqlite3.connect(file)) as connection:
            connection.executescript(statements)
    else:
        file.write_text("my notes " * 100)
    before = file.read_bytes()
    with pytest.raises(sayso.LedgerError, match=message):
        sayso.Gate(f"sqlite:///{file}")
    assert (file.read_bytes(), list(tmp_path.iterdir())) == (before, [file])


@pytest.mark.parametrize(
    "url", ["ledger.db", "sqlite:///:memory:", "sqlite:///no/folder/x.db", "mysql://u:FAKE@h/d"]
)
def test_a_wrong_url_is_explained(url):
    with pytest.raises(sayso.InvalidInput, match="sqlite:///") as raised:
        sayso.Gate(url)
    assert "FAKE" not in str(raised.value)


@pytest.mark.parametrize("name", ["a b#c.db", "100%25.db", "bücher&mode=memory.db"])
def test_a_ledger_is_the_file_that_its_url_names(tmp_path, name):
    with closing(sayso.Gate(f"sqlite:///{tmp_path / name}")) as gate:
        gate.tool(lambda: None, name="pay")
        held = gate.run("pay", {})
    with closing(sqlite3.connect(tmp_path / name)) as database:
        assert database.execute("SELECT id FROM calls").fetchall() == [(held.call_id,)]


@pytest.mark.posix
def test_a_key_file_that_is_exposed_or_damaged_is_refused(ledger, gate, tmp_path):
    key = tmp_path / "ledger.db.key"
    key.chmod(0o644)
    with pytest.raises(sayso.LedgerError, match="chmod 600"):
        ledger.gate()
    key.chmod(0o600)
    key.write_text("{")
    with pytest.raises(sayso.LedgerError, match="damaged"):
        ledger.gate()


def test_a_ledger_refuses_a_second_key_unless_told(ledger, gate, tmp_path, monkeypatch):
    monkeypatch.setenv("SAYSO_KEY_FILE", str(tmp_path / "other.key"))
    with pytest.raises(sayso.LedgerError, match="SAYSO_NEW_KEY=1"):
        ledger.gate()
    assert not (tmp_path / "other.key").exists()
    monkeypatch.setenv("SAYSO_NEW_KEY", "1")
    ledger.gate()
    monkeypatch.delenv("SAYSO_NEW_KEY")
    assert ledger.gate().pending() == []


def test_a_page_of_chats_takes_no_more_steps_when_many_more_wait(ledger, gate, transfer):
    def steps_with(chats):
        for number in chats:
            gate.run("transfer", {"amount": 5000 + number}, chat=f"chat {number}")
        steps = []
        with ledger.connect() as connection, connection.database.store.read() as reading:
            reading._cursor.connection.set_progress_handler(lambda: steps.append(1), 10)
            page = newest(reading, Viewer(names=("ana",)), limit=5)
        assert [chat.id for chat in page] == [f"chat {number}" for number in chats[:-6:-1]]
        return len(steps)

    few = steps_with(range(10))
    assert steps_with(range(10, 200)) < 1.5 * few
