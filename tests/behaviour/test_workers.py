import asyncio
import threading
import time
from contextlib import ExitStack, contextmanager

import pytest

import sayso
from sayso._gate.worker import Worker
from tests.support import eventually, in_background


@contextmanager
def working(gate, concurrency=4):
    worker, ready = Worker(gate._runtime, concurrency), threading.Event()
    stopped = in_background(asyncio.run, worker.run(ready.set))
    assert ready.wait(30)
    try:
        yield worker
    finally:
        worker.drain()
        stopped.result(60)


def test_only_a_worker_runs_a_submitted_call_and_as_it_was_edited(ledger, gate, transfer, effects):
    held = gate.submit("transfer", {"amount": 5000}, key="k")
    assert held.state == "pending"
    ledger.approve(held, args={"amount": 2000})
    stranded = gate.resume(held.call_id)
    assert (stranded.state, effects) == ("approved", [])
    assert "waits for a worker" in stranded.message
    with ledger.connect() as connection:
        assert [call.waiting_for_worker for call in connection.calls.list()] == [True]
    with working(gate):
        assert gate.submit("transfer", {"amount": 5000}, key="k", wait=30).value == "sent 2000"
    assert effects == [(2000, "bob")]


def test_workers_run_each_call_once_and_nothing_else(ledger, gate, define, transfer, effects):
    denied, pending = (gate.submit("transfer", {"amount": 5000 + n}) for n in range(2))
    ledger.deny(denied)
    not_submitted = gate.run("transfer", {"amount": 7000})
    ledger.approve(not_submitted)
    another_agent = ledger.gate("other")
    define(another_agent, ask=False)
    foreign = another_agent.submit("transfer", {"amount": 8000})
    with ExitStack() as workers:
        for _ in range(3):
            workers.enter_context(working(gate))
        calls = [gate.submit("transfer", {"amount": n}) for n in range(20)]
        values = [gate.resume(call.call_id, wait=30).value for call in calls]
    assert values == [f"sent {n}" for n in range(20)]
    assert sorted(effects) == [(n, "bob") for n in range(20)]
    assert gate.resume(pending.call_id).state == "pending"
    assert "waits for a worker" in another_agent.resume(foreign.call_id).message


def test_a_call_waits_for_a_worker_that_has_its_tool_and_prefers_its_own_edition(ledger, gate):
    old, unrelated, asked = ledger.gate(), ledger.gate(), []
    gate.tool(lambda: "new", name="deploy", version=2, ask=False)
    old.tool(lambda: "old", name="deploy", version=1, ask=False)
    old.tool(lambda: "pong", name="ping", ask=False)
    release = threading.Event()
    gate.tool(lambda: asked.append(1) or release.wait(30), name="block", ask=False)
    unrelated.tool(lambda: None, name="other")
    with working(unrelated):
        stranded = gate.submit("deploy")
        assert "waits for a worker" in stranded.message
    with working(gate, concurrency=1):
        assert gate.resume(stranded.call_id, wait=30).value == "new"
        gate.submit("block")
        eventually(lambda: asked)
        with working(old):
            queued = gate.submit("deploy")
            assert old.submit("ping", wait=30).value == "pong"  # it has looked since
            assert "a worker will run it" in gate.resume(queued.call_id).message
            release.set()
            assert gate.resume(queued.call_id, wait=30).value == "new"
    with working(old):
        gate.submit("deploy")
        [request] = eventually(ledger.pending)
    assert request.changes == ("the tool's version changed from '2' to '1'",)


def test_async_and_resumable_tools_and_one_that_exits(ledger, gate, effects):
    @gate.tool(ask=False, resumable=True, secret="pin")
    async def ship(ctx: sayso.AsyncContext, pin: str):
        await ctx.once("pack", lambda: effects.append(pin))
        return (await ctx.request_approval("Ship it?")).by

    @gate.tool(ask=False)
    def leave():
        raise SystemExit

    with working(gate, concurrency=1):
        shipping = asyncio.run(gate.asubmit("ship", {"pin": "90210"}))
        [request] = eventually(ledger.pending)
        assert gate.submit("leave", wait=30).state == "unknown"
        ledger.approve(request)
        assert gate.resume(shipping.call_id, wait=30).value == "ana"
    assert effects == ["90210"]


def test_what_no_worker_could_run_is_refused_at_once(gate, transfer):
    assert gate.submit("transfer", {"amount": "lots"}).state == "blocked"
    assert "Did you mean" in gate.submit("trnsfer", {"amount": 1}).message
    gate.run("transfer", {"amount": 5000}, key="k")
    with pytest.raises(sayso.Conflict, match="was not submitted"):
        gate.submit("transfer", {"amount": 5000}, key="k")


def test_a_paused_call_waits_until_the_pause_is_lifted(ledger, gate, transfer, effects):
    gate.tool(lambda: "pong", name="ping", ask=False)
    operator = ledger.person("auditor")
    operator.pause(tool="transfer")
    with working(gate):
        held = gate.submit("transfer", {"amount": 1})
        assert gate.submit("ping", wait=30).value == "pong"
        eventually(lambda: "paused" in gate.resume(held.call_id).message)
        assert effects == []
        operator.unpause(tool="transfer")
        assert gate.resume(held.call_id, wait=30).value == "sent 1"


def test_an_idempotent_tool_that_keeps_timing_out_is_rerun_ever_less_often(gate, effects):
    @gate.tool(ask=False, idempotent=True)
    def sync():
        effects.append(time.monotonic())
        if len(effects) < 3:
            raise sayso.OutcomeUnknown("it timed out")

    with working(gate):
        call_id = gate.submit("sync").call_id
        eventually(lambda: gate.resume(call_id).state == "succeeded")
    first, second, third = effects
    assert min(second - first, third - second) > 0.9
