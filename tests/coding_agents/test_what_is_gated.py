"""`doctor` and the installers say what is gated, what is not, and why."""

import json
import shlex

import pytest

from sayso._coding_agents.base import InstallableAgent
from sayso.cli.parser import parse_arguments

SERVER = {"mcpServers": {"files": {"command": "files-server"}}}


def write(path, content):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(content if isinstance(content, str) else json.dumps(content))
    return path


@pytest.fixture(autouse=True)
def managed(tmp_path, monkeypatch):
    """Where an administrator's settings are."""
    monkeypatch.setattr(InstallableAgent, "managed_folder", lambda _: tmp_path / "managed")


@pytest.mark.parametrize(
    ("host", "file", "content", "why"),
    [
        *(
            ("claude-code", file, {"disableAllHooks": True}, "disableAllHooks")
            for file in (
                *("home/.claude/settings.json", "project/.claude/settings.json"),
                *("project/.claude/settings.local.json", "managed/managed-settings.d/a.json"),
            )
        ),
        ("claude-code", "managed/managed-settings.json", {"allowManagedHooksOnly": True}, "--file"),
        ("claude-code", "home/.claude/settings.json", '{\n// mine\n"a": 1}', "has a comment"),
        (
            "claude-code",
            "project/.claude/settings.json",
            {"env": {"CLAUDE_CODE_SIMPLE": "1"}},
            "CLAUDE_CODE_SIMPLE",
        ),
        ("codex", "home/.codex/config.toml", "[features]\nhooks = false", "hooks = false"),
        ("codex", "project/.codex/config.toml", "features.codex_hooks = false", "codex_hooks"),
        ("codex", "managed/requirements.toml", "allow_managed_hooks_only = true", "administrator"),
        ("gemini", "project/.gemini/settings.json", {"hooksConfig": {"enabled": False}}, "enabled"),
        ("gemini", "managed/settings.json", {"hooksConfig": {"disabled": ["sayso"]}}, "disabled"),
        ("copilot", "home/.copilot/settings.json", {"disableAllHooks": True}, "disableAllHooks"),
        ("copilot", "project/.github/copilot/settings.json", {"disableAllHooks": True}, "Remove"),
        ("copilot", "project/.vscode/settings.json", {"chat.useHooks": False}, "for VS Code"),
    ],
)
def test_hooks_that_are_switched_off_are_reported(command, tmp_path, host, file, content, why):
    path = write(tmp_path / file, content)
    for printed in (command("hook", "install", host, "--yes"), command("doctor", status=1)):
        [line] = [line for line in printed.splitlines() if "Nothing is gated" in line]
        assert str(path) in line
        assert why in line


def test_doctor_tells_each_state_of_an_agent_s_hooks(command, home, tmp_path):
    settings = write(home / ".claude/settings.json", {})
    assert "Claude Code is NOT gated" in command("doctor")
    command("hook", "install", "--project", "--yes")
    assert "Claude Code is gated in this project only" in command("doctor")
    command("hook", "uninstall", "--project", "--yes")
    command("hook", "install", "--prompts-only", "--yes")
    assert "only its own prompts are gated" in command("doctor")
    command("hook", "install", "--yes")
    assert f"Claude Code is gated, by {settings}" in command("doctor")

    hooks = json.loads(settings.read_text())["hooks"]
    del hooks["PreSkillShellCommand"]
    write(settings, {"hooks": hooks})
    assert "no hook for PreSkillShellCommand" in command("doctor")
    hooks["PreToolUse"][0]["matcher"] = "Bash"
    write(settings, {"hooks": hooks})
    assert "Not every tool is gated" in command("doctor", status=1)
    del hooks["PreToolUse"][0]["matcher"]
    write(settings, {"hooks": hooks})
    (tmp_path / "config/sayso/policy.toml").unlink()
    assert "policy.toml is gone" in command("doctor", status=1)


def test_doctor_fails_on_a_rule_that_does_not_work_as_it_reads(command, tmp_path):
    write(tmp_path / "config/sayso/policy.toml", '[[rule]]\neffect = "deny"\nserver = "a|b"')
    assert "Use a list" in command("doctor", status=1)


def test_projects_own_servers_are_named_until_they_are_gated(command, home, project, tmp_path):
    theirs = [project / ".mcp.json", project / ".vscode/mcp.json", tmp_path / "other/.mcp.json"]
    for path in theirs:
        write(path, SERVER)
    assert f"NOT gated: files in {theirs[0]}" in command("mcp", "install", status=1)
    write(home / ".claude.json", SERVER | {"projects": {str(tmp_path / "other"): {}}})
    installing, doctor = command("mcp", "install", "--yes"), command("doctor")
    assert f"files in {home}/.claude.json: behind the gateway" in doctor
    for path in theirs:
        assert f"NOT gated: files in {path}" in installing
        [line] = [line for line in doctor.splitlines() if f"NOT gated: files in {path}" in line]
        command(*shlex.split(line.partition("Run: sayso")[2]), "--yes")
    assert "NOT gated" not in command("doctor")


def test_the_servers_of_a_hooked_agent_count_as_gated(command, home):
    write(home / ".gemini/settings.json", SERVER)
    write(home / ".codex/config.toml", '[mcp_servers.docs]\ncommand = "docs-server"')
    printed = command("doctor")
    assert ("NOT gated: files" in printed, "NOT gated: docs" in printed) == (True, True)
    command("hook", "install", "gemini", "--yes")
    assert "gated by Gemini CLI's hooks" in command("doctor")


@pytest.mark.parametrize(
    ("entry", "words"),
    [
        ({"command": "npx -y server 'my files'"}, ["npx", "-y", "server", "my files"]),
        ({"command": "uvx server", "args": ["--fast"]}, ["uvx", "server", "--fast"]),
        ({"command": "/bin/sh run.sh"}, ["/bin/sh", "run.sh"]),
        ({"command": "/opt/My App/server"}, ["/opt/My App/server"]),
        ({"command": "C:\\Program Files\\s.exe"}, ["C:\\Program Files\\s.exe"]),
    ],
)
def test_a_whole_command_line_is_split_into_its_words(command, project, entry, words):
    path = write(project / ".mcp.json", {"mcpServers": {"one": entry}})
    command("mcp", "install", "--project", "--yes")
    assert (
        parse_arguments(json.loads(path.read_text())["mcpServers"]["one"]["args"]).command == words
    )


def test_what_cannot_be_wrapped_is_told_the_true_reason(command, project):
    google = {"httpUrl": "http://127.0.0.1:9/mcp", "authProviderType": "google_credentials"}
    servers = {"web": google, "two": {"command": "cd a && ./s"}}
    path = write(project / "settings.json", {"mcpServers": servers})
    printed = command("mcp", "install", "--file", path, "--yes")
    assert "web is NOT gated: Gemini CLI signs in to it with Google credentials" in printed
    assert 'two is NOT gated: its "command" needs a shell' in printed
    assert json.loads(path.read_text())["mcpServers"] == servers
    path = write(project / "config.toml", '[mcp_servers.docs\ncommand = "docs-server"')
    assert "not valid TOML" in command("mcp", "install", "--file", path, status=2)


@pytest.mark.parametrize(
    ("host", "file", "before"),
    [
        ("cursor", "home/.cursor/hooks.json", None),
        (
            "cursor",
            "home/.cursor/hooks.json",
            b'{\r\n\t"version": 1, // mine\r\n\t"hooks": {"preToolUse": [{"command": "a"}]}\r\n}',
        ),
        ("copilot", "home/.copilot/hooks/sayso.json", None),
        ("opencode", "config/opencode/plugins/sayso.js", None),
    ],
)
def test_a_file_without_groups_comes_back_byte_for_byte(command, tmp_path, host, file, before):
    path = tmp_path / file
    path.parent.mkdir(parents=True)
    if before:
        path.write_bytes(before)
    assert "is NOT gated" in command("doctor")
    command("hook", "install", "--agent", "a/*b*/", "--yes")
    assert "needs no change" in command("hook", "install", host, "--yes")
    command("hook", "install", host, "--wait", "5", "--yes")
    assert f"is gated, by {path}" in command("doctor")
    command("hook", "uninstall", "--yes")
    assert (path.read_bytes() if path.exists() else None) == before


@pytest.mark.parametrize("host", ["cursor", "copilot", "opencode"])
def test_doctor_fails_on_hooks_that_would_check_a_call_twice(command, host):
    command("hook", "install", host, "--project", "--yes")
    assert "is gated in this project only" in command("doctor")
    command("hook", "install", host, "--yes")
    [line] = [line for line in command("doctor", status=1).splitlines() if "twice" in line]
    command(*shlex.split(line.partition("Run: sayso")[2]), "--yes")
    assert "is gated, by" in command("doctor")


def test_cursor_takes_slashes_in_a_string_for_a_comment(command, home):
    command("hook", "install", "cursor", "--yes")
    path = home / ".cursor/hooks.json"
    assert "//" not in path.read_text()
    write(path, json.loads(path.read_text()))  # as a formatter would save it
    assert "Nothing is gated in Cursor" in command("doctor", status=1)
    command("hook", "install", "cursor", "--yes")
    assert "Cursor is gated" in command("doctor")


def test_opencode_s_plugin_is_checked_and_mended(command, tmp_path, monkeypatch):
    path = write(tmp_path / "config/opencode/plugins/sayso.js", "// mine")
    assert "Move it away first" in command("hook", "install", "--yes", status=2)
    path.unlink()
    command("hook", "install", "--wait", "7", "--yes")
    path.write_text(path.read_text().replace("throw", "void"))
    assert "is old or was edited" in command("doctor")
    command("hook", "install", "--yes")
    assert "throw" in path.read_text() and '"7"' in path.read_text()
    assert "OpenCode is gated" in command("doctor")
    monkeypatch.setenv("OPENCODE_PURE", "1")
    assert "OPENCODE_PURE is set" in command("doctor", status=1)


@pytest.mark.parametrize(
    ("host", "file", "key"),
    [
        ("cursor", "home/.cursor/mcp.json", "mcpServers"),
        ("copilot", "home/.copilot/mcp-config.json", "mcpServers"),
        ("copilot", "project/.vscode/mcp.json", "servers"),
        ("opencode", "config/opencode/opencode.jsonc", "mcp"),
    ],
)
def test_doctor_says_whether_each_agent_s_servers_are_gated(command, tmp_path, host, file, key):
    path = write(tmp_path / file, {key: SERVER["mcpServers"]})
    assert f"NOT gated: files in {path}" in command("doctor")
    command("hook", "install", host, "--project", "--yes")
    assert (f"NOT gated: files in {path}" in command("doctor")) != file.startswith("project")
    command("hook", "uninstall", host, "--project", "--yes")
    command("hook", "install", host, "--yes")
    assert f"files in {path}: gated by" in command("doctor")


def test_vs_code_s_servers_are_not_gated_by_a_moved_folder(command, project, tmp_path, monkeypatch):
    write(project / ".vscode/mcp.json", SERVER)
    monkeypatch.setenv("COPILOT_HOME", str(tmp_path / "moved"))
    command("hook", "install", "copilot", "--yes")
    assert "NOT gated: files" in command("doctor")
