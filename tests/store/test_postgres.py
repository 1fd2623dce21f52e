import threading
from contextlib import closing, suppress
from datetime import UTC, datetime, timedelta

import psycopg
import pytest

import sayso
from sayso._core.lifecycle import end
from sayso._ledger.checkpoints import Checkpointer, _Busy
from sayso._ledger.signers import open_keys
from sayso._ledger.tables import journal
from sayso._store import open_store
from sayso._store.postgres.pool import Pool
from tests.support import eventually, in_background


@pytest.fixture
def ledger(open_ledger):
    return open_ledger("postgres")


def test_a_waiter_survives_the_loss_of_its_listening_connection(ledger, postgres, transfer):
    waiting = in_background(transfer, 5000)
    [request] = eventually(ledger.pending)
    with psycopg.connect(postgres.url(), autocommit=True) as admin:
        kill = "SELECT pg_terminate_backend(pid) FROM pg_stat_activity WHERE query LIKE %s"
        eventually(lambda: admin.execute(kill, ["(SELECT seq, call_id FROM journal%"]).fetchall())
    ledger.approve(request)
    assert waiting.result(30) == "sent 5000"


def test_with_the_database_down_nothing_runs_and_then_all_recovers(
    ledger, postgres, transfer, effects
):
    waiting = in_background(transfer, 5000)
    [request] = eventually(ledger.pending)
    postgres.stop()
    try:
        with pytest.raises(sayso.LedgerError, match="can't be used"):
            transfer(1)
    finally:
        postgres.start()
    ledger.approve(request)
    assert (waiting.result(30), effects) == ("sent 5000", [(5000, "bob")])


def test_a_cursor_never_skips_an_entry_that_commits_late(ledger):
    store, add = open_store(ledger.url), "INSERT INTO journal (call_id, events) VALUES (?, '')"

    def after(position):
        store.order_journal()
        with store.read() as reading:
            return journal.entries_after(reading, position, 10)

    with store.write() as slow:
        slow.change(add, ("first to begin",))
        with store.write() as quick:
            quick.change(add, ("first to commit",))
        [seen] = after(0)
    assert [entry.call_id for entry in after(seen.position)] == ["first to begin"]
    store.close()


def test_while_another_process_signs_a_timer_leaves_the_journal_to_it(ledger):
    store = open_store(ledger.url)
    checkpoints = Checkpointer(store, open_keys(store))

    def positions():
        with store.read() as reading:
            return reading.select("SELECT position FROM journal")

    with store.write() as writing:
        writing.change("INSERT INTO journal (call_id, events) VALUES ('a', '')")
    with store.write() as another:
        assert another.try_lock("checkpoint")
        with pytest.raises(_Busy):
            checkpoints.catch_up(waits=False)
        assert positions() == [(None,)]
    store.close()


def test_commits_are_durable_whatever_the_default(ledger):
    store = open_store(f"{ledger.url}%20-csynchronous_commit%3Doff")
    with store.write() as writing:
        assert writing.select("SHOW synchronous_commit") == [("on",)]
    store.close()


def test_a_newer_ledger_is_refused(ledger, gate):
    with psycopg.connect(ledger.url) as connection:
        connection.execute("INSERT INTO sayso_format VALUES (999)")
    with pytest.raises(sayso.LedgerError, match="Upgrade Sayso"):
        ledger.gate()


@pytest.mark.parametrize(
    ("damage", "complaint"),
    [("DROP TABLE journal", "no table journal"), ("DELETE FROM sayso_format", "is empty")],
)
def test_a_damaged_ledger_is_refused_untouched(ledger, gate, damage, complaint):
    with psycopg.connect(ledger.url, autocommit=True) as admin:
        admin.execute(damage)
        tables = "SELECT tablename FROM pg_tables WHERE schemaname = current_schema() ORDER BY 1"
        before = [admin.execute(sql).fetchall() for sql in (tables, "TABLE sayso_format")]
        with pytest.raises(sayso.LedgerError, match=f"is damaged: .*{complaint}"):
            ledger.gate()
        assert [admin.execute(sql).fetchall() for sql in (tables, "TABLE sayso_format")] == before


def test_deadlines_follow_the_database_s_clock(ledger, define):
    with psycopg.connect(ledger.url) as admin:
        admin.execute(
            "CREATE FUNCTION clock_timestamp() RETURNS timestamptz"
            " RETURN pg_catalog.clock_timestamp() + interval '3 days'"
        )
    with sayso.Gate(f"{ledger.url}%2Cpg_catalog") as gate:
        define(gate, expires=0.3)
        outcome = in_background(gate.run, "transfer", {"amount": 1}, wait=None).result(30)
    assert outcome.state == "expired"
    assert outcome.request.created_at - datetime.now(UTC) > timedelta(days=2)


def test_a_listener_hears_of_a_commit_that_is_late_and_was_never_announced(ledger):
    add = "INSERT INTO journal (call_id, events) VALUES (?, '')"
    with closing(open_store(ledger.url)) as store, closing(store.listen()) as listener:
        with store.write() as slow:
            slow.change(add, ("slow",))
            with store.write() as quick:
                quick.change(add, ("quick",))
            assert eventually(listener.wait) == {"quick"}
        assert eventually(listener.wait) == {"slow"}


def test_a_claim_from_a_copy_whose_row_is_gone_commits_nothing(ledger, gate, transfer):
    call = gate.run("transfer", {"amount": 5000})._call
    with psycopg.connect(ledger.url, autocommit=True) as admin:
        admin.execute("DELETE FROM calls")
        with pytest.raises(sayso.NotFound):
            gate._ledger.database.update(call, lambda _, change: end.cancel(change))
        assert admin.execute("SELECT COUNT(*) FROM journal").fetchall() == [(1,)]


def test_no_call_waits_for_another_s_commit(ledger, gate, transfer):
    """A commit is held up at its very end, with all its locks, while other calls pass."""
    gate._ledger.database.pending_limit = 1000
    with psycopg.connect(ledger.url, autocommit=True) as admin:
        admin.execute(
            "CREATE FUNCTION hold() RETURNS trigger LANGUAGE plpgsql AS"
            " 'BEGIN PERFORM pg_advisory_xact_lock(7); RETURN NULL; END';"
            " CREATE CONSTRAINT TRIGGER hold AFTER INSERT ON calls INITIALLY DEFERRED"
            " FOR EACH ROW WHEN (NEW.chat_id = 'slow') EXECUTE FUNCTION hold();"
            " SELECT pg_advisory_lock(7)"
        )
        slow = in_background(gate.run, "transfer", {"amount": 5000}, chat="slow")
        eventually(lambda: admin.execute("SELECT 1 FROM pg_locks WHERE NOT granted").fetchall())
        held = gate.run("transfer", {"amount": 6000}, chat="quick")
        ledger.approve(held)
        assert (gate.resume(held.call_id).value, transfer(1)) == ("sent 6000", "sent 1")
        assert not slow.done()
    assert slow.result(30).state == "pending"


def test_a_failed_statement_never_passes_for_a_commit(ledger):
    with closing(open_store(ledger.url)) as store:
        with pytest.raises(sayso.LedgerError), store.write() as writing:
            writing.defer("INSERT INTO policies VALUES ('v', '')")
            with suppress(psycopg.Error):
                writing.select("SELECT 1 / 0")
        with store.read() as reading:
            assert reading.select("TABLE policies") == []


@pytest.mark.parametrize(
    ("sql", "values"),
    [
        ("SELECT 1 / 0", ()),
        ("SELECT ?", ("the driver refuses \0",)),
        ("INSERT INTO late VALUES (1), (1)", ()),  # only the commit finds this
    ],
)
def test_writes_that_are_sent_together_fail_together(ledger, sql, values):
    with closing(open_store(ledger.url)) as store:
        with store.write() as writing:
            writing.defer("CREATE TABLE late (n INTEGER UNIQUE DEFERRABLE INITIALLY DEFERRED)")
        with pytest.raises(sayso.LedgerError), store.write() as writing:
            writing.defer("INSERT INTO policies VALUES ('v', ?)", ("x" * 100_000,))
            writing.defer(sql, values)
        with store.read() as reading:
            assert reading.select("TABLE policies") == []


def test_a_stricter_default_isolation_does_not_hide_what_a_lock_s_holder_wrote(ledger):
    strict = f"{ledger.url}%20-cdefault_transaction_isolation%3Dserializable"
    with closing(open_store(strict)) as store:
        with store.write() as writing:
            writing.defer(
                "INSERT INTO policies SELECT current_setting('transaction_isolation'), ''"
            )
        with store.read() as reading:
            assert reading.select("SELECT version FROM policies") == [("read committed",)]


def test_a_database_that_stops_answering_is_an_error_and_not_a_hang(ledger):
    with closing(open_store(ledger.url)) as store:
        with pytest.raises(sayso.LedgerError, match="no answer"), store.read() as reading:
            reading.timeout = 0.05
            reading.select("SELECT pg_sleep(2)")
        with store.read() as reading:
            assert reading.select("SELECT ?", ("x" * 5_000_000,)) == [("x" * 5_000_000,)]


def test_calls_share_a_connection_when_the_database_has_no_room_for_more(ledger, define, effects):
    schema = ledger.url.rpartition("%3D")[2]
    with psycopg.connect(ledger.url) as admin:
        admin.execute(f"CREATE ROLE {schema} LOGIN CONNECTION LIMIT 1")
        admin.execute(f"ALTER SCHEMA {schema} OWNER TO {schema}")
    with sayso.Gate(ledger.url.replace("sayso@", f"{schema}@")) as gate:
        transfer = define(gate, ask=False)
        for call in [in_background(transfer, amount) for amount in range(6)]:
            call.result(30)
    assert len(effects) == 6


def test_each_statement_is_prepared_once_however_it_is_batched(ledger):
    with closing(Pool(ledger.url)) as pool, closing(pool.open_connection()) as connection:
        connection.exchange([("SELECT 1", ())] * 6)
        with pytest.raises(psycopg.errors.DivisionByZero):
            connection.exchange(
                [("SELECT 2", ())] * 2 + [("SELECT 1 / 0", ())] + [("SELECT 3", ())] * 2
            )
        results = connection.exchange([(f"SELECT {n}", ()) for n in (4, 3, 2, 1) * 3])
        assert [connection.rows(each)[0][0] for each in results] == [4, 3, 2, 1] * 3
        prepared = connection.select("SELECT statement FROM pg_prepared_statements ORDER BY 1")
        assert prepared == [(f"SELECT {n}",) for n in (1, 2, 3, 4)]


def test_a_notification_follows_a_commit(ledger, gate, transfer, monkeypatch):
    monkeypatch.setattr("sayso._store.postgres.notify._MAX_POLL", 120)
    with closing(open_store(ledger.url)) as store, closing(store.listen()) as listener:
        held = gate.run("transfer", {"amount": 5000})
        assert eventually(listener.wait) == {held.call_id}


def test_trying_a_lock_never_waits(ledger):
    with closing(open_store(ledger.url)) as store, store.write() as holder:
        assert holder.try_lock(ledger.url)
        with store.write() as other:
            assert not other.try_lock(ledger.url)


@pytest.mark.parametrize("password", ["hunter/tail", "hunter@tail", "1/tail"])
def test_a_password_that_was_not_escaped_stays_out_of_the_error(password, monkeypatch):
    monkeypatch.setattr(psycopg, "connect", lambda **_: pytest.fail("it tried to connect"))
    with pytest.raises(sayso.InvalidInput, match="%40") as refusal:
        open_store(f"postgresql://ana:{password}@127.0.0.1/sayso")
    assert "tail" not in str(refusal.value)


def test_those_who_lose_the_race_to_open_a_new_ledger_make_no_key(postgres, tmp_path, monkeypatch):
    url, everyone_has_looked = postgres.new_ledger(), threading.Barrier(3)
    stores = [open_store(url) for _ in range(3)]

    def open_from(store, home):
        store.key_file, write = tmp_path / home / "ledger.key", store.write
        store.write = lambda: (everyone_has_looked.wait(30), write())[1]
        with closing(store):
            return open_keys(store)

    openings = [in_background(open_from, store, f"home{n}") for n, store in enumerate(stores)]
    problems = [str(error) for each in openings if (error := each.exception(30))]
    assert len(list(tmp_path.glob("*/ledger.key"))) == 1
    assert ["first opened the ledger made its key" in each for each in problems] == [True, True]
