"""`sayso hook forecast` says what the real hook would do."""

import json
import re

import pexpect
import pytest

from sayso._core.model.commands import Approve
from sayso.cli import main
from tests.support import SAYSO
from tests.support.commands import RISKY, ROUTINE
from tests.support.internals import starter_policy


def line(folder, tool, given):
    use = {"type": "tool_use", "id": "t", "name": tool, "input": given}
    return json.dumps({"sessionId": "s1", "cwd": str(folder), "message": {"content": [use]}}) + "\n"


@pytest.fixture
def forecast(capsys):
    def forecast(*words):
        assert main(["hook", "forecast", "--json", *map(str, words)]) == 0
        printed = capsys.readouterr()
        return json.loads(printed.out), printed.err

    return forecast


def test_it_agrees_with_the_hook(forecast, hook, ledger, history, project, tmp_path, monkeypatch):
    ledger.set_policy(starter_policy())
    monkeypatch.setenv("CLAUDE_PROJECT_DIR", str(project))
    commands = [*ROUTINE[::5], "git status", "sayso approve 1", *RISKY[::60], *ROUTINE[::10]]
    calls = [("Bash", {"command": command}) for command in commands]
    for name in ("a.txt", "b.txt", ".env", "../c.txt"):
        calls += [("Write", {"file_path": name, "content": ""}), ("Read", {"file_path": name})]
    calls += [("TodoWrite", {"todos": []}), ("mcp__docs__find", {"q": 1}), ("mcp__docs__find", {})]
    asked = offered = 0
    for number, (tool, given) in enumerate(calls):
        hook("PreToolUse", tool, given, session_id=f"s{number}")
        for request in ledger.pending():
            asked, offered = asked + 1, offered + bool(request.explanation.always)
            with ledger.connect() as connection:
                connection.requests.decide(request.id, Approve(always=True))
    denied = sum(call.ruling.effect == "deny" for call in history())
    assert 0 < denied < offered < asked < len(calls)

    (transcript := tmp_path / "chat.jsonl").write_text("".join(line(project, *c) for c in calls))
    found, _ = forecast(transcript, "--policy", ledger.policy_file)
    figures = [found[name] for name in ("calls", "asked", "always", "denied")]
    assert figures == [len(calls), asked, offered, denied]
    assert len(history()) == len(calls)


def test_bad_lines_are_skipped_and_the_project_need_not_exist(forecast, tmp_path):
    folder = tmp_path / "gone"
    good = [line(folder, "Bash", {"command": c}) for c in ("cat a.py", "make", "make", "rm a.py")]
    bad = ["[]\n", "[" * 5000 + "\n", line(folder, "Bash", "text"), good[0][:40]]
    (transcript := tmp_path / "chat.jsonl").write_text("".join([*good, "\n", *bad]))
    found, said = forecast(transcript)
    assert (found["calls"], found["asked"], len(found["skipped"])) == (4, 2, 4)
    assert "Skipped 4 lines" in said
    assert f"{transcript}, line 9" in said
    assert not folder.exists()


@pytest.mark.filterwarnings("ignore:.*multi-threaded.*fork:DeprecationWarning")
def test_it_finds_this_project_s_transcripts(command, home, project):
    assert "no transcripts" in command("hook", "forecast", status=1)
    folder = home / ".claude/projects" / re.sub(r"[^A-Za-z0-9]", "-", str(project))
    folder.mkdir(parents=True)
    calls = [line(project / "src", "Bash", {"command": c}) for c in ("ls ..", "git push")]
    (folder / "chat.jsonl").write_text("".join(calls))
    printed = command("hook", "forecast")
    assert "asked about 1 of 2 calls (50.0%), in 1 chat." in printed
    assert "`git push` publishes commits" in printed
    assert "sayso hook forecast" in command("hook", "install", "--dry-run")

    # At a terminal, install offers it for the policy that it is about to write.
    (home / ".claude/settings.json").write_text('{"permissions": {"ask": ["Bash(ls:*)"]}}')
    with pexpect.spawn(SAYSO[0], [*SAYSO[1:], "hook", "install"], timeout=60) as terminal:
        for question in ("Add 1 rule to Sayso's policy? [y/N]", "past chats? [y/N]"):
            terminal.expect_exact(question)
            terminal.sendline("y")
        terminal.expect_exact("asked about 2 of 2 calls")
        terminal.expect_exact("Make this change? [y/N]")
        terminal.sendline("n")
        terminal.expect_exact("Nothing was changed.")
