import sys

import pytest

from tests.mcp.support import HERE, SCRIPTED, Client, serving


@pytest.fixture
def reads_pass(tmp_path, monkeypatch):
    """Unless a test names a policy, the scripted server's read-only tools need no approval."""
    policy = tmp_path / "reads.toml"
    policy.write_text('[[rule]]\ntool = ["read", "fail", "die", "slow"]\neffect = "allow"')
    monkeypatch.setenv("SAYSO_POLICY", str(policy))


@pytest.fixture
def connect(ledger, tmp_path, reads_pass):
    """Start a stdio gateway: before the scripted server, unless the flags name another."""
    clients = []

    def connect(*flags, log="server.log"):
        (tmp_path / log).touch()
        server = (
            []
            if {"--", "--upstream", "--upstream-env"} & set(flags)
            else ["--", *SCRIPTED, tmp_path / log]
        )
        clients.append(Client([*flags, *server], tmp_path / log))
        return clients[-1]

    yield connect
    for client in clients:
        if not client.process.stdout.closed:
            assert "Traceback" not in (errors := client.close()), errors


@pytest.fixture(scope="session")
def sdk_server():
    """A server on the official Python SDK: at its `url`, or over stdio by its `command`."""
    with serving(sys.executable, HERE / "conformance_server.py") as server:
        server.command = [sys.executable, "-S", str(HERE / "pipe.py"), server.output().split()[0]]
        yield server
