import psycopg
import pytest

import sayso
from sayso._store import open_store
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
            return reading.entries_after(position, 10)

    with store.write() as slow:
        slow.change(add, ("first to begin",))
        with store.write() as quick:
            quick.change(add, ("first to commit",))
        [seen] = after(0)
    assert [entry.call_id for entry in after(seen.position)] == ["first to begin"]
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
