import os

import pytest
from hypothesis import settings

from tests.support.ledgers import Ledger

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


@pytest.fixture
def ledger(tmp_path, monkeypatch):
    """A SQLite ledger, which commands started by the test also use."""
    ledger = Ledger(f"sqlite:///{tmp_path}/ledger.db", tmp_path)
    monkeypatch.setenv("SAYSO_URL", ledger.url)
    yield ledger
    ledger.close()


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
