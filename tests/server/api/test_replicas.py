"""Several real servers on one PostgreSQL, behind a balancer that never sticks."""

from collections import Counter
from contextlib import ExitStack, closing, suppress

import httpx2
import psycopg
import pytest

import sayso
from tests.notifications.support import SECRET, rule, webhook
from tests.support import eventually, in_background
from tests.support.endpoints import Endpoint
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


@pytest.fixture
def endpoint():
    with Endpoint() as endpoint:
        yield endpoint


def follow(client, seen, last_id):
    """As a browser does: whatever ends the stream, come back with the last id."""
    while not client.is_closed:
        with (
            suppress(httpx2.HTTPError, RuntimeError),
            client.stream("GET", "/events", headers={"Last-Event-ID": last_id}) as response,
        ):
            for name, data, position in read_events(response):
                if name == "call":
                    seen.append((int(position), data["id"], data["events"][-1]["type"]))
                    last_id = position


def test_streams_waits_expiry_escalation_and_notices_go_on_as_replicas_die(
    start_fleet, postgres, define, effects, endpoint, tmp_path, monkeypatch
):
    monkeypatch.setenv("HOOK_SECRET", SECRET)
    (tmp_path / "channels.toml").write_text(webhook(endpoint.url))
    fleet = start_fleet("--channels", tmp_path / "channels.toml")
    ledger, seen = fleet.ledger, []
    ledger.set_policy(rule('approvers = ["ben"]\nescalate = { after = "1s", to = "ana" }'))
    gate = ledger.gate()
    transfer = define(gate)
    gate.tool(lambda: None, name="brief", expires=1)

    def approve_once_escalated(request):
        eventually(lambda: (request.call_id, "escalated") in [each[1:] for each in seen], 60)
        ledger.approve(request, by="ana")

    with ledger.client("root", "admin") as watcher:
        in_background(follow, watcher, seen, "0")
        for amount, victim in enumerate(fleet.replicas[:2]):
            waiting = in_background(transfer, amount)
            [request] = eventually(gate.pending)
            brief = gate.run("brief")
            victim.kill()
            eventually(lambda: (brief.call_id, "expired") in [each[1:] for each in seen])  # noqa: B023
            approve_once_escalated(request)
            assert waiting.result(60) == f"sent {amount}"
        with psycopg.connect(ledger.database) as admin:  # rather than wait out a dead one's lease
            admin.execute("UPDATE channels SET held_until = 0")

        waiting = in_background(transfer, 2)
        [request] = eventually(gate.pending)
        postgres.stop()
        try:
            refusal = watcher.get("/requests")
            assert refusal.status_code == 503
            assert "can't be used" in refusal.json()["error"]["message"]
        finally:
            postgres.start()
        eventually(lambda: watcher.get("/requests").is_success)
        approve_once_escalated(request)
        assert waiting.result(60) == "sent 2"
        eventually(lambda: seen[-1][1:] == (request.call_id, "succeeded"))

    def notices():
        once_each = {post.headers["webhook-id"]: post.json["type"] for post in endpoint.posts}
        return Counter(kind.removeprefix("request.") for kind in once_each.values())

    eventually(lambda: notices() >= Counter(created=5, approved=3, expired=2), 90)
    assert [position for position, *_ in seen] == list(range(1, 3 * 5 + 2 * 2 + 1))
    assert effects == [(amount, "bob") for amount in range(3)]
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
