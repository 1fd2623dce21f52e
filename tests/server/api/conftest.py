import pytest


@pytest.fixture(params=["server", "server on postgres"])
def ledger(request, open_ledger):
    return open_ledger(request.param)


@pytest.fixture
def agent(ledger):
    with ledger.client("bot", "agent") as client:
        yield client


@pytest.fixture
def ana(ledger):
    with ledger.client("ana", "approver") as client:
        yield client


@pytest.fixture
def hold(agent):
    def hold(**fields):
        reply = agent.post("/calls", json={"name": "refund", "arguments": {"order": 7}} | fields)
        assert reply.status_code == 200, reply.text
        return reply.json()

    return hold
