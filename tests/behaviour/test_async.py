import asyncio
import inspect
import threading

import pytest

import sayso
from tests.support import eventually, soon


def test_an_async_tool_waits_with_async_guards_and_asks_in_mid_run(ledger, gate, effects):
    async def check(call):
        await asyncio.sleep(0)
        effects.append("guard")

    @gate.tool(guards=[check])
    async def send(to: str, ctx: sayso.AsyncContext):
        await ctx.once("draft", lambda: asyncio.sleep(0))
        return to, (await ctx.request_approval("Sure?", payload=1)).payload

    async def main():
        sending = asyncio.create_task(send("bob"))
        [request] = await soon(ledger.pending)
        await ledger.person("ana").aapprove(request.id, by="ana", args={"to": "eve"})
        ledger.approve((await soon(ledger.pending))[0], payload=2)
        return await sending

    assert inspect.iscoroutinefunction(send)
    assert (asyncio.run(main()), effects) == (("eve", 2), ["guard"] * 3)


def test_sync_and_async_mix_in_both_directions(gate, transfer):
    @gate.tool(ask=False)
    async def ping():
        return "pong"

    async def main():
        return gate.run("ping").value, (await gate.arun("transfer", {"amount": 1})).value

    assert gate.run("ping").value == "pong"
    assert asyncio.run(main()) == ("pong", "sent 1")


def test_waiting_holds_no_thread(ledger, gate, transfer):
    async def main():
        before = threading.active_count()
        calls = [gate.arun("transfer", {"amount": 2000 + n}, wait=None) for n in range(60)]
        waiting = asyncio.gather(*calls)
        await soon(lambda: len(ledger.pending()) == 60)
        assert threading.active_count() < before + 20
        for request in await gate.apending():
            ledger.deny(request)
        return await waiting

    assert {outcome.state for outcome in asyncio.run(main())} == {"denied"}


def test_cancelling_a_wait_decides_nothing(ledger, gate, transfer):
    async def main():
        waiting = asyncio.create_task(gate.arun("transfer", {"amount": 5000}, wait=None))
        [request] = await soon(ledger.pending)
        waiting.cancel()
        await asyncio.wait([waiting])
        ledger.approve(request)
        return await gate.aresume(request.call_id)

    assert asyncio.run(main()).value == "sent 5000"


def test_cancelling_a_running_async_tool_gives_unknown(gate, effects):
    @gate.tool(ask=False)
    async def slow(ctx: sayso.AsyncContext):
        effects.append(ctx.call_id)
        await asyncio.sleep(60)

    async def main():
        running = asyncio.create_task(slow())
        await soon(lambda: effects)
        running.cancel()
        with pytest.raises(asyncio.CancelledError):
            await running

    asyncio.run(main())
    assert gate.resume(effects[0]).state == "unknown"


def test_a_sync_tool_outlives_its_cancelled_caller_and_is_recorded(gate, effects):
    release = threading.Event()
    gate.tool(lambda: effects.append(1) or release.wait(30), name="slow", ask=False)

    async def main():
        running = asyncio.create_task(gate.arun("slow", key="k"))
        await soon(lambda: effects)
        running.cancel()

    asyncio.run(main())
    release.set()
    eventually(lambda: gate.run("slow", key="k").state == "succeeded")
    assert effects == [1]


def test_a_question_that_the_tool_gives_up_on_is_withdrawn(ledger, gate):
    @gate.tool(ask=False)
    async def impatient(ctx: sayso.AsyncContext):
        asking = asyncio.create_task(ctx.request_approval("Upgrade?"))
        await soon(ledger.pending)
        asking.cancel()
        return "kept the old plan"

    assert (gate.run("impatient").value, ledger.pending()) == ("kept the old plan", [])
