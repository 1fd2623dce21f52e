import pytest


@pytest.fixture(autouse=True)
def receipts_verify(ledger):
    """Whatever a test did, it must leave a ledger that verifies."""
    yield
    assert ledger.verify().problems == ()
