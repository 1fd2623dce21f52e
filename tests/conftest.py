import os
from contextlib import ExitStack, closing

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
