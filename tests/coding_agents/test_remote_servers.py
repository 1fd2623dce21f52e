"""`sayso mcp install` on remote servers, as each client writes them."""

import json
import os
import subprocess
import tomllib
from contextlib import closing
from pathlib import Path

import pexpect
import pytest

from tests.coding_agents import real_hosts
from tests.mcp.support import Client
from tests.support import SAYSO
from tests.support.node import node_modules

CODEX = """\
# my settings
model = "gpt-5.5"

[mcp_servers.docs]  # local
command = "docs-server"
args = [
  "--fast",
]

[mcp_servers.docs.env]
KEY = 'sesame-seeds'

[mcp_servers.bank]
url = "ORIGIN/open/mcp"
bearer_token_env_var = "BANK_TOKEN"
http_headers = { "X-Team" = "sesame-team" }
env_http_headers = { "X-Region" = "BANK_REGION" }
tool_timeout_sec = 90

[mcp_servers]
short = { command = "short-server" }
dotted.url = "ORIGIN/open/sse"

[tui]
notifications = true
"""


def write(path, text):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes((text if isinstance(text, str) else json.dumps(text, indent=2)).encode())
    return path


def tools_behind(entry, monkeypatch):
    """Start an entry as a client would, and list its tools."""
    with monkeypatch.context() as patched:
        for name, value in entry.get("env", {}).items():
            patched.setenv(name, value)
        with closing(Client(entry["args"][entry["args"].index("mcp") + 1 :])) as client:
            client.shake_hands()
            return [tool["name"] for tool in client.ask("tools/list")["tools"]]


@pytest.mark.parametrize(
    "entry",
    [
        {"type": "sse", "url": "ORIGIN/open/sse"},
        {"url": "ORIGIN/open/sse"},
        {"httpUrl": "ORIGIN/open/mcp", "timeout": 9000},
        {"serverUrl": "ORIGIN/open/mcp", "headers": {"X-Team": "a"}},
        {"type": "http", "url": "ORIGIN/open/mcp", "headersHelper": """echo '{"A": "'$HOME'"}'"""},
        {"type": "streamable-http", "url": "ORIGIN/open/mcp", "headers": {}, "env": {"A": "b"}},
    ],
    ids=str,
)
def test_an_entry_works_gated_and_comes_back(command, project, bank, monkeypatch, entry):
    before = json.dumps({"mcpServers": {"bank": entry}}).replace("ORIGIN", bank.origin)
    path = write(project / "servers.json", before)
    assert "NOT gated" not in command("mcp", "install", "--file", path, "--yes")
    wrapped = json.loads(path.read_text())["mcpServers"]["bank"]
    assert not {"url", "httpUrl", "serverUrl", "headers", "headersHelper"} & wrapped.keys()
    assert "pay" in tools_behind(wrapped, monkeypatch)
    installed = path.read_text()
    command("mcp", "uninstall", "--file", path, "--yes")
    assert path.read_text() == before
    path.write_text(f"{installed}\n")  # no backup fits a file that has changed since
    command("mcp", "uninstall", "--file", path, "--yes")
    assert json.loads(path.read_text()) == json.loads(before)


@pytest.mark.parametrize(
    "settings",
    [
        {},
        {"oauth": {"scopes": "tools admin"}},
        {"auth": {"CLIENT_ID": "known", "CLIENT_SECRET": "${env:SECRET}"}},
    ],
    ids=str,
)
def test_a_server_that_needs_a_sign_in_is_wrapped_only_after_it(
    command, home, bank, monkeypatch, settings
):
    monkeypatch.setenv("SECRET", "the-client-secret")
    before = {"mcpServers": {"bank": {"url": bank.url, **settings}}}
    path = write(home / ".cursor/mcp.json", before)
    printed = command("mcp", "install", "--yes")
    assert "bank is NOT gated: it needs a sign-in. Run `sayso mcp login bank`" in printed
    assert (json.loads(path.read_text()), bank.get("seen")) == (before, [])
    command("mcp", "login", "bank", "--issuer", bank.origin)
    assert "NOT gated" not in command("mcp", "install", "--yes")
    assert "${" not in path.read_text()
    assert "pay" in tools_behind(json.loads(path.read_text())["mcpServers"]["bank"], monkeypatch)
    assert bank.get("seen") == ["authorize"]
    command("mcp", "logout", "bank")
    command("mcp", "uninstall", "--server", "bank", "--yes")
    assert json.loads(path.read_text()) == before
    assert "Did you mean 'bank'?" in command("mcp", "login", "bnak", status=1)


def test_at_a_terminal_install_offers_the_sign_in(home, bank):
    path = write(home / ".cursor/mcp.json", {"mcpServers": {"bank": {"url": bank.url}}})
    with pexpect.spawn(SAYSO[0], [*SAYSO[1:], "mcp", "install"], timeout=60) as terminal:
        for question in ("Sign in now, in your browser? [y/N]", "Make this change? [y/N]"):
            terminal.expect_exact(question)
            terminal.sendline("y")
        terminal.expect(pexpect.EOF)
    assert ("--upstream-env" in path.read_text(), bank.get("seen")) == (True, ["authorize"])


@pytest.mark.parametrize("newline", ["\n", "\r\n"])
def test_codex_s_toml_keeps_its_comments_and_comes_back(command, home, bank, newline):
    before = CODEX.replace("ORIGIN", bank.origin).replace("\n", newline)
    path = write(home / ".codex/config.toml", before)
    assert "sesame" not in command("mcp", "install", "--yes")
    installed = path.read_bytes().decode()
    servers = tomllib.loads(installed)["mcp_servers"]
    assert {Path(each["command"]).stem for each in servers.values()} == {"sayso"}
    assert servers["docs"]["args"][-3:] == ["--", "docs-server", "--fast"]
    assert servers["bank"]["env_vars"] == ["BANK_REGION", "BANK_TOKEN"]
    assert ("# my settings" in installed, "# local" in installed) == (True, True)
    assert installed.count("\n") == installed.count(newline)
    assert "needs no change" in command("mcp", "install", "codex", "--yes")
    command("mcp", "uninstall", "--yes")
    assert path.read_bytes() == before.encode()
    write(path, installed.replace("gpt-5.5", "other"))
    command("mcp", "uninstall", "--yes")
    assert tomllib.loads(path.read_text()) == tomllib.loads(before) | {"model": "other"}


def test_codex_and_gemini_cli_take_their_wrapped_entries(command, home, project, bank, monkeypatch):
    programs = node_modules(Path(__file__).with_name("node")) / ".bin"
    monkeypatch.setenv("BANK_TOKEN", "a-token")
    monkeypatch.setenv("BANK_REGION", "north")
    monkeypatch.setenv("GEMINI_CLI_TRUST_WORKSPACE", "true")
    command("mcp", "login", bank.url)
    settings = real_hosts.GEMINI_SETTINGS | {"mcpServers": {"bank": {"httpUrl": bank.url}}}
    write(home / ".gemini/settings.json", settings)
    write(home / ".codex/config.toml", CODEX.replace("ORIGIN", bank.origin))
    command("mcp", "install", "--server", "bank", "--yes")

    def run(*words):
        done = subprocess.run(words, capture_output=True, text=True, env=os.environ, check=True)
        return done.stdout + done.stderr

    assert " - Connected" in run(programs / "gemini", "mcp", "list")
    entry = json.loads(
        run(programs / "codex", "mcp", "get", "bank", "--json").partition("\n}")[0] + "}"
    )
    assert entry["transport"]["type"] == "stdio"
    assert "pay" in tools_behind(entry["transport"], monkeypatch)


def test_the_servers_of_a_hooked_agent_are_left_to_its_hooks(command, home):
    path = write(home / ".gemini/settings.json", {"mcpServers": {"one": {"command": "one"}}})
    command("hook", "install", "gemini", "--yes")
    assert "hooks already gate its servers" in command("mcp", "install", "--yes")
    assert json.loads(path.read_text())["mcpServers"] == {"one": {"command": "one"}}


def test_a_project_s_files_are_found_from_a_folder_inside_it(command, project, monkeypatch):
    paths = [
        write(project / ".gemini/settings.json", {"mcpServers": {"one": {"command": "one"}}}),
        write(project / ".codex/config.toml", '[mcp_servers.one]\ncommand = "one"\n'),
    ]
    (project / "src").mkdir()
    monkeypatch.chdir(project / "src")
    command("mcp", "install", "--project", "--yes")
    assert ["--name" in path.read_text() for path in paths] == [True, True]


def test_the_packaged_claude_desktop_s_own_copy_is_changed(command, tmp_path, monkeypatch):
    monkeypatch.setenv("LOCALAPPDATA", str(tmp_path / "local"))
    listed, name = {"mcpServers": {"one": {"command": "one"}}}, "Claude/claude_desktop_config.json"
    hidden = write(tmp_path / "config" / name, listed)
    used = write(tmp_path / "local/Packages/Claude_pzs8sxrjxfjjc/LocalCache/Roaming" / name, listed)
    command("mcp", "install", "claude-desktop", "--yes")
    assert ["--name" in path.read_text() for path in (hidden, used)] == [False, True]
