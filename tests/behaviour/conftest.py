import pytest


@pytest.fixture(params=["sqlite", "postgres", "server"])
def ledger(request, open_ledger):
    return open_ledger(request.param)


@pytest.fixture(autouse=True)
def receipts_verify(ledger):
    """Whatever a test did, it must leave a ledger that verifies."""
    yield
    assert ledger.verify().problems == ()
