"""`--keep` deletes a coding agent's old calls, and the ledger still verifies."""

import json
import os
import sqlite3
from contextlib import closing

import pytest

from sayso._ledger.audit.trimming import trim
from sayso._ledger.tables import changelog
from sayso._undo import copies
from tests.support import sayso_command
from tests.support.internals import connect


@pytest.fixture
def work(ledger, hook):
    """Make allowed calls, and an approved one."""
    ledger.set_policy('[[rule]]\ncommand = "ls *"\neffect = "allow"')

    def work(name, count=2):
        for number in range(count):
            call = {"given": {"command": f"ls {number}"}, "tool_use_id": f"{name}{number}"}
            hook(session_id=name, **call)
            hook("PostToolUse", session_id=name, **call)
        hook(session_id=name)
        ledger.approve(ledger.pending()[0])
        hook(session_id=name)
        hook("PostToolUse", session_id=name)

    return work


def delete_all_so_far(ledger):
    with closing(connect(ledger.url)) as opened:
        trim(opened.database, 0)


def rows(ledger, sql):
    with closing(sqlite3.connect(ledger.url.removeprefix("sqlite:///"))) as database, database:
        return database.execute(sql).fetchall()


def test_only_the_hooks_ended_calls_go_and_the_rest_verifies(ledger, gate, hook, history, work):
    @gate.tool(ask=False)
    def pay():
        return "paid"

    gate.run("pay", {}, key="once")
    hook(given={"command": "make clean"})
    ledger.deny(ledger.pending()[0])
    hook(given={"command": "ls running"})
    work("old")
    delete_all_so_far(ledger)
    assert [call.state for call in history()] == ["succeeded", "denied", "forwarded"]
    assert rows(ledger, "SELECT DISTINCT id FROM chats") == [("s1",)]
    assert rows(ledger, "SELECT COUNT(*) FROM requests") == [(1,)]
    assert rows(ledger, "SELECT COUNT(*) FROM checkpoints") <= [(2,)]

    work("new")
    delete_all_so_far(ledger)  # less than a day after the last time
    findings = ledger.verify()
    assert (findings.problems, findings.receipts, findings.since is None) == ((), 6, False)
    rows(ledger, "DELETE FROM calls WHERE seq = (SELECT MAX(seq) FROM calls)")
    assert "it was removed" in ledger.verify().problems[0].message


def test_a_deletion_can_t_be_hidden_without_the_key(ledger, work):
    work("old")
    with closing(connect(ledger.url)) as opened, opened.database.write() as writing:
        writing.change("DELETE FROM calls WHERE seq = 1")
        changelog.record(
            writing, "calls_deleted", None, madeBefore=writing.now(), statement="a.b.c"
        )
    assert "it was removed" in ledger.verify().problems[0].message


def test_one_setting_reaches_the_hook_and_the_doctor(
    ledger, command, home, hook, body, history, work, tmp_path
):
    work("old")
    command("hook", "install", "claude-code", "--policy", ledger.policy_file, "--yes")
    assert "calls are kept forever" in command("doctor")
    assert "a day or more" in sayso_command("hook", "install", "--keep", "90", status=2).stderr
    command("hook", "install", "--keep", "90d", "--yes")
    command("hook", "install", "--wait", "20", "--yes")

    for name, age in (("fresh", 0), ("stale", 2 * 86400)):
        (copy := tmp_path / "data/sayso/undo" / name).parent.mkdir(exist_ok=True)
        copy.touch()
        os.utime(copy, (0, copy.stat().st_mtime - age))
    printed = command("doctor")
    assert ("deleted after 90d" in printed, "copies for 2 edits" in printed) == (True, True)

    # The first call's times are moved back, which also spoils its receipt.
    rows(
        ledger, """UPDATE calls SET record = replace(record, 'At":"20', 'At":"19') WHERE seq = 1"""
    )
    sayso_command("hook", "claude-code", "--keep", "1d", input=json.dumps(body("PostToolUse")))
    assert len(history()) == 2
    assert [path.name for path in (tmp_path / "data/sayso/undo").iterdir()] == ["fresh"]
    os.utime(tmp_path / "data/sayso/undo/fresh", (0, 0))
    copies.prune_hourly(86400)
    assert len(copies.sizes()) == 1  # less than an hour after the last time
    os.utime(tmp_path / "data/sayso/undo.pruned", (0, 0))
    copies.prune_hourly(86400)
    assert copies.sizes() == []
    command("hook", "install", "--keep", "forever", "--yes")
    assert "calls are kept forever" in command("doctor")
