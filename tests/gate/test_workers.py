"""Workers whose ledger lets them down."""

import asyncio
import threading

import pytest

import sayso
from sayso._gate.worker import Worker
from tests.behaviour.test_workers import working
from tests.support import eventually, in_background


@pytest.fixture
def ledger(request, open_ledger):
    return open_ledger(request.param)


@pytest.mark.parametrize("ledger", ["postgres"], indirect=True)
def test_a_worker_outlasts_the_database_and_then_reports(ledger, postgres, gate, caplog):
    entered, release = threading.Event(), threading.Event()
    gate.tool(lambda: entered.set() or release.wait(60), name="slow", ask=False)
    with working(gate):
        slow = gate.submit("slow")
        assert entered.wait(30)
        postgres.stop()
        try:
            release.set()
            eventually(lambda: caplog.text.count("Still trying") >= 2)  # to report, and to take
        finally:
            postgres.start()
        eventually(lambda: gate.resume(slow.call_id).state == "succeeded")
        assert gate.submit("slow", wait=30).value is True


@pytest.mark.parametrize("ledger", ["server"], indirect=True)
def test_a_worker_whose_token_is_revoked_stops(ledger, gate, transfer):
    ready = threading.Event()
    stopped = in_background(asyncio.run, Worker(gate._runtime, 1).run(ready.set))
    assert ready.wait(30)
    with ledger.client("root", "admin") as admin:
        admin.delete("/tokens/default").raise_for_status()
    with pytest.raises(sayso.Error, match="revoked"):
        stopped.result(30)
