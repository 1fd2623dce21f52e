"""Sayso's commands as real processes, with nothing but Python, so that they run on each system."""

import json
import os
import re
import subprocess
import sys
import threading
from contextlib import closing, suppress
from urllib.request import urlopen

import psutil
import pytest

from sayso._system.files import replace_file
from tests.mcp.support import SCRIPTED, Client
from tests.support import SAYSO, eventually, in_background, sayso_command
from tests.support.internals import starter_policy

WORDS = ["a b", "x&y", "(c|d)>e", "caf\u00e9", "back\\", "^!"]
PRINT_WORDS = "import sys; print(ascii(sys.argv[1:]))"


@pytest.fixture
def launcher(tmp_path, monkeypatch):
    """A program on the PATH that starts Python. On Windows it is a batch file, as `npx` is."""
    (folder := tmp_path / "my tools").mkdir()
    if os.name == "nt":
        (folder / "launch.cmd").write_text(f'@"{sys.executable}" %*\n')
    else:
        (folder / "launch").write_text(f'#!/bin/sh\n"{sys.executable}" "$@"\n')
        (folder / "launch").chmod(0o755)
    monkeypatch.setenv("PATH", f"{folder}{os.pathsep}{os.environ['PATH']}")
    return "launch"


def is_alive(process):
    with suppress(psutil.NoSuchProcess):
        return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
    return False


def hook(project, event, tool, given, **fields):
    body = {"hook_event_name": event, "tool_name": tool, "tool_input": given, "cwd": str(project)}
    body |= {"session_id": "s", "permission_mode": "default", **fields}
    text = json.dumps(body, ensure_ascii=False)
    answer = sayso_command("hook", "claude-code", "--wait", "100", input=text).stdout
    return json.loads(answer).get("hookSpecificOutput", {}).get("permissionDecision")


def test_hooks_hold_an_edit_which_can_be_undone(ledger, project, monkeypatch):
    ledger.set_policy(starter_policy())
    monkeypatch.setenv("SAYSO_POLICY", str(ledger.policy_file))
    (file := project / "caf\u00e9.txt").write_bytes(b"one\r\n")
    write = ("Write", {"file_path": str(file), "content": "two\r\n"})
    held = in_background(hook, project, "PreToolUse", *write, tool_use_id="w")
    reads = [
        in_background(hook, project, "PreToolUse", "PowerShell", {"command": line})
        for line in ("gc README.md", "gci src", "Test-Path docs")
    ]
    assert [read.result() for read in reads] == ["allow"] * 3
    [request] = eventually(ledger.pending, 100)
    assert "caf\u00e9.txt" in sayso_command("show", request.id).stdout
    ledger.approve(request)
    assert held.result() == "allow"
    file.write_bytes(b"two\r\n")
    hook(project, "PostToolUse", *write, tool_use_id="w")
    sayso_command("undo", request.call_id, "--yes")
    assert file.read_bytes() == b"one\r\n"
    assert not ledger.verify().problems


def test_doctor_finds_a_new_set_up_healthy(gate, project, cli):
    cli("hook", "install", "claude-code", "--yes")
    checks = cli("doctor", "--json")["checks"]
    assert {"policy", "ledger", "hooks"} <= {c["name"] for c in checks if c["status"] == "ok"}


def test_run_hands_over_the_approved_words(ledger, project, launcher):
    (project / "launch.cmd").write_text("@echo planted\n")
    (project / "words.py").write_text(PRINT_WORDS)
    running = in_background(sayso_command, "run", "--", launcher, "words.py", *WORDS)
    ledger.approve(eventually(ledger.pending, 100)[0])
    assert running.result().stdout.strip() == ascii(WORDS)


@pytest.mark.windows
def test_run_refuses_words_that_cmd_would_change(ledger, launcher):
    done = sayso_command("run", "--wait", "0", "--", launcher, "%PATH%", status=126)
    assert "is a batch file" in done.stderr
    assert ledger.pending() == []


@pytest.mark.parametrize("is_killed", [False, True])
def test_the_gateway_holds_a_call_and_leaves_no_server(ledger, tmp_path, launcher, is_killed):
    (stubborn := tmp_path / "stubborn.py").write_text(
        f"import runpy, time\nrunpy.run_path({SCRIPTED[-1]!r})\ntime.sleep(300)"
    )
    client = Client(["--name", "s", "--", launcher, stubborn, tmp_path / "a&b"], tmp_path / "a&b")
    with closing(client):
        client.shake_hands()
        client.call(1, "write", n=1)
        ledger.approve(eventually(ledger.pending, 100)[0])
        assert client.read()["result"]["got"] == {"n": 1}
        started = psutil.Process(client.process.pid).children(recursive=True)
        if is_killed:
            client.process.kill()
    assert started
    eventually(lambda: not any(map(is_alive, started)))


def test_serve_answers(ledger):
    command = [*SAYSO, "serve", "--port", "0"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as server:
        try:
            url = re.search(r"http://\S+", server.stdout.readline())[0]
            with urlopen(f"{url}/api/v1/ready") as answer:
                assert answer.status == 200
        finally:
            server.terminate()


def test_a_file_is_replaced_although_a_reader_has_it_open(tmp_path):
    (file := tmp_path / "settings").write_bytes(b"old")
    with file.open() as reader:
        threading.Timer(0.3, reader.close).start()
        replace_file(file, b"new")
    assert file.read_bytes() == b"new"
