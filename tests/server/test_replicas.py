"""Several real servers on one PostgreSQL, behind a balancer that never sticks."""

import itertools
from contextlib import ExitStack, closing, suppress

import httpx
import pytest

import sayso
from tests.support import eventually, in_background
from tests.support.events import read_events
from tests.support.fleet import balancer, new_database, pgbouncer
from tests.support.ledgers import Ledger
from tests.support.servers import ServedLedger, ServerProcess


@pytest.fixture(scope="module")
def pooled(postgres):
    with pgbouncer(postgres) as pooled:
        yield pooled


class Fleet:
    """The first replica reaches the database directly, and the others through PgBouncer."""

    def __init__(self, database, pooled, folder, stack, *flags):
        self.replicas = []
        for number, url in enumerate((database, pooled(database), pooled(database))):
            ledger = self.ledger = ServedLedger(url, folder)
            replica = ServerProcess(ledger, *flags)
            replica.url, replica._output = ledger.url, folder / f"replica{number}.log"
            self.replicas.append(replica)
        for started in [in_background(replica.start) for replica in self.replicas]:
            stack.callback(started.result().kill)
        self.ledger.url = stack.enter_context(balancer([each.url for each in self.replicas]))
        stack.callback(self.ledger.close)


@pytest.fixture
def start_fleet(postgres, pooled, tmp_path):
    with ExitStack() as stack:
        yield lambda *flags: Fleet(new_database(postgres), pooled, tmp_path, stack, *flags)


def follow(client, seen, last_id):
    """As a browser does: whatever ends the stream, come back with the last id."""
    while not client.is_closed:
        with (
            suppress(httpx.HTTPError, RuntimeError),
            client.stream("GET", "/events", headers={"Last-Event-ID": last_id}) as response,
        ):
            for name, data, position in read_events(response):
                if name == "call":
                    seen.append((int(position), data["id"], data["state"]))
                    last_id = position


def test_streams_waits_and_expiry_go_on_as_replicas_die(start_fleet, postgres, define, effects):
    fleet = start_fleet()
    ledger, amounts, seen = fleet.ledger, itertools.count(5000), []
    gate = ledger.gate()
    transfer = define(gate)
    gate.tool(lambda: None, name="brief", expires=2)
    with ledger.client("root", "admin") as watcher:
        in_background(follow, watcher, seen, "0")
        for victim in fleet.replicas[:2]:
            amount = next(amounts)
            waiting = in_background(transfer, amount)
            [request] = eventually(ledger.pending)
            brief = gate.run("brief")
            victim.kill()
            eventually(lambda: (brief.call_id, "expired") in [each[1:] for each in seen])  # noqa: B023
            ledger.approve(request)
            assert waiting.result(60) == f"sent {amount}"

        waiting = in_background(transfer, 7000)
        [request] = eventually(ledger.pending)
        postgres.stop()
        try:
            refusal = watcher.get("/requests")
            assert refusal.status_code == 503
            assert "can't be used" in refusal.json()["error"]["message"]
        finally:
            postgres.start()
        eventually(lambda: watcher.get("/requests").is_success)
        ledger.approve(request)
        assert waiting.result(60) == "sent 7000"
        eventually(lambda: seen[-1][1:] == (request.call_id, "succeeded"))

    assert [position for position, *_ in seen] == list(range(1, 3 * 4 + 2 * 2 + 1))
    assert effects == [(5000, "bob"), (5001, "bob"), (7000, "bob")]
    assert ledger.verify().problems == ()


def answers(gate):
    with suppress(sayso.LedgerError):
        return gate.pending() == []


def test_behind_pgbouncer_racing_callers_run_each_call_once(
    postgres, pooled, tmp_path, define, effects
):
    with closing(Ledger(pooled(new_database(postgres)), tmp_path)) as ledger:
        gates = [ledger.gate() for _ in range(3)]
        for gate in gates:
            define(gate)
        for amount in range(8):
            call = {"name": "transfer", "args": {"amount": amount}, "key": f"k{amount}", "wait": 60}
            racing = [in_background(gate.run, **call) for gate in gates]
            [request] = eventually(ledger.pending)
            ledger.approve(request)
            assert {each.result(60).value for each in racing} == {f"sent {amount}"}
        postgres.stop()
        try:
            with pytest.raises(sayso.LedgerError, match="can't be used"):
                gates[0].run("transfer", {"amount": 99})
        finally:
            postgres.start()
        assert eventually(lambda: answers(gates[0]))
        assert effects == [(amount, "bob") for amount in range(8)]
        assert ledger.verify().problems == ()
