import json
import sqlite3
import subprocess
from contextlib import closing
from datetime import UTC, datetime

import psycopg
import pytest

import sayso

MARK = "Wile-E-Coyote"


@pytest.fixture(params=["sqlite", "postgres"])
def ledger(request, open_ledger):
    return open_ledger(request.param)


ON_SQLITE = pytest.mark.parametrize("ledger", ["sqlite"], indirect=True)


@pytest.fixture
def history(ledger, gate, effects):
    """Calls that repeat an argument in every place that can hold one."""
    frozen = []

    def is_open(call):
        return f"{call.args['to']} is frozen" if frozen else None

    @gate.tool(
        summary="Pay {to}", preview=lambda call: {"owner": call.args["to"]}, guards=[is_open]
    )
    def pay(to: str, fails: bool = False):
        effects.append(to)
        if fails:
            raise ValueError(f"no account for {to}")
        return f"paid {to} " * 2000

    @gate.tool(ask=False, resumable=True)
    def refund(to: str, ctx: sayso.Context):
        ctx.once("look up", lambda: to)
        ctx.request_approval(f"Refund {to}?", metadata={"to": to})

    def approved(name, arguments, key=None, **answer):
        held = gate.run(name, arguments, key=key)
        ledger.approve(held, reason="as agreed", **answer)
        return held.call_id

    calls = {
        "edited": approved("pay", {"to": MARK}, key="k", args={"to": f"{MARK}2"}),
        "failed": approved("pay", {"to": MARK, "fails": True}),
        "asked": approved("refund", {"to": MARK}),
        "invalid": gate.run("pay", {"to": [MARK], MARK: 1}).call_id,
    }
    for _ in range(3):
        for call_id in calls.values():
            if (outcome := gate.resume(call_id)).state == "pending":  # the edit changed the preview
                ledger.approve(outcome)
    calls["refused"] = approved("pay", {"to": f"{MARK}3"})
    frozen.append(True)
    assert gate.resume(calls["refused"]).state == "blocked"
    frozen.clear()
    return calls


def everything_in(ledger, tmp_path):
    if ledger.url.startswith("sqlite"):
        # Another process reads them, as closing a file would drop this one's locks on it.
        return subprocess.run(["cat", *tmp_path.glob("ledger.db*")], capture_output=True).stdout
    with psycopg.connect(ledger.url) as database:
        sql = "SELECT tablename FROM pg_tables WHERE schemaname = current_schema()"
        tables = [name for (name,) in database.execute(sql)]
        return str([database.execute(f"TABLE {name}").fetchall() for name in tables]).encode()


def test_nothing_is_left_anywhere_and_all_verifies(ledger, gate, history, cli, offline, tmp_path):
    before = gate.receipt(history["edited"])
    assert MARK.encode() in everything_in(ledger, tmp_path)
    assert cli("erase", "--before", "0s", "--json")["calls"] == len(history)
    assert MARK.encode() not in everything_in(ledger, tmp_path)

    export = cli("export")
    assert MARK not in export + cli("log")
    report = offline(export)
    assert "erased under signature: 5" in report
    assert f"erased; their SHA-256 was {before['inputHash']}" in report
    assert "ana edited to and approved" in report
    assert '"as agreed"' in report
    assert gate.receipt(history["edited"])["jws"] == before["jws"]
    assert "pay (arguments erased)" in cli("log")
    assert all(cli("show", call_id) for call_id in history.values())
    assert [each["kind"] for each in cli("changes", "--json")][-1] == "calls_erased"
    assert cli("erase", "--before", "0s", "--json")["calls"] == 0


@ON_SQLITE
def test_an_erased_call_is_not_run_again_under_its_key(gate, history, cli, effects):
    cli("erase", "--before", "0s")
    effects.clear()
    again = gate.run("pay", {"to": MARK}, key="k")
    assert (again.call_id, again.state, effects) == (history["edited"], "succeeded", [])
    assert "not kept" in again.message


@ON_SQLITE
def test_only_calls_that_ended_before_are_erased(ledger, gate, transfer, cli):
    old = gate.run("transfer", {"amount": 1})
    held, late = (gate.run("transfer", {"amount": amount}) for amount in (5000, 6000))
    moment = datetime.now(UTC).isoformat()
    ledger.deny(late)
    assert "Would erase the arguments and results of 1 call" in cli(
        "erase", "--before", moment, "--dry-run"
    )
    assert gate.receipt(old.call_id)["arguments"]
    assert "Kept 1 older call still open" in cli("erase", "--before", moment)
    kept = [bool(gate.receipt(each.call_id)["arguments"]) for each in (old, held, late)]
    assert kept == [False, True, True]
    assert "future" in cli("erase", "--before", "2999-01-01", status=2)


@ON_SQLITE
def test_an_erasure_cannot_be_faked_moved_or_built_on(ledger, history, cli, offline):
    def receipts():
        return {entry.get("callId"): entry for entry in ledger.export()}

    def fails(receipt):
        return offline(json.dumps(receipt, indent=2), status=1)

    whole = receipts()[history["failed"]]
    assert "was removed" in fails(whole | {"contents": {}, "arguments": None})
    cli("erase", "--before", "0s")
    erased, other = (receipts()[history[name]] for name in ("failed", "edited"))
    offline(json.dumps(erased, indent=2))
    assert "another call" in fails(erased | {"erasure": other["erasure"]})
    assert "arguments was added" in fails(erased | {"arguments": {"to": "eve"}})
    events = [text.replace("[erased]", "eve agreed") for text in erased["events"]]
    assert "events were altered" in fails(erased | {"events": events})


@ON_SQLITE
def test_erasing_never_makes_a_forged_call_verify(gate, transfer, cli, tmp_path):
    gate.run("transfer", {"amount": 1, "to": MARK})
    with closing(sqlite3.connect(tmp_path / "ledger.db", isolation_level=None)) as database:
        database.execute("UPDATE calls SET record = replace(record, ?, 'eve')", (MARK,))
    assert "Kept 1 call whose receipt fails" in cli("erase", "--before", "0s", status=1)
    assert "Erased the arguments and results of 1" in cli("erase", "--before", "0s", "--force")
    assert "did not verify when it was erased" in cli("verify", status=1)


@ON_SQLITE
def test_a_grant_that_is_over_loses_its_arguments(ledger, gate, transfer, cli, tmp_path):
    held = gate.run("transfer", {"amount": 5000, "to": MARK})
    cli("grant", held.request.id, "--yes")
    assert gate.resume(held.call_id).state == "succeeded"
    cli("grant", "revoke", cli("grant", "list", "--json")[0]["id"])
    cli("erase", "--before", "0s")
    assert MARK.encode() not in everything_in(ledger, tmp_path)
