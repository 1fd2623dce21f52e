import json
from contextlib import closing
from pathlib import Path

import pytest

from sayso._coding_agents.base import HookPhase
from sayso._coding_agents.hook import Options, after_tool, before_tool
from sayso._coding_agents.hook.events import Event, read_body
from sayso._coding_agents.registry import AGENTS
from sayso.cli import main
from tests.support.node import node_modules


@pytest.fixture(autouse=True)
def home(tmp_path, monkeypatch):
    """No test sees the developer's own settings."""
    for agent in AGENTS.values():
        for name in {agent.folder_variable, agent.project_variable} - {None, "XDG_CONFIG_HOME"}:
            monkeypatch.delenv(name, raising=False)
    (tmp_path / "home").mkdir()
    for name in ("HOME", "USERPROFILE", "APPDATA"):
        monkeypatch.setenv(name, str(tmp_path / "home"))
    return tmp_path / "home"


@pytest.fixture(autouse=True)
def project(tmp_path, monkeypatch):
    (tmp_path / "project/.git").mkdir(parents=True)
    (tmp_path / "project/.git/HEAD").write_text("ref: refs/heads/main\n")
    (tmp_path / "project/notes.txt").write_text("one\n")
    monkeypatch.chdir(tmp_path / "project")
    return tmp_path / "project"


@pytest.fixture
def body(project):
    def body(event="PreToolUse", tool="Bash", given=None, **fields):
        return {
            "session_id": "s1",
            "cwd": str(project),
            "hook_event_name": event,
            "tool_name": tool,
            "tool_input": {"command": "make deploy"} if given is None else given,
        } | fields

    return body


@pytest.fixture
def hook(ledger, body, tmp_path):
    """What a hook's process does with an event, less the process."""
    settings = ledger.agent_options("coder")
    if token := settings.pop("token", None):
        (tmp_path / "token").write_text(f"{token}\n")
        settings["token_file"] = str(tmp_path / "token")

    def hook(*event, host="claude-code", wait=0, is_heard=True, **fields):
        options, said = Options(host, wait=wait, **settings), []
        parsed = Event(*read_body(AGENTS[host], json.dumps(body(*event, **fields)).encode()))
        if parsed.phase is HookPhase.AFTER:
            with closing(after_tool.open_ledger(options)) as connection:
                return after_tool.record(connection, parsed)
        with closing(before_tool.open_runtime(options)) as session:
            before_tool.decide(
                session, parsed, options, lambda answer: said.append(answer) or is_heard
            )
        [answer] = said
        return answer

    return hook


@pytest.fixture
def history(ledger):
    """The ledger's calls, the oldest first."""

    def history():
        with ledger.connect() as connection:
            return connection.calls.list()[::-1]

    return history


@pytest.fixture(scope="session")
def programs():
    """The folder of the real agents' commands."""
    return node_modules(Path(__file__).with_name("node")) / ".bin"


@pytest.fixture
def command(capsys):
    def command(*words, status=0):
        found = main([str(word) for word in words])
        printed = "".join(capsys.readouterr())
        assert found == status, printed
        return printed

    return command
