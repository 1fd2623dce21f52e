"""After a run of reads that found nothing, a commit only checks that there is still nothing."""

import psycopg
import pytest

from sayso._ledger.people.service import LocalPeople, Profile
from sayso._store.postgres import guesses
from sayso._store.postgres.connection import Connection
from tests.support import eventually

LARGE = {"amount": 5000}


@pytest.fixture
def ledger(open_ledger, monkeypatch):
    streak = guesses._STREAK
    ledger = open_ledger("postgres")
    monkeypatch.setattr(guesses, "_STREAK", streak)
    return ledger


def cycle(ledger, gate, arguments):
    held = gate.run("transfer", arguments)
    ledger.approve(held)
    return gate.resume(held.call_id)


@pytest.fixture(autouse=True)
def quiet_past(ledger, gate, transfer, effects):
    for number in range(guesses._STREAK + 5):
        cycle(ledger, gate, LARGE | {"to": f"payee {number}"})
    effects.clear()
    yield
    assert ledger.verify().problems == ()


def test_an_allowed_call_takes_one_round_trip_for_each_commit(transfer, monkeypatch):
    sent, exchange = [], Connection.exchange

    def counting(self, statements, *rest):
        if any("pauses" in sql or "INTO journal" in sql for sql, _ in statements):
            sent.append(any("INTO journal" in sql for sql, _ in statements))
        return exchange(self, statements, *rest)

    monkeypatch.setattr(Connection, "exchange", counting)
    monkeypatch.setattr("sayso._store.postgres.clock._FRESH", 3600)
    assert (transfer(1), sent) == ("sent 1", [True, True])


@pytest.mark.parametrize("is_held", [False, True])
def test_a_new_pause_stops_the_very_next_call(ledger, gate, effects, is_held):
    ledger.person("ana").pause(by="ana")
    outcome = cycle(ledger, gate, LARGE) if is_held else gate.run("transfer", {"amount": 1})
    assert (outcome.state, effects) == ("approved", [])


def test_an_approver_who_was_just_removed_releases_nothing(ledger, gate, effects):
    held = gate.run("transfer", LARGE)
    ledger.approve(held)
    with ledger.service() as service:
        people = LocalPeople(service.database.store)
        people.add("ana", Profile())
        people.remove("ana")
    assert (gate.resume(held.call_id).state, effects) == ("pending", [])


def test_a_new_denial_and_a_new_grant_are_both_seen(ledger, gate, effects):
    denied = gate.run("transfer", LARGE | {"to": "eve"})
    ledger.deny(denied)
    again = gate.run("transfer", {"amount": 6000, "to": "eve"})
    assert [each.call_id for each in again.request.similar] == [denied.call_id]
    first = gate.run("transfer", LARGE)
    ledger.person("ana").grant(first.request.id, by="ana", scope="agent", vary=["amount"])
    assert gate.run("transfer", {"amount": 7000}).state == "succeeded"
    assert effects == [(7000, "bob")]


def test_a_retry_still_joins_its_call(gate):
    first, retry = (gate.run("transfer", LARGE, match_retry=True) for _ in range(2))
    assert retry.call_id == first.call_id


def test_no_plan_made_for_a_new_ledger_scans_its_calls(ledger, gate):
    tables = ["calls", "requests", "journal"]
    sql = (
        "SELECT SUM(n_tup_ins) FILTER (WHERE relname = 'calls'), SUM(seq_tup_read)"
        " FROM pg_stat_user_tables WHERE schemaname = current_schema() AND relname = ANY(%s)"
    )
    ledger.close()  # a session reports its counts when it ends
    with psycopg.connect(ledger.url, autocommit=True) as admin:
        eventually(lambda: admin.execute(sql, [tables]).fetchone()[0] == guesses._STREAK + 5)
        assert admin.execute(sql, [tables]).fetchone()[1] == 0
