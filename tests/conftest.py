import json
import os
from contextlib import ExitStack, closing
from pathlib import Path

import pytest
from hypothesis import settings

from sayso._policy.matching.workspace import Workspace
from sayso.cli import main
from tests.support.ledgers import Ledger

pytest_plugins = ["tests.mcp.bank"]  # its fixtures serve two folders

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")


@pytest.fixture(autouse=True)
def private_home(tmp_path, monkeypatch):
    """No test sees the developer's own ledger or policy."""
    for name in list(os.environ):
        if name.startswith("SAYSO_"):
            monkeypatch.delenv(name)
    monkeypatch.setenv("XDG_DATA_HOME", str(tmp_path / "data"))
    monkeypatch.setenv("XDG_CONFIG_HOME", str(tmp_path / "config"))


@pytest.fixture(autouse=True)
def commands_are_posix(monkeypatch):
    """The tests' commands are for bash, so on Windows a shell that is not named counts as Git's."""
    if os.name == "nt":
        monkeypatch.setattr(Workspace, "has_posix_shell", lambda self: self.is_posix is not False)
        monkeypatch.setattr(
            "sayso._coding_agents.base.CodingAgent.has_posix_shell", lambda *_: None
        )


@pytest.fixture
def ledger(open_ledger):
    """A SQLite ledger, which commands started by the test also use."""
    return open_ledger("sqlite")


@pytest.fixture
def gate(ledger):
    return ledger.gate()


@pytest.fixture
def effects():
    """What tools really did."""
    return []


@pytest.fixture
def define(effects):
    """Put the standard `transfer` tool on a gate."""

    def define(gate, **options):
        def transfer(amount: int, to: str = "bob") -> str:
            effects.append((amount, to))
            return f"sent {amount}"

        return gate.tool(transfer, **options)

    return define


@pytest.fixture
def transfer(gate, define):
    return define(gate, ask="args.amount > 1000", summary="Send {amount} to {to}")


@pytest.fixture(scope="session")
def postgres():
    from tests.support.servers import Postgres

    with closing(Postgres()) as cluster:
        yield cluster


@pytest.fixture
def open_ledger(request, tmp_path, monkeypatch):
    """Open a ledger of any kind, for a fixture that overrides `ledger`."""

    def open_ledger(kind):
        url = f"sqlite:///{tmp_path}/ledger.db"
        if kind.endswith("postgres"):
            url = request.getfixturevalue("postgres").new_ledger()
        if kind.startswith("server"):
            from tests.support.servers import ServedLedger

            ledger = stack.enter_context(ServedLedger(url, tmp_path).in_process())
        else:
            ledger = stack.enter_context(closing(Ledger(url, tmp_path)))
        monkeypatch.setenv("SAYSO_URL", ledger.url)
        return ledger

    with ExitStack() as stack:
        yield open_ledger


@pytest.fixture
def cli(capsys):
    """Run a command in this process, check its exit status, and give all that it printed."""

    def cli(*arguments, status=0):
        capsys.readouterr()
        code = main([str(argument) for argument in arguments])
        printed = capsys.readouterr()
        assert code == status, printed.out + printed.err
        return json.loads(printed.out) if "--json" in arguments else printed.out + printed.err

    return cli


@pytest.fixture
def offline(cli, tmp_path, monkeypatch):
    """Verify the text of an export where there is nothing else but the public keys."""

    def offline(export, *flags, status=0):
        (tmp_path / "keys.json").write_text(cli("key"))
        (tmp_path / "export.jsonl").write_text(export)
        with monkeypatch.context() as elsewhere:
            elsewhere.setenv("SAYSO_URL", f"sqlite:///{tmp_path}/nothing.db")
            files = (tmp_path / "export.jsonl", "--key", tmp_path / "keys.json")
            printed = cli("verify", *files, *flags, status=status)
        assert not (tmp_path / "nothing.db").exists()
        return printed

    return offline


@pytest.fixture
def project(tmp_path, monkeypatch):
    """The working folder: a project with a vault, and links that lead into and out of it."""
    home = tmp_path / "home"
    project = home / "project"
    for name in ("README.md", "src/app.py", "docs/a.md", "vault/k", "../notes.txt"):
        (project / name).parent.mkdir(parents=True, exist_ok=True)
        (project / name).write_text("one\ntwo\nthree\n")
    (project / "docs/safe").symlink_to(Path("../vault"))
    (project / "out").symlink_to(home / "notes.txt")
    (project / "src/up").symlink_to(home)
    for name in ("HOME", "USERPROFILE"):
        monkeypatch.setenv(name, str(home))
    monkeypatch.delenv("CDPATH", raising=False)
    monkeypatch.chdir(project)
    return project


@pytest.fixture(scope="module")
def browser():
    from tests.support.browser import chromium

    with chromium() as browser:
        yield browser


@pytest.fixture
def visit(browser):
    """Open a URL in a fresh browser. A script's error, or a breach of the CSP, fails the test."""
    from playwright.sync_api import expect

    expect.set_options(timeout=20_000)
    contexts, problems = [], []

    def visit(url, **options):
        contexts.append(browser.new_context(**options))
        page = contexts[-1].new_page()
        page.on("pageerror", lambda error: problems.append(error.message))
        page.on(
            "console",
            lambda line: "Content Security Policy" in line.text and problems.append(line.text),
        )
        page.goto(url)
        return page

    yield visit
    for context in contexts:
        context.close()
    assert problems == []
