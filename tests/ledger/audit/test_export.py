import csv
import io
import json
import sqlite3
from contextlib import closing
from datetime import UTC, datetime

import pytest
from hypothesis import given
from hypothesis import strategies as st

from sayso._receipts.csv import cell
from sayso._receipts.verify.lines import as_line, from_line
from tests.support import eventually

EVERYWHERE = pytest.mark.parametrize("ledger", ["sqlite", "postgres", "server"], indirect=True)


@pytest.fixture
def ledger(request, open_ledger, monkeypatch):
    opened = open_ledger(getattr(request, "param", "sqlite"))
    if hasattr(opened, "token"):
        monkeypatch.setenv("SAYSO_TOKEN", opened.token("root", "admin"))
    return opened


@pytest.fixture
def days(ledger, gate, transfer, cli):
    """Three calls and three tokens, with the moments between them, each under a checkpoint."""
    calls, moments = [], []
    for day in range(3):
        calls.append(gate.run("transfer", {"amount": 5000 + day}))
        cli("token", "create", f"bot{day}", "--role", "agent")
        cli("export")
        moments.append((now := datetime.now(UTC)).isoformat())
        eventually(lambda now=now: gate._ledger.now() > now)  # its clock may lag by a round trip
    ledger.deny(calls[1])
    return [call.call_id for call in calls], moments


def entries(export, kind):
    return [entry for entry in map(json.loads, export.splitlines()) if entry["type"] == kind]


def in_database(tmp_path, sql, *values):
    with closing(sqlite3.connect(tmp_path / "ledger.db", isolation_level=None)) as database:
        return database.execute(sql, values).fetchall()


@EVERYWHERE
def test_adjoining_periods_share_nothing_and_each_verifies(cli, offline, days):
    calls, (first, second, _) = days
    periods = (["--until", first], ["--since", first, "--until", second], ["--since", second])
    for day, period in enumerate(periods):
        export = cli("export", *period)
        assert [receipt["callId"] for receipt in entries(export, "receipt")] == [calls[day]]
        assert [n for n in range(3) if f"bot{n}" in str(entries(export, "change"))] == [day]
        assert "Verified 1 receipt" in offline(export)
    assert "Verified 0 receipts" in offline(cli("export", "--until", "2001-01-01"))
    assert "Verified 3 receipts" in offline(cli("export", "--since", "1h"))


def test_no_line_of_a_period_can_be_removed(cli, offline, days):
    lines = cli("export", "--since", days[1][0], "--until", days[1][1]).splitlines(keepends=True)
    for index in range(len(lines)):
        if index != 1:  # the checkpoint from before the period
            assert "removed" in offline("".join(lines[:index] + lines[index + 1 :]), status=1)
    assert "checkpoint 1 was removed" in offline("".join(lines[:1] + lines[2:]), status=1)


def test_a_call_deleted_from_the_ledger_is_missed_in_its_own_period(cli, offline, days, tmp_path):
    calls, (first, second, _) = days
    in_database(tmp_path, "DELETE FROM calls WHERE id = ?", calls[1])
    report = offline(cli("export", "--since", first, "--until", second), status=1)
    assert f"call {calls[1]}: it was removed" in report
    offline(cli("export", "--since", second))


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (["--since", "last week"], "2026-01-31"),
        (["--since", "2026-02-30"], "2026-01-31"),
        (["--until", ""], "2026-01-31"),
        (["--since", "2026-01-02", "--until", "2026-01-02"], "next day"),
        (["--sheet", "changes"], "--format csv"),
    ],
)
def test_a_bad_period_says_what_is_wanted(ledger, cli, flags, message):
    assert message in cli("export", *flags, status=2)


@pytest.mark.parametrize("ledger", ["server"], indirect=True)
def test_csv_holds_the_facts_and_no_formula(ledger, gate, transfer, cli, offline):
    held = gate.run("transfer", {"amount": 5000, "to": 'zoë, "z"'}, chat="=1+1", key="007")
    ledger.deny(held, reason="@SUM(A1)\nno;-2")
    text = cli("export", "--format", "csv")
    [row] = csv.DictReader(io.StringIO(text.removeprefix("\ufeff")))
    assert json.loads(row["arguments"]) == {"amount": 5000, "to": 'zoë, "z"'}
    assert (row["chatId"], row["toolCallId"], row["deniedBy"]) == ("'=1+1", "'007", "ana")
    assert row["reason"] == r"'@SUM(A1)\nno;'-2"
    with ledger.client("root", "admin") as admin, ledger.client("ana", "approver") as approver:
        assert admin.get("/export?format=csv").content == text.encode()
        assert admin.get("/export?since=soon").status_code == 400
        assert {approver.get(path).status_code for path in ("/export", "/changes")} == {403}
    assert '"token_created"' in cli("export", "--format", "csv", "--sheet", "changes")
    assert "no signatures" in offline(text, status=2)


@given(st.text("=+-@\uff1d;\t\r\n '\"a1", max_size=8))
def test_no_part_of_a_cell_can_begin_a_formula(text):
    for part in cell(text).split(";"):
        assert part.lstrip(' "')[:1] not in tuple("=+-@\uff1d\t\r\n")


@pytest.mark.parametrize("text", ["12345678901234567890", "1e5", "1/2", "007", "TRUE", "50%"])
def test_what_a_spreadsheet_would_convert_stays_text(text):
    assert cell(text) == f"'{text}"


@EVERYWHERE
def test_changes_are_listed(ledger, gate, transfer, cli):
    cli("token", "create", "bot", "--role", "agent")
    cli("token", "revoke", "bot")
    cli("grant", gate.run("transfer", {"amount": 5000}).request.id, "--yes")
    cli("pause", "--reason", "an \x1b[2J incident")
    kinds = [change["kind"] for change in cli("changes", "--json")]
    wanted = {"policy_changed", "token_created", "token_revoked", "grant_created", "pause_began"}
    assert wanted <= set(kinds)
    assert [each["kind"] for each in cli("changes", "-n", 2, "--json")] == kinds[-2:]
    [_, line] = cli("changes", "--kind", "pause_began").splitlines()
    assert r"reason=an \u001b[2J incident" in line
    assert cli("verify", "--json")["changes"] == len(kinds)


@pytest.mark.parametrize(
    "statement",
    [
        "DELETE FROM changelog",
        "UPDATE changelog SET record = replace(record, 'admin', 'agent')",
        "UPDATE changelog SET record = replace(record, 'admin', 'agent'), checkpoint = NULL",
        "UPDATE changelog SET checkpoint = 99",
    ],
)
def test_tampering_with_the_change_log_is_named(ledger, cli, tmp_path, statement):
    cli("token", "create", "eve", "--role", "admin")  # signed as the command ends
    in_database(tmp_path, statement)
    assert "was removed or altered" in cli("verify", status=1)


def test_a_change_is_signed_soon_with_nobody_asking(ledger, tmp_path):
    with ledger.connect() as connection:
        connection.tokens.create("bot", "agent", None, "token")
        eventually(lambda: in_database(tmp_path, "SELECT 1 FROM changelog WHERE checkpoint = 1"))


def test_a_flood_of_refusals_is_counted_and_hides_no_other(ledger, cli, monkeypatch):
    monkeypatch.setattr("sayso._ledger.database._REFUSALS_A_MINUTE", 3)
    with ledger.connect() as connection:
        for _ in range(10):
            connection.database.log_refusal("a signature", None, sent="x" * 10_000)
        connection.database.log_refusal("decision", "eve")
    *flood, last = cli("changes", "--kind", "refused", "--json")
    assert len(flood) == 3
    assert len(flood[0]["data"]["sent"]) < 400
    assert (last["by"], last["data"]["leftOut"]) == ("eve", 7)


def test_a_line_that_two_parsers_could_read_differently_is_damage():
    assert from_line(b'{"state":"denied","state":"succeeded"}') is None
    assert from_line(b'{"a":0.10000000000000000001}') is None
    entry = {"a": ["\u202e\ud800", 10**30, 0.1]}
    assert as_line(entry).isascii()
    assert from_line(as_line(entry)) == entry
