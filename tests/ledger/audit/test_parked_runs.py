"""Parked runs in a backup, a move and an erasure."""

from contextlib import closing

import pytest

from tests.support.internals import connect


@pytest.fixture
def ledger(open_ledger):
    return open_ledger("sqlite")


def states(url):
    with closing(connect(url)) as opened:
        return [each.saved.state for each in opened.parking.take("default", "r", 60, 10)]


def test_a_restored_run_is_stuck_since_it_may_have_gone_on(
    ledger, gate, cli, tmp_path, monkeypatch
):
    gate.park("state", chat="t1")
    cli("backup", tmp_path / "copy.db")
    monkeypatch.setenv("SAYSO_KEY_FILE", str(tmp_path / "ledger.db.key"))
    monkeypatch.setenv("SAYSO_URL", url := f"sqlite:///{tmp_path}/restored.db")
    cli("restore", tmp_path / "copy.db")
    [run] = cli("parked", "--stuck", "--json")
    assert "restored from a backup" in run["reason"]
    assert states(url) == []
    cli("parked", "retry", run["id"])
    assert states(url) == ["state"]


def test_a_moved_run_goes_on(ledger, gate, cli, postgres, tmp_path, monkeypatch):
    gate.park("state", chat="t1")
    cli("move", url := postgres.new_ledger())
    monkeypatch.setenv("SAYSO_KEY_FILE", str(tmp_path / "ledger.db.key"))
    assert states(url) == ["state"]


def test_erasure_takes_context_and_a_tenant_s_stuck_runs(ledger, gate, transfer, cli, tmp_path):
    context = {"ticket": "private-words"}
    held = gate.run("transfer", {"amount": 5000}, tenant="acme", context=context)
    assert "Context, from the application" in cli("show", held.request.id)
    ledger.deny(held)
    with ledger.connect() as opened:
        for tenant in ("acme", "zeta"):
            gate.park(chat="stuck", tenant=tenant)
        opened.parking.take("default", "r", 1e-6, 10)
    gate.park(chat="waiting", tenant="acme")
    cli("erase", "--before", "0.001s", "--tenant", "acme")
    left = {(run["tenant"], run["chatId"]) for run in cli("parked", "--json")}
    assert left == {("zeta", "stuck"), ("acme", "waiting")}
    assert b"private-words" not in (tmp_path / "ledger.db").read_bytes()
    cli("verify")
