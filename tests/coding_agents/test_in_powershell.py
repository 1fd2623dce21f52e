"""The entries that an installer writes on Windows, run by real PowerShell."""

import json
import os
import shutil
import subprocess
from pathlib import Path

import pytest

from sayso._coding_agents.base import HookPhase
from sayso._coding_agents.install.launch import program
from sayso._coding_agents.registry import AGENTS
from tests.coding_agents import real_hosts
from tests.support.powershell import QUIET, pwsh

ODD = "Ana's \u2018caf\u00e9\u2019 $HOME $(exit) `n & \u65e5\u672c;"
SHELL_TOOLS = {"claude-code": "Bash", "codex": "Bash", "copilot": "Bash"}
SHELL_TOOLS |= {"cursor": "Shell", "gemini": "run_shell_command"}


@pytest.fixture
def sayso(tmp_path, monkeypatch):
    """Sayso's program in a folder with an odd name, and installers that believe it is Windows."""
    (tmp_path / ODD).mkdir()
    copy = shutil.copy(program()[0], tmp_path / ODD)
    monkeypatch.setattr("sayso._coding_agents.install.hooks.program", lambda: [copy])
    for module in ("install.hooks", "claude_code"):
        windows = type("Windows", (), {"platform": "win32"})
        monkeypatch.setattr(f"sayso._coding_agents.{module}.sys", windows)
    for name, value in QUIET.items():
        monkeypatch.setenv(name, value)
    return Path(copy)


def test_these_are_all_the_agents_whose_hooks_run_in_powershell():
    assert {name for name in AGENTS if AGENTS[name].hooks_run_in_powershell} == set(SHELL_TOOLS)


@pytest.mark.parametrize("host", SHELL_TOOLS)
def test_an_entry_denies_and_fails_closed(sayso, command, ledger, body, host):
    agent, policy = AGENTS[host], sayso.with_name("policy.toml")
    policy.write_text('[[rule]]\ncommand = "echo caf\u00e9"\neffect = "deny"', "utf-8")
    command("hook", "install", host, "--policy", policy, "--agent", ODD, "--wait", "0", "--yes")
    assert "needs no change" in command("hook", "install", host, "--yes")
    event = next(name for name, phase in agent.events.items() if phase is HookPhase.BEFORE)
    [entry] = json.loads(agent.settings_file(project=False).read_text("utf-8"))["hooks"][event]
    entry = entry.get("hooks", [entry])[0]
    # Cursor adds the call operator itself, and blocks on any failure.
    line = f"& {entry['command']}" if host == "cursor" else entry["command"]

    def run(text):
        given = body(event, SHELL_TOOLS[host], {"command": text}, conversation_id="s1")
        return subprocess.run(
            [pwsh(), "-NoProfile", "-NonInteractive", "-Command", line],
            input=json.dumps(given, ensure_ascii=False).encode(),
            capture_output=True,
        )

    denied = run("echo caf\u00e9")
    assert denied.returncode == 0, denied.stderr
    assert "the policy forbids it" in json.dumps(json.loads(denied.stdout))
    with ledger.connect() as connection:
        assert [(call.agent, call.state) for call in connection.calls.list()] == [(ODD, "blocked")]
    sayso.unlink()
    missing = run("echo hello")
    assert missing.stderr  # Codex takes the status for a no only with a reason
    if host == "cursor":
        assert missing.returncode and entry["failClosed"]
    else:
        assert missing.returncode == 2


@pytest.mark.posix
def test_claude_code_runs_its_entry_and_its_tool_in_powershell(
    sayso, command, history, home, project, monkeypatch
):
    monkeypatch.setenv("PATH", f"{Path(pwsh()).parent}{os.pathsep}{os.environ['PATH']}")
    (home / ".claude").mkdir()
    (home / ".claude/settings.json").write_text('{"env": {"CLAUDE_CODE_USE_POWERSHELL_TOOL": "1"}}')
    command("hook", "install", "claude-code", "--wait", "0", "--yes")
    (project / "notes.txt").write_text("sesame")
    lines = (r"Get-Content .\notes.txt", "New-Item asked")
    script = [("PowerShell", {"command": line}) for line in lines]
    assert "sesame" in real_hosts.claude_code(script, home, project, "--allowedTools=PowerShell")
    assert [call.state for call in history()] == ["succeeded", "pending"]
    assert not (project / "asked").exists()
