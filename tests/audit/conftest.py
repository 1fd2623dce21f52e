import json

import pytest

from sayso.cli import main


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


@pytest.fixture(autouse=True)
def no_coding_agents(tmp_path, monkeypatch):
    """`doctor` does not see the developer's own agents and MCP servers."""
    for name in ("CLAUDE_CONFIG_DIR", "CODEX_HOME", "GEMINI_CLI_HOME"):
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.chdir(tmp_path)
