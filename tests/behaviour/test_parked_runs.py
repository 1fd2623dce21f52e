"""A paused run is kept, and goes on once when its chat has no pending request."""

import asyncio
import queue
import threading
from contextlib import closing

import pytest

import sayso
from sayso._gate.gate import runtime_of
from tests.behaviour.test_workers import working
from tests.support import eventually, soon
from tests.support.internals import connect


def runs(ledger, status=None):
    with ledger.connect() as connection:
        return connection.parking.list(status=status)


def take(gate, run_id="r", lease=60):
    return runtime_of(gate).ledger.parking.take("default", run_id, lease, 10)


@pytest.fixture
def went_on(gate):
    seen = queue.Queue()
    gate.on_ready(seen.put)
    return seen


def test_it_goes_on_in_the_chat_s_scope_and_may_park_again(ledger, gate, define, effects):
    restarted, seen = ledger.gate(), []
    for each in (gate, restarted):
        define(each, ask=True)

    @restarted.on_ready
    def go_on(parked):
        seen.append((parked.chat, parked.user, parked.context, parked.state))
        step = parked.state["step"]
        restarted.run("transfer", {"amount": step}, key=f"k{step}")
        if step == 1:
            restarted.run("transfer", {"amount": 2}, key="k2")
            restarted.park({"step": 2})

    with gate.scope(user="ann", chat="t1", context={"limit": 1}):
        held = gate.run("transfer", {"amount": 1}, key="k1")
        gate.park({"step": 1})
    assert take(gate) == []
    with working(restarted), working(restarted):
        ledger.approve(held)
        [second] = eventually(ledger.pending)
        assert (second.chat_id, second.user) == ("t1", "ann")
        assert second.background.context == {"limit": 1}
        ledger.approve(second)
        eventually(lambda: not runs(ledger))
    assert seen == [("t1", "ann", {"limit": 1}, {"step": step}) for step in (1, 2)]
    assert effects == [(1, "bob"), (2, "bob")]


def test_an_answer_before_the_parking_or_an_expiry_loses_nothing(ledger, gate, define, went_on):
    define(gate, ask=True)
    gate.tool(lambda: None, name="brief", expires=0.05)
    ledger.deny(gate.run("transfer", {"amount": 1}, chat="answered"))
    gate.run("brief", chat="expired")
    with working(gate):
        gate.park(chat="answered")
        gate.park(chat="expired")
        assert {went_on.get(timeout=30).chat for _ in range(2)} == {"answered", "expired"}


def test_only_its_own_tenant_s_and_user_s_requests_hold_it(ledger, gate, define):
    define(gate, ask=True)
    gate.run("transfer", {"amount": 1}, tenant="acme", user="ann", chat="t1")
    for tenant, user in [("acme", "ann"), ("acme", None), ("acme", "bob"), ("zeta", "ann")]:
        gate.park(tenant=tenant, user=user, chat="t1")
    ledger.gate("another agent").park(chat="t2")
    taken = {(each.saved.tenant, each.saved.user) for each in take(gate)}
    assert taken == {("acme", "bob"), ("zeta", "ann")}


def test_the_latest_state_comes_back_as_it_was_and_is_stored_encrypted(ledger, gate, went_on):
    states = [
        "plain-words\0é",
        b"\xff\x00",
        {"z": [1.0, None], "a": "plain-words"},
        None,
        "é" * 2_000_000,
    ]
    for number, state in enumerate(states):
        gate.park("replaced", chat=f"t{number}")
        gate.park(state, chat=f"t{number}", context={"note": "plain-words"})
    database = getattr(ledger, "database", ledger.url)
    with closing(connect(database)) as direct, direct.database.read() as reading:
        assert "plain-words" not in str(reading.select("SELECT * FROM parked"))
    with working(gate):
        back = sorted((went_on.get(timeout=30) for _ in states), key=lambda parked: parked.chat)
    assert repr([parked.state for parked in back]) == repr(states)
    assert runs(ledger) == []


def test_bad_input_is_refused(gate, went_on):
    for state in ("x" * 4_000_001, object(), float("nan"), "\ud800"):
        with pytest.raises(sayso.InvalidInput, match="parked state"):
            gate.park(state, chat="t1")
    with pytest.raises(sayso.InvalidInput, match="needs a chat"):
        gate.park("state")
    with pytest.raises(sayso.InvalidInput, match="already has"):
        gate.on_ready(lambda parked: None)


def test_one_that_raises_is_stuck_until_a_person_retries_it(ledger, gate, cli, monkeypatch):
    tries = []

    @gate.on_ready
    def go_on(parked):
        tries.append(parked.state)
        if len(tries) == 1:
            raise TimeoutError("the model is away")

    gate.park("state", chat="t1")
    monkeypatch.setenv("SAYSO_TOKEN", ledger.person_options("auditor").get("token", ""))
    with working(gate):
        [stuck] = eventually(lambda: runs(ledger, "stuck"))
        assert "TimeoutError: the model" in cli("parked", "--stuck")
        assert (take(gate), tries) == ([], ["state"])
        assert "will go on" in cli("parked", "retry", stuck.id[:8])
        eventually(lambda: not runs(ledger))
    assert tries == ["state", "state"]
    assert "no parked run" in cli("parked", "retry", stuck.id, status=1)


def test_one_that_was_cut_off_is_stuck_and_can_be_discarded(ledger, gate):
    gate.park("state", chat="t1")
    [taken] = take(gate, lease=0.05)
    [stuck] = eventually(lambda: runs(ledger, "stuck"))
    assert (stuck.id, take(gate), take(gate, "another")) == (taken.id, [], [])
    with ledger.connect() as connection:
        connection.parking.discard(stuck.id, None)
    assert runs(ledger) == []


def test_a_lost_reply_finds_the_same_runs_and_a_running_one_is_left_alone(ledger, gate):
    gate.park("first", chat="t1")
    [taken] = take(gate)
    gate.park("second", chat="t1")
    assert (take(gate), take(gate, "another")) == ([taken], [])
    with ledger.connect() as connection:
        for command in (connection.parking.retry, connection.parking.discard):
            with pytest.raises(sayso.Conflict):
                command(taken.id, None)


def test_a_handler_that_parks_again_ends_before_the_next_begins(ledger, gate, define):
    define(gate, ask=True)
    has_parked, may_end, seen = threading.Event(), threading.Event(), []

    @gate.on_ready
    def go_on(parked):
        seen.append(parked.state)
        if parked.state == 1:
            gate.park(2)
            ledger.approve(gate.run("transfer", {"amount": 1}))
            has_parked.set()
            assert may_end.wait(30)
            raise RuntimeError("after parking again")

    gate.park(1, chat="t1")
    with working(gate):
        assert has_parked.wait(30)
        assert take(gate) == []
        may_end.set()
        eventually(lambda: not runs(ledger))
    assert seen == [1, 2]


@pytest.mark.parametrize("tenant", [None, "acme"])
def test_a_handler_that_only_parks_again_is_stuck_and_keeps_its_state(ledger, gate, define, tenant):
    define(gate, ask=True)
    seen = []

    @gate.on_ready
    def go_on(parked):
        seen.append(parked.state)
        gate.park(parked.state + 1)

    with gate.scope(tenant=tenant, chat="t1"):
        held = gate.run("transfer", {"amount": 1})
        gate.park(1)
        gate.cancel(held.call_id)
    with closing(connect(getattr(ledger, "database", ledger.url))) as connection, working(gate):
        [stuck] = eventually(lambda: connection.parking.list(status="stuck"))
        assert "nothing to wait for" in stuck.reason
        assert seen == [1, 2]
        connection.parking.retry(stuck.id, None)
        eventually(lambda: connection.parking.list(status="stuck"))
    assert seen == [1, 2, 3]


def test_an_async_handler_runs_on_the_loop_of_a_fastapi_app(ledger, gate):
    from fastapi import FastAPI

    app, loops = FastAPI(lifespan=gate.lifespan), []

    @gate.on_ready
    async def go_on(parked):
        loops.append(asyncio.get_running_loop())

    async def serve():
        async with app.router.lifespan_context(app):
            await gate.apark("state", chat="t1")
            assert await soon(lambda: loops) == [asyncio.get_running_loop()]

    asyncio.run(serve())
    assert runs(ledger) == []


def test_one_tenant_s_many_runs_do_not_keep_another_s_waiting(gate):
    for number in range(30):
        gate.park(chat=f"t{number}", tenant="acme")
    gate.park(chat="t1", tenant="globex")
    parking = runtime_of(gate).ledger.parking
    taken = [parking.take("default", run_id, 60, 1)[0].saved.tenant for run_id in "abc"]
    assert taken == ["acme", "globex", "acme"]
