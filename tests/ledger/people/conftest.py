from contextlib import ExitStack

import httpx2
import pytest

from tests.support.teams import team_of


@pytest.fixture
def team(ledger):
    with team_of(ledger) as team:
        yield team


@pytest.fixture
def hold(gate, define):
    define(gate, summary="Send {amount} to {to}")
    return lambda to="bob", **options: gate.run("transfer", {"amount": 5000, "to": to}, **options)


@pytest.fixture
def site(ledger):
    """A client for the server's pages and API at localhost, with someone's token or with none."""

    def site(name=None, role="approver"):
        headers = {"Authorization": f"Bearer {ledger.token_of(name, role)}"} if name else {}
        url = ledger.url.replace("127.0.0.1", "localhost")
        client = httpx2.Client(base_url=url, headers=headers, timeout=60, verify=False)
        return stack.enter_context(client)

    with ExitStack() as stack:
        yield site
