import pytest


@pytest.fixture
def ledger(request, open_ledger):
    return open_ledger(getattr(request, "param", "server"))
