"""Against Temporal's own dev server."""

import asyncio
import contextlib
import os
import subprocess
import sys
import uuid
from pathlib import Path

import pytest
from temporalio.client import Client, WorkflowFailureError
from temporalio.worker import ActivityInboundInterceptor, Interceptor, Replayer, Worker

import sayso.temporal
from tests.support import eventually, soon
from tests.support.programs import conda
from tests.support.servers import free_port
from tests.temporal.workflows import Calls, Rotation
from tests.test_docs import blocks


@pytest.fixture(scope="module")
def address():
    program, port = conda("temporalio-cli") / "temporal", free_port()
    command = [program, "server", "start-dev", "--headless", "--ip=127.0.0.1", f"--port={port}"]
    command += ["--dynamic-config-value", 'history.timerProcessorMaxTimeShift="10ms"']
    address, quiet = (
        f"127.0.0.1:{port}",
        {"stdout": subprocess.DEVNULL, "stderr": subprocess.STDOUT},
    )
    ready = [program, "operator", "namespace", "describe", "-n=default", f"--address={address}"]
    with subprocess.Popen(command, **quiet) as server:
        try:
            eventually(lambda: subprocess.run(ready, **quiet).returncode == 0, 120)
            yield address
        finally:
            server.kill()


class Temporal:
    def __init__(self, client):
        self.client, self.queue = client, uuid.uuid4().hex

    def worker(self, gate, **options):
        return Worker(
            self.client,
            task_queue=self.queue,
            workflows=[Calls, Rotation],
            activities=sayso.temporal.activities(gate),
            max_cached_workflows=0,  # so that every step is a replay
            debug_mode=True,  # a busy machine is no deadlock
            **options,
        )

    def start(self, *calls):
        return self.client.start_workflow(
            Calls.run, list(calls), id=uuid.uuid4().hex, task_queue=self.queue
        )


@pytest.fixture
def temporal(address):
    return Temporal(asyncio.run(Client.connect(address)))


def sending(amount, **options):
    return {"name": "transfer", "args": {"amount": amount}, **options}


async def tries_of(handle):
    pending = (await handle.describe()).raw_description.pending_activities
    return pending[0].attempt if pending else 0


def test_a_held_call_holds_no_worker_outlives_all_and_replays(
    temporal, ledger, gate, transfer, effects
):
    async def scenario():
        async with temporal.worker(gate, max_concurrent_activities=1):
            held = await temporal.start(sending(5000))
            [request] = await soon(ledger.pending)
            assert request.chat_id == held.id
            twice = await temporal.start(sending(1), sending(1))
            assert await twice.result() == ["sent 1", "sent 1"]
            length, tries = len((await held.fetch_history()).events), await tries_of(held)
            while await tries_of(held) < tries + 3:  # noqa: ASYNC110
                await asyncio.sleep(0.05)
            assert len((await held.fetch_history()).events) == length
        ledger.approve(request, args={"amount": 2000})
        async with temporal.worker(gate):
            assert await held.result() == ["sent 2000"]
        await Replayer(workflows=[Calls], debug_mode=True).replay_workflow(
            await held.fetch_history()
        )

    asyncio.run(scenario())
    assert effects == [(1, "bob"), (1, "bob"), (2000, "bob")]
    assert ledger.verify().ok


@pytest.mark.parametrize("is_cancelled", [False, True])
def test_no_secret_argument_reaches_the_history(temporal, ledger, gate, effects, is_cancelled):
    @gate.tool(secret="key")
    def rotate(key: str) -> str:
        effects.append(key)
        return f"now {key}"

    async def scenario():
        async with temporal.worker(gate):
            handle = await temporal.client.start_workflow(
                Rotation.run, id=uuid.uuid4().hex, task_queue=temporal.queue
            )
            [request] = await soon(ledger.pending)
            await (handle.cancel() if is_cancelled else asyncio.to_thread(ledger.approve, request))
            with contextlib.suppress(WorkflowFailureError):
                assert await handle.result() == "now [secret]"
        return b"".join(each.SerializeToString() for each in (await handle.fetch_history()).events)

    history = asyncio.run(scenario())
    assert (b"rotate" in history, b"hunter2" in history) == (True, False)
    assert (effects, ledger.pending()) == ([] if is_cancelled else ["hunter2"], [])


def test_a_result_is_too_large_by_its_encoded_size(temporal, gate):
    @gate.tool(ask=False)
    def smile(times: int) -> str:
        return "😀" * times

    async def scenario():
        async with temporal.worker(gate):
            small, large = [
                await temporal.start({"name": "smile", "args": {"times": n}})
                for n in (50_000, 99_000)
            ]
            assert await small.result() == ["😀" * 50_000]
            with pytest.raises(WorkflowFailureError) as failure:
                await large.result()
        return failure.value.cause.type

    assert asyncio.run(scenario()) == "ResultTooLarge"


def test_a_retry_after_the_effect_returns_its_result(temporal, gate, transfer, effects):
    lost = []

    class LosesTheReply(ActivityInboundInterceptor):
        async def execute_activity(self, input):
            outcome = await super().execute_activity(input)
            if len(lost) < 2:
                lost.append(outcome)
                raise ConnectionError
            return outcome

    class Unreliable(Interceptor):
        def intercept_activity(self, next):
            return LosesTheReply(next)

    async def scenario():
        async with temporal.worker(gate, interceptors=[Unreliable()]):
            return await (await temporal.start(sending(7))).result()

    assert asyncio.run(scenario()) == ["sent 7"]
    assert ([outcome.value for outcome in lost], effects) == (["sent 7"] * 2, [(7, "bob")])


def test_a_worker_that_dies_in_the_tool_leaves_it_unknown(
    address, temporal, gate, define, effects, tmp_path
):
    define(gate, ask=False)
    script, effect, queue = Path(__file__).with_name("dying_worker.py"), tmp_path / "sent", "dying"

    async def scenario():
        async with temporal.worker(gate):
            handle = await temporal.start(sending(7, task_queue=queue, heartbeat_timeout=2))
            dying = [sys.executable, script, address, queue, effect]
            assert (await asyncio.to_thread(subprocess.run, dying)).returncode == 9
            activities = sayso.temporal.activities(gate)
            async with Worker(temporal.client, task_queue=queue, activities=activities):
                return await handle.result()

    assert asyncio.run(scenario()) == ["unknown"]
    assert (effect.read_text(), effects) == ("7", [])


def test_a_denial_a_mistake_and_a_cancel_end_the_workflow(
    temporal, ledger, gate, transfer, effects
):
    gate.tool(lambda: "x" * 200_000, name="dump", ask=False)

    async def failure_of(handle):
        with pytest.raises(WorkflowFailureError) as failure:
            await handle.result()
        cause = failure.value.cause
        return cause.cause or cause

    async def scenario():
        async with temporal.worker(gate):
            denied = await temporal.start(sending(5000))
            ledger.deny((await soon(ledger.pending))[0], reason="too much")
            failure = await failure_of(denied)
            assert (failure.type, "too much" in failure.message) == ("Denied", True)

            for call, kind in (
                (sending("lots"), "Blocked"),
                (sending(1, key=""), "InvalidInput"),
                (sending(1, poll=0), "InvalidInput"),
                ({"name": "dump"}, "ResultTooLarge"),
            ):
                assert (await failure_of(await temporal.start(call))).type == kind

            cancelled = await temporal.start(sending(6000))
            [request] = await soon(ledger.pending)
            await cancelled.cancel()
            await failure_of(cancelled)
            assert (await cancelled.describe()).status.name == "CANCELED"
            assert "its workflow was cancelled" in gate.resume(request.call_id).message

    asyncio.run(scenario())
    assert effects == []


def test_the_guide_s_example(address, ledger, tmp_path):
    for name, text in zip(("workflows", "main"), blocks("docs/temporal.md", "python"), strict=True):
        (tmp_path / f"{name}.py").write_text(text)
    environment = os.environ | {"TEMPORAL_ADDRESS": address, "TEMPORAL_DEBUG": "1"}
    command = [sys.executable, tmp_path / "main.py"]
    with subprocess.Popen(command, env=environment, stdout=subprocess.PIPE) as program:
        try:
            ledger.approve(eventually(ledger.pending, 90)[0])
            assert program.stdout.readline() == b"Sent 5000 to bob\n"
        finally:
            program.kill()


@pytest.mark.parametrize("option", ["key", "chat", "user"])
def test_a_number_in_place_of_a_name_fails_the_workflow(temporal, gate, transfer, option):
    async def scenario():
        async with temporal.worker(gate):
            handle = await temporal.start(sending(1, **{option: 17}))
            await asyncio.wait_for(handle.result(), 20)

    with pytest.raises(WorkflowFailureError) as failure:
        asyncio.run(scenario())
    assert failure.value.cause.cause.type == "InvalidInput"
