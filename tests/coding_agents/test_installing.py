"""Other programs' files: shown first, changed no more than needed, and put back."""

import codecs
import json
import re
import shlex
import subprocess
from pathlib import Path

import pexpect
import pytest

from sayso._coding_agents.jsonc import Document
from sayso.cli import main
from sayso.cli.parser import parse_arguments
from tests.support import SAYSO
from tests.support.internals import starter_policy

SERVERS = """{
  // my servers
  "servers": {
    "files": {
      "command": "npx", // from npm
      "args": [
        "-y", /* unasked */
        "server-filesystem",
        "--",
        "C:\\\\caf\\u00e9",
      ],
      "env": {"A": "é"}
    },
    "bare": {"command": "bare-server"},
    "web": {
      "type": "http",
      "url": "https://mcp.example.com/s/sesame/mcp",
      "headers": {
        // ask ops for a new one
        "Authorization": "Bearer ${input:token}"
      }
    },
    "old": {"type": "ws", "url": "ws://127.0.0.1:9/socket"}
  },
  "unknown": [1.0, 12345678901234567890, 1e3]
}
"""
THEIRS = {"matcher": "Bash", "hooks": [{"type": "command", "command": "echo 'sayso hook codex'"}]}


def read(path):
    return Document(path.read_text("utf-8-sig"), path.name).get(())


@pytest.fixture
def config(tmp_path):
    path = tmp_path / "config/Code/User/mcp.json"
    path.parent.mkdir(parents=True)
    path.write_text(SERVERS)
    return path


@pytest.fixture
def settings(home):
    path = home / ".claude/settings.json"
    path.parent.mkdir()
    path.write_text(json.dumps({"model": "opus", "hooks": {"PreToolUse": [THEIRS]}}, indent=4))
    return path


def test_servers_are_wrapped_and_the_rest_is_kept(command, config, tmp_path):
    printed = command("mcp", "install", "--yes")
    servers = read(config)["servers"]
    files, bare, web = (parse_arguments(servers[name]["args"]) for name in ("files", "bare", "web"))
    assert files.command == ["npx", "-y", "server-filesystem", "--", "C:\\café"]
    assert (bare.name, bare.agent, bare.command) == ("bare", "vscode", ["bare-server"])
    assert Path(bare.policy).read_text() == starter_policy()
    assert Path(servers["bare"]["command"]).is_absolute()
    assert (web.upstream_env, servers["web"]["type"]) == ("MCP_URL", "stdio")
    assert servers["web"]["env"] == {
        "MCP_URL": "https://mcp.example.com/s/sesame/mcp",
        "MCP_HEADER_1": "Bearer ${input:token}",
        "XDG_DATA_HOME": str(tmp_path / "data"),
    }
    assert not re.search("sesame|Bearer", printed + str(servers["web"]["args"]))
    assert "old is NOT gated" in printed
    for kept in re.findall(r"// [a-z ]+|/\*.*\*/|\"C:.*|\"old.*|\"unknown.*", SERVERS):
        assert kept in config.read_text()
    assert Path(re.search(r"backup: (.*)\)", printed)[1]).read_text() == SERVERS


@pytest.mark.parametrize(
    ("mark", "encoding", "newline"),
    [
        (b"", "utf-8", "\n"),
        (codecs.BOM_UTF8, "utf-8", "\r\n"),
        (codecs.BOM_UTF16_LE, "utf-16-le", "\r\n"),
        (b"", "cp1252", "\r"),
    ],
)
def test_twice_is_once_and_undoing_gives_the_same_bytes(command, config, mark, encoding, newline):
    original = mark + SERVERS.replace("\n", newline).encode(encoding)
    config.write_bytes(original)
    command("mcp", "install", "--yes")
    once = config.read_bytes()
    assert once.startswith(mark + "{".encode(encoding))
    assert set(re.findall(r"\r\n|\r|\n", once.decode(encoding))) == {newline}
    assert "needs no change" in command("mcp", "install", "--yes")
    assert config.read_bytes() == once
    command("mcp", "install", "--wait", "20", "--yes")
    command("mcp", "uninstall", "--yes")
    assert config.read_bytes() == original


def test_undoing_keeps_what_was_changed_since(command, config):
    expected = read(config) | {"later": True}
    command("mcp", "install", "--yes")
    config.write_text(config.read_text().replace("{", '{"later": true,', 1))
    command("mcp", "uninstall", "--yes")
    assert read(config) == expected
    assert "// ask ops" in config.read_text()


def test_installing_again_keeps_the_flags_that_are_not_given(command, config, tmp_path):
    (tmp_path / "strict.toml").write_text('default = "deny"')
    command("mcp", "install", "--server", "bare", "--policy", tmp_path / "strict.toml", "--yes")
    assert read(config)["servers"]["files"]["command"] == "npx"
    command("mcp", "install", "--wait", "20", "--yes")
    command("mcp", "uninstall", "--server", "files", "--yes")
    servers = read(config)["servers"]
    bare = parse_arguments(servers["bare"]["args"])
    assert (Path(bare.policy).name, bare.wait, bare.command) == ("strict.toml", 20, ["bare-server"])
    assert servers["files"]["command"] == "npx"


def test_every_client_s_file_is_found(command, home, tmp_path):
    listed = {"mcpServers": {"-one": {"command": "one"}}}
    files = {
        tmp_path / "config/Claude/claude_desktop_config.json": listed,
        home / ".cursor/mcp.json": listed,
        home / ".claude.json": {"projects": {"/work": listed, "/other": {}}},
    }
    for path, content in files.items():
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(json.dumps(content))
    command("mcp", "install", "--yes")
    found = [read(path).get("projects", {}).get("/work") or read(path) for path in files]
    parsed = [parse_arguments(each["mcpServers"]["-one"]["args"]) for each in found]
    assert [each.agent for each in parsed] == ["claude-desktop", "cursor", "claude-code"]
    assert {each.name for each in parsed} == {"-one"}


def test_a_link_and_its_mode_are_kept(command, config, tmp_path):
    real = config.rename(tmp_path / "dotfile.json")
    real.chmod(0o640)
    config.symlink_to(real)
    command("mcp", "install", "--file", config, "--yes")
    assert config.is_symlink()
    assert "--name" in real.read_text()
    assert real.stat().st_mode & 0o777 == 0o640


def test_nothing_changes_unasked(command, config, tmp_path):
    assert '-      "command": "npx",' in command("mcp", "install", "--dry-run")
    assert "add --yes" in command("mcp", "install", status=1)
    assert config.read_text() == SERVERS
    assert not (tmp_path / "config/sayso").exists()


def test_a_file_that_changes_while_the_question_is_open_is_left(config, tmp_path):
    with pexpect.spawn(SAYSO[0], [*SAYSO[1:], "mcp", "install"], timeout=60) as terminal:
        terminal.expect_exact("Make this change? [y/N]")
        config.write_text("{}")
        terminal.sendline("y")
        terminal.expect("changed in the meantime")
    assert config.read_text() == "{}"
    assert not (tmp_path / "config/sayso").exists()


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        ("mcp install vscod", "Did you mean 'vscode'?"),
        ("mcp install cursor", "There is no "),
        ("mcp install --server file", "Did you mean 'files'?"),
        ("mcp install claude-desktop --project", "no configuration by project"),
        ("mcp install --url https://sayso.example.com", "--token-file"),
        ("mcp install --url postgresql://ana:secret@db/sayso", "holds a password"),
        ("mcp install --url 127.0.0.1:7297", "not a ledger's URL"),
        ("hook install codex --url ledger.db", "not a ledger's URL"),
        ("mcp install --policy notes.txt", "notes.txt"),
        ("mcp install --file notes.txt", "notes.txt, line 1"),
        ("hook install", "Found no settings"),
        ("hook install --file notes.txt", "name the one agent"),
        ("hook install gemini --prompts-only", "Name the agents"),
    ],
)
def test_a_mistake_is_named_and_changes_nothing(capsys, config, words, cause):
    assert main([*words.split(), "--yes"]) in (1, 2)
    assert cause in capsys.readouterr().err
    assert config.read_text() == SERVERS


def test_hooks_join_those_that_are_there(command, settings):
    original = settings.read_text()
    command("hook", "install", "--wait", "100", "--yes")
    assert "needs no change" in command("hook", "install", "--yes")
    command("hook", "install", "--agent", "my agent", "--yes")
    theirs, ours = read(settings)["hooks"]["PreToolUse"]
    [hook] = ours["hooks"]
    options = parse_arguments(shlex.split(hook["command"])[1:-3])
    assert (theirs, options.wait, options.agent) == (THEIRS, 100, "my agent")
    assert (hook["timeout"], hook["onFailure"]) == (130, "block")

    installed = settings.read_text()
    command("hook", "uninstall", "--yes")
    assert settings.read_text() == original
    settings.write_text(installed.replace("opus", "haiku"))
    command("hook", "uninstall", "--yes")
    assert settings.read_text() == original.replace("opus", "haiku")


def test_undoing_one_thing_leaves_the_other_in_the_same_file(command, home):
    path = home / ".gemini/settings.json"
    path.parent.mkdir()
    path.write_text('{"mcpServers": {"one": {"command": "one"}}}')
    command("mcp", "install", "--file", path, "--yes")
    command("hook", "install", "--yes")
    command("mcp", "uninstall", "--file", path, "--yes")
    assert read(path)["mcpServers"] == {"one": {"command": "one"}}
    assert "BeforeTool" in read(path)["hooks"]


def test_a_file_that_was_made_is_removed(command, project):
    command("hook", "install", "codex", "gemini", "--project", "--no-starter", "--yes")
    [hook] = read(project / ".gemini/settings.json")["hooks"]["BeforeTool"][0]["hooks"]
    assert hook["timeout"] == 570_000
    assert "--policy" not in hook["command"]
    command("hook", "uninstall", "codex", "gemini", "--project", "--yes")
    assert list(project.glob(".*/*.json")) == []


def test_a_sayso_that_is_gone_blocks_and_can_be_mended(command, settings, tmp_path, monkeypatch):
    with monkeypatch.context() as patched:
        patched.setattr(
            "sayso._coding_agents.install.hooks.program", lambda: [f"{tmp_path}/old env/sayso"]
        )
        command("hook", "install", "--yes")
    [hook] = read(settings)["hooks"]["PreToolUse"][1]["hooks"]
    assert subprocess.run(hook["command"], shell=True, capture_output=True).returncode == 2
    command("hook", "install", "--yes")
    assert "old env" not in settings.read_text()
    assert len(read(settings)["hooks"]["PreToolUse"]) == 2


def test_behind_a_server_no_token_and_no_policy_is_written(command, settings, tmp_path):
    (tmp_path / "token").write_text("made-up-token\n")
    flags = ("--url", "https://sayso.example.com", "--token-file", tmp_path / "token")
    command("hook", "install", *flags, "--yes")
    assert "--token-file" in settings.read_text()
    assert not re.search("made-up-token|--policy", settings.read_text())
