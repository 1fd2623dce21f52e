import pytest


@pytest.fixture(autouse=True)
def no_coding_agents(tmp_path, monkeypatch):
    """`doctor` does not see the developer's own agents and MCP servers."""
    for name in ("CLAUDE_CONFIG_DIR", "CODEX_HOME", "GEMINI_CLI_HOME"):
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.chdir(tmp_path)
