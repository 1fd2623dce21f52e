import sqlite3
import subprocess
import threading
from contextlib import closing, contextmanager

import psycopg
import pytest

import sayso
from sayso._store import copying
from tests.support import eventually, in_background
from tests.support.ledgers import Ledger

BOTH = ["sqlite", "postgres"]


@pytest.fixture
def ledger(request, open_ledger, monkeypatch, tmp_path):
    monkeypatch.setenv("SAYSO_KEY_FILE", str(tmp_path / "sayso.key"))
    return open_ledger(getattr(request, "param", "sqlite"))


@pytest.fixture
def calls(ledger, gate, transfer, cli):
    made = {
        name: gate.run("transfer", {"amount": amount, "to": "zoë\t\\"}, key=name, chat="c")
        for name, amount in (("done", 1), ("pending", 5000), ("approved", 6000), ("granted", 7000))
    }
    ledger.approve(made["approved"])
    cli("grant", made["granted"].request.id, "--yes")
    gate.resume(made["granted"].call_id)
    cli("token", "create", "bot", "--role", "agent")
    cli("token", "link", "ana")
    return made


@pytest.fixture
def elsewhere(request, tmp_path, define):
    """Another ledger's URL, and a way to open the same agent on it."""

    def url_of(kind):
        if kind == "postgres":
            return request.getfixturevalue("postgres").new_ledger()
        return f"sqlite:///{tmp_path}/new/ledger.db"

    def agent_on(url):
        other = Ledger(url, tmp_path)
        request.addfinalizer(other.close)
        gate = other.gate()
        define(gate, ask="args.amount > 1000", summary="Send {amount} to {to}")
        return other, gate

    return url_of, agent_on


@pytest.mark.parametrize("ledger", BOTH, indirect=True)
@pytest.mark.parametrize("kind", BOTH)
def test_a_restore_revives_no_approval_grant_or_token(
    ledger, gate, calls, cli, effects, elsewhere, kind, tmp_path
):
    assert "Backed up 4 calls" in cli("backup", tmp_path / "backup.db")
    assert (tmp_path / "backup.db").stat().st_mode & 0o777 == 0o600
    assert gate.resume(calls["approved"].call_id).state == "succeeded"
    cli("key", "rotate")
    effects.clear()

    url = elsewhere[0](kind)
    restored = cli("restore", tmp_path / "backup.db", "--url", url, "--json")
    assert restored == {
        "unknownCalls": 2,
        "revokedGrants": 1,
        "endedCredentials": 2,
        "replaced": None,
    }
    other, agent = elsewhere[1](url)
    states = {name: agent.resume(call.call_id).state for name, call in calls.items()}
    assert list(states.values()) == ["succeeded", "unknown", "unknown", "succeeded"]
    assert agent.run("transfer", {"amount": 7000, "to": "zoë\t\\"}, chat="c").state == "pending"
    assert effects == []
    assert cli("token", "list", "--url", url, "--json") == []
    other.settle(calls["approved"], ran=True)
    assert other.verify().ok
    assert "ledger_restored" in cli("changes", "--url", url)
    assert [path.name for path in tmp_path.glob("backup*")] == ["backup.db"]


@pytest.mark.parametrize("ledger", BOTH, indirect=True)
def test_a_backup_amid_writes_is_whole(ledger, gate, transfer, cli, tmp_path, effects):
    stop = threading.Event()

    def keep_calling():
        while not stop.is_set():
            gate.run("transfer", {"amount": 1})

    agent = in_background(keep_calling)
    eventually(lambda: len(effects) > 5)
    (tmp_path / "backups").mkdir()
    file = cli("backup", tmp_path / "backups", "--json")["file"]
    stop.set()
    agent.result()
    assert cli("verify", "--url", f"sqlite:///{file}", "--json")["receipts"] >= 5


def test_a_restore_by_other_means_takes_the_same_step(ledger, gate, define, cli, tmp_path, effects):
    define(gate, expires=2)
    held = gate.run("transfer", {"amount": 1})
    ledger.approve(held)
    cli("token", "create", "bot", "--role", "agent")
    cli("token", "link", "ana")
    with closing(sqlite3.connect(tmp_path / "ledger.db")) as database:
        overdue = "SELECT 1 FROM calls WHERE deadline < (julianday() - 2440587.5) * 86400"
        eventually(lambda: database.execute(overdue).fetchall())
    assert "1 open call may have run" in cli("restore", "--in-place", "--keep-tokens")
    assert gate.resume(held.call_id).state == "unknown"  # and not "expired": it may have run
    assert [token["name"] for token in cli("token", "list", "--json")] == ["bot"]


def test_replacing_a_ledger_takes_saying_so_and_keeps_it(ledger, gate, calls, cli, tmp_path):
    backup = tmp_path / "backup.db"
    cli("backup", backup)
    gate.run("transfer", {"amount": 2})
    assert "never overwrites" in cli("backup", backup, status=1)
    assert "--replace" in cli("restore", backup, status=1)
    assert "Another process has" in cli("restore", backup, "--replace", status=1)
    ledger.close()
    kept = cli("restore", backup, "--replace", "--json")["replaced"]
    assert len(cli("log", "--json")) == 4
    assert len(cli("log", "--url", f"sqlite:///{kept}", "--json")) == 5

    (tmp_path / "ledger.db").write_bytes(b"not a database" * 1000)
    cli("restore", backup, "--replace")
    cli("verify")


def test_a_bad_backup_or_a_missing_key_restores_nothing(calls, cli, tmp_path, monkeypatch):
    good, bad, target = (tmp_path / name for name in ("good.db", "bad.db", "target.db"))
    cli("backup", good)

    def refusal(file, status=1):
        printed = cli("restore", file, "--url", f"sqlite:///{target}", status=status)
        assert not target.exists()
        return printed

    assert "no backup" in refusal(bad)
    bad.write_text("")
    assert "not a backup" in refusal(bad, status=2)
    bad.write_bytes(good.read_bytes()[:-3000])
    assert "cut short" in refusal(bad)
    bad.write_bytes(good.read_bytes()[:-8192])
    assert "malformed" in refusal(bad)
    assert "Nothing can be written" in cli("backup", tmp_path / "no/x.db", status=1)
    monkeypatch.delenv("SAYSO_KEY_FILE")
    assert "key is not at" in refusal(good)


def test_a_move_keeps_everything_and_retires_the_file(
    ledger, gate, calls, cli, effects, elsewhere, tmp_path
):
    url = elsewhere[0]("postgres")
    moved = cli("move", url, "--json")
    assert moved["verified"]["ok"]
    with psycopg.connect(url) as database:
        sql = "SELECT tablename FROM pg_tables WHERE schemaname = current_schema()"
        assert {name for (name,) in database.execute(sql)} == {*moved["rows"], "sayso_format"}

    effects.clear()
    with pytest.raises(sayso.Error, match="moved to postgresql://"):
        gate.resume(calls["approved"].call_id)
    assert "moved to" in cli("doctor", status=1)
    assert "already moved" in cli("move", elsewhere[0]("postgres"), status=1)
    assert "already moved" in cli("move", url, status=1)

    other, agent = elsewhere[1](url)
    other.approve(calls["pending"])
    assert {agent.resume(call.call_id).state for call in calls.values()} == {"succeeded"}
    assert agent.run("transfer", {"amount": 7000, "to": "zoë\t\\"}, chat="c").state == "succeeded"
    assert [amount for amount, _ in effects] == [5000, 6000, 7000]
    assert other.verify().ok


def test_a_move_that_fails_changes_nothing(gate, calls, cli, elsewhere, monkeypatch):
    url, copy_in = elsewhere[0]("postgres"), copying._copy_in

    def corrupting(target, table, rows):
        copy_in(target, table, rows)
        target.execute("UPDATE calls SET agent = 'eve'")

    with monkeypatch.context() as broken:
        broken.setattr(copying, "_copy_in", corrupting)
        assert "table calls differs" in cli("move", url, status=1)
    assert "SQLite to PostgreSQL" in cli("move", "sqlite:///other.db", status=2)

    @gate.tool(ask=False)
    def meanwhile():
        return cli("move", url, status=1)

    assert "is running" in gate.run("meanwhile", {}).value
    assert "all read back the same" in cli("move", url)


def test_a_move_that_is_cut_off_leaves_no_ledger_live_until_it_is_run_again(
    gate, calls, cli, elsewhere, monkeypatch
):
    url, transaction = elsewhere[0]("postgres"), copying.transaction

    @contextmanager
    def never_committed(url):
        with transaction(url) as connection:
            yield connection
            raise KeyboardInterrupt

    with monkeypatch.context() as broken:
        broken.setattr(copying, "transaction", never_committed)
        cli("move", url, status=130)
    with pytest.raises(sayso.Error, match="moved to"):
        gate.resume(calls["approved"].call_id)
    assert cli("log", "--url", url, "--json") == []
    cli("move", url)
    assert elsewhere[1](url)[1].resume(calls["approved"].call_id).state == "succeeded"


@pytest.mark.parametrize("ledger", ["postgres"], indirect=True)
def test_a_ledger_that_pg_dump_restored_is_made_safe(ledger, calls, cli, postgres, elsewhere):
    programs, schema = postgres._programs, ledger.url.rpartition("%3D")[2]
    dump = subprocess.run(
        [programs / "pg_dump", "--schema", schema, postgres.url()], capture_output=True, check=True
    )
    with psycopg.connect(postgres.url(), autocommit=True) as database:
        database.execute(f"DROP SCHEMA {schema} CASCADE")
    load = [programs / "psql", "--quiet", postgres.url()]
    subprocess.run(load, input=dump.stdout, check=True, stdout=subprocess.DEVNULL)
    assert cli("restore", "--in-place", "--json")["unknownCalls"] == 2
    cli("verify")


@pytest.mark.parametrize("ledger", BOTH, indirect=True)
def test_a_backup_runs_nothing_until_it_is_restored(gate, calls, cli, effects, elsewhere, tmp_path):
    cli("backup", tmp_path / "backup.db")
    gate.resume(calls["approved"].call_id)
    effects.clear()
    url = f"sqlite:///{tmp_path}/backup.db"
    _, agent = elsewhere[1](url)
    with pytest.raises(sayso.Error, match="restore --in-place"):
        agent.resume(calls["approved"].call_id)
    with pytest.raises(sayso.Error, match="restore --in-place"):
        agent.run("transfer", {"amount": 2})
    assert "is a backup" in cli("move", elsewhere[0]("postgres"), "--url", url, status=1)
    assert "is a backup" in cli("doctor", "--url", url, status=1)
    cli("restore", "--in-place", "--url", url)
    assert agent.resume(calls["approved"].call_id).state == "unknown"
    agent.run("transfer", {"amount": 3})
    assert effects == [(3, "bob")]


def test_a_finished_move_is_never_made_again(ledger, calls, cli, elsewhere, postgres):
    url = elsewhere[0]("postgres")
    cli("move", url)
    schema = url.rpartition("%3D")[2]
    with psycopg.connect(postgres.url(), autocommit=True) as database:
        database.execute(f"DROP SCHEMA {schema} CASCADE; CREATE SCHEMA {schema}")
    assert "already moved" in cli("move", url, status=1)  # its approvals may have been spent


def test_a_move_waits_for_a_tool_that_asks_in_mid_run(ledger, gate, cli, elsewhere):
    @gate.tool(ask=False)
    def ship(ctx: sayso.Context):
        return ctx.request_approval("Ship it?").by

    shipping = in_background(gate.run, "ship", {})
    [request] = eventually(ledger.pending)
    try:
        assert "is running" in cli("move", elsewhere[0]("postgres"), status=1)
    finally:
        ledger.approve(request)
    assert shipping.result(30).value == "ana"


def test_replacing_a_ledger_keeps_its_later_removals_and_pauses(ledger, calls, cli, tmp_path):
    cli("backup", tmp_path / "backup.db")
    cli("people", "add", "newcomer")
    for name in ("ana", "newcomer"):
        cli("people", "remove", name)
    cli("pause")
    ledger.close()
    cli("restore", tmp_path / "backup.db", "--replace")
    for name in ("ana", "newcomer"):
        assert "was removed" in cli("token", "link", name, status=1)
    assert len(cli("pause", "list", "--json")) == 1
    cli("verify")


@pytest.mark.parametrize("ledger", ["postgres"], indirect=True)
def test_an_entry_that_committed_late_is_in_a_checkpoint_after_a_restore(
    ledger, gate, transfer, cli, elsewhere, tmp_path, monkeypatch
):
    checkpoints = gate._ledger.database.checkpoints
    monkeypatch.setattr(type(checkpoints), "schedule", lambda *_, **__: None)
    late = gate.run("transfer", {"amount": 1})
    gate.run("transfer", {"amount": 2})
    gate.run("transfer", {"amount": 3})
    with psycopg.connect(ledger.url, autocommit=True) as database:
        database.execute("CREATE TEMP TABLE late AS SELECT * FROM journal WHERE seq < 3")
        database.execute("DELETE FROM journal WHERE seq < 3")
        checkpoints.catch_up()
        database.execute("INSERT INTO journal SELECT * FROM late")
    with monkeypatch.context() as just_before_the_snapshot:
        just_before_the_snapshot.setattr(type(checkpoints), "catch_up", lambda _: None)
        cli("backup", tmp_path / "backup.db")
    url = elsewhere[0]("sqlite")
    cli("restore", tmp_path / "backup.db", "--url", url)
    cli("verify", "--url", url)
    with closing(sqlite3.connect(tmp_path / "new/ledger.db")) as file, file:
        file.execute("DELETE FROM calls WHERE id = ?", (late.call_id,))
    assert "it was removed" in cli("verify", "--url", url, status=1)


@pytest.mark.parametrize("kind", BOTH)
def test_an_empty_database_is_not_taken_for_a_ledger(ledger, calls, cli, elsewhere, kind, tmp_path):
    url = elsewhere[0](kind)
    if kind == "sqlite":  # as a copy that failed leaves it
        (tmp_path / "new").mkdir()
        (tmp_path / "new/ledger.db").touch()
    for command in (
        ("restore", "--in-place"),
        ("backup", tmp_path / "nothing.db"),
        ("verify",),
        ("export",),
        ("erase", "--before", "1d"),
        ("key", "rotate"),
    ):
        assert "no ledger" in cli(*command, "--url", url, status=1)
    (tmp_path / "team.toml").write_text('[[rule]]\neffect = "ask"\napprovers = "group:ops"')
    assert "OK: 1 rule" in cli("policy", "check", tmp_path / "team.toml", "--url", url)
    assert "The first call makes it" in cli("doctor", "--url", url)
    cli("backup", tmp_path / "backup.db")
    cli("restore", tmp_path / "backup.db", "--replace", "--url", url)


def test_a_file_that_was_moved_leaves_no_backup_that_looks_new(calls, cli, elsewhere, tmp_path):
    cli("move", elsewhere[0]("postgres"))
    assert "was moved to" in cli("backup", tmp_path / "stale.db", status=1)
    assert not (tmp_path / "stale.db").exists()


def test_a_backup_that_the_ledger_cannot_note_says_that_it_was_kept(
    calls, cli, tmp_path, monkeypatch
):
    def refuse(*_, **__):
        raise sayso.LedgerError("It is read-only.")

    monkeypatch.setattr("sayso._ledger.tables.changelog.record", refuse)
    printed = cli("backup", tmp_path / "backup.db", status=1)
    assert "backup.db is whole" in printed
    assert "It is read-only." in printed


def test_a_folder_that_is_missing_is_not_taken_for_a_file_s_name(calls, cli, tmp_path):
    assert "Nothing can be written" in cli("backup", f"{tmp_path}/backups/", status=1)
    assert not (tmp_path / "backups").exists()


def test_a_newer_backup_is_refused_by_its_own_name(ledger, calls, cli, tmp_path):
    backup, new = tmp_path / "backup.db", tmp_path / "new.db"
    cli("backup", backup)
    with closing(sqlite3.connect(backup)) as file:
        file.execute("PRAGMA user_version = 99")
    assert f"{backup} has format 99" in cli(
        "restore", backup, "--url", f"sqlite:///{new}", status=1
    )
    assert not new.exists()
