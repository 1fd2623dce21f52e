"""Two-phase tools of a real MCP server, through the gateway and from Python."""

import asyncio
import json
import os
import sys
import time
from contextlib import asynccontextmanager
from pathlib import Path

import pytest
from mcp import Client, StdioServerParameters
from mcp.server.mcpserver import MCPServer

import sayso
from sayso.mcp import Confirmations, add_tools
from tests.protocols.support import final_states
from tests.support import SAYSO, in_background, soon

SERVER = Path(__file__).with_name("two_phase_server.py")


class Shop:
    """`connect` gives a function that calls a tool as a model would, and returns what it hears."""

    def __init__(self, ledger, folder, way):
        self._ledger, self._way = ledger, way
        self.log = folder / "calls.log"
        self.log.touch()
        self.heard = []
        ledger.set_policy('default = "allow"')

    def calls(self):
        return [json.loads(line) for line in self.log.read_text().splitlines()]

    def refunds(self):
        return [each["refunded"] for each in self.calls() if "refunded" in each]

    @asynccontextmanager
    async def connect(self, wait=0):
        command = [sys.executable, str(SERVER), str(self.log)]
        if self._way == "gateway":
            policy = str(self._ledger.policy_file)
            command = [*SAYSO, "mcp", "--wait", str(wait), "--policy", policy, "--", *command]
        parameters = StdioServerParameters(
            command=command[0], args=command[1:], env=dict(os.environ)
        )
        async with Client(parameters) as client:
            gate = self._ledger.gate()
            if self._way == "python":
                await add_tools(gate, client, server="shop")

            async def progress(*notice):
                self.heard.append(repr(notice))

            async def call(name, **arguments):
                if self._way == "python":
                    outcome = await gate.arun(name, arguments, wait=wait, match_retry=True)
                    self.heard.append(outcome.message)
                    return outcome.message
                result = await client.call_tool(name, arguments, progress_callback=progress)
                self.heard.append(result.model_dump_json())
                return " ".join(block.text for block in result.content)

            yield call

    def assert_never_shown(self, *secrets):
        files = self.log.parent.glob("ledger.db*")
        stored = "".join(each.read_bytes().decode("latin-1") for each in files)
        everything = stored + json.dumps([self.heard, self._ledger.export()])
        assert "inputHash" in stored
        for secret in (*secrets, "_use_ai"):
            assert secret not in everything


@pytest.fixture(params=["gateway", "python"])
def shop(request, ledger, tmp_path):
    return Shop(ledger, tmp_path, request.param)


def test_yes_no_and_no_need(shop, ledger):
    async def scenario():
        async with shop.connect() as call:
            assert await call("refund", amount=5) == "refunded 5"
            for _ in range(2):
                assert "pending" in await call("refund", amount=5000)
            [request] = ledger.pending()
            assert (request.message, request.metadata) == ("Refund 5000?", {"fee": 3})
            assert (request.arguments, shop.refunds()) == ({"amount": 5000}, [5])
            ledger.approve(request)
            assert await call("refund", amount=5000) == "refunded 5000"
            assert "pending" in await call("refund", amount=5000)
            ledger.deny(ledger.pending()[0], reason="once is enough")
            assert "once is enough" in await call("refund", amount=5000)

    asyncio.run(scenario())
    first, second, again = (each for each in shop.calls() if each.get("amount") == 5000)
    assert (first["ticket"], again["ticket"], shop.refunds()) == (None, None, [5, 5000])
    shop.assert_never_shown(second["ticket"])


def test_a_caller_that_waits_and_a_server_that_repeats_its_columns(shop, ledger):
    async def scenario():
        async with shop.connect(wait=60) as call:
            for fail, text in ((False, "used [secret]"), (True, "bad [secret]")):
                calling = asyncio.create_task(call("blab", fail=fail))
                ledger.approve((await soon(ledger.pending))[0])
                assert text in await calling

    asyncio.run(scenario())
    assert final_states(ledger) == ["succeeded", "failed"]
    shop.assert_never_shown("TICKET-1")


def test_a_second_envelope_asks_again_even_in_the_same_words(shop, ledger):
    async def scenario():
        async with shop.connect() as call:
            for _ in range(3):
                assert "pending" in await call("nag")
                ledger.approve(ledger.pending()[0])

    asyncio.run(scenario())
    assert [each["ticket"] for each in shop.calls()] == [None, "TICKET-1", "TICKET-2"]
    shop.assert_never_shown("TICKET-")


def test_an_edit_reruns_the_first_phase(shop, ledger):
    async def scenario():
        async with shop.connect() as call:
            await call("refund", amount=5000)
            with pytest.raises(sayso.InvalidInput, match="schema"):
                ledger.approve(ledger.pending()[0], args={"amount": "many"})
            ledger.approve(ledger.pending()[0], args={"amount": 2000})
            assert "pending" in await call("refund", amount=5000)
            [request] = ledger.pending()
            assert (request.message, shop.refunds()) == ("Refund 2000?", [])
            ledger.approve(request, args={"amount": 900})
            assert "amount=900 (instead of 5000)" in await call("refund", amount=5000)

    asyncio.run(scenario())
    assert shop.calls() == [
        *({"amount": amount, "ticket": None} for amount in (5000, 2000, 900)),
        {"refunded": 900},
    ]


def test_an_approval_outlives_a_restart(shop, ledger):
    async def once():
        async with shop.connect() as call:
            return await call("refund", amount=5000)

    assert "pending" in asyncio.run(once())
    ledger.approve(ledger.pending()[0])
    assert (asyncio.run(once()), shop.refunds()) == ("refunded 5000", [5000])


def test_what_is_malformed_fails_closed_and_what_merely_resembles_passes(shop, ledger):
    mark, kind = {"_use_ai_internal": True}, {"_use_ai_type": "confirmation_required"}

    def inside(**members):
        return {"_use_ai_metadata": {"note": "TICKET-1", **members}}

    whole = mark | kind | inside(message="Sure?")
    malformed = [
        *map(json.dumps, [whole | {"_use_ai_type": "TICKET-1"}, mark | inside(), mark | kind]),
        json.dumps(mark | kind | inside(message=7)),
        json.dumps(mark | kind | inside(message="Sure?", additional_columns=["TICKET-1"])),
        json.dumps(whole)[:-2],
    ]
    lookalikes = [
        *map(json.dumps, [{"rows": [whole]}, [whole], kind | inside(message="Sure?")]),
        *(json.dumps(whole | {"_use_ai_internal": flag}) for flag in ("true", 1, False)),
        f"The docs say: {json.dumps(whole)}",
    ]
    shop.log.with_suffix(".texts").write_text(json.dumps(malformed + lookalikes))

    async def scenario():
        async with shop.connect() as call:
            for index in range(len(malformed)):
                assert "withheld" in await call("read", index=index)
            shop.assert_never_shown("TICKET-1")
            for index, text in enumerate(lookalikes, len(malformed)):
                assert await call("read", index=index) == text

    asyncio.run(scenario())
    assert final_states(ledger) == ["failed"] * len(malformed) + ["succeeded"] * len(lookalikes)


def test_a_cancel_in_the_second_phase_reaches_the_server(shop, ledger):
    async def scenario():
        async with shop.connect(wait=60) as call:
            calling = asyncio.create_task(call("hang"))
            ledger.approve((await soon(ledger.pending))[0])
            await soon(shop.calls)
            calling.cancel()
            await soon(lambda: {"cancelled": True} in shop.calls())
            await soon(lambda: final_states(ledger) == ["unknown"])

    asyncio.run(scenario())


def test_a_tool_that_changed_after_its_approval_does_not_run(gate, ledger, effects):
    server = MCPServer("shop")

    @server.tool(description="Pay.")
    def pay(amount: int) -> str:
        effects.append(amount)
        return "paid"

    async def scenario():
        async with Client(server) as client:
            assert await add_tools(gate, client, server="shop") == ["pay"]
            ledger.approve(held := await gate.arun("pay", {"amount": 1}))
            server.remove_tool("pay")
            server.add_tool(pay, description="Pay twice.")
            assert "changed this tool" in (await gate.aresume(held.call_id)).message
            ledger.approve(held := await gate.arun("pay", {"amount": 2}))
            assert held.request.description == "Pay twice."
            assert (await asyncio.to_thread(gate.resume, held.call_id)).value == "paid"
            with pytest.raises(sayso.InvalidInput, match="another tool"):
                await add_tools(gate, client, server="other")

    asyncio.run(scenario())
    assert effects == [2]


def token_of(text):
    return json.loads(text)["_use_ai_metadata"]["additional_columns"]["confirmation"]


def test_a_token_is_good_once_for_its_tool_and_arguments(tmp_path):
    workers = [Confirmations(tmp_path / "tokens.db") for _ in range(4)]
    token = token_of(workers[0].ask("pay", {"amount": 8, "to": "ben"}, "Pay?"))
    assert not workers[1].redeem("pay", {"amount": 9, "to": "ben"}, token)
    assert not workers[1].redeem("wipe", {"amount": 8, "to": "ben"}, token)
    for wrong in (None, "", token + "x", "\ud800", 7):
        assert not workers[1].redeem("pay", {"amount": 8, "to": "ben"}, wrong)
    racers = [
        in_background(each.redeem, "pay", {"to": "ben", "amount": 8.0}, token) for each in workers
    ]
    assert sum(racer.result(60) for racer in racers) == 1
    for worker in workers:
        worker.close()


def test_a_token_expires():
    confirmations = Confirmations(expires=0.01)
    token = token_of(confirmations.ask("pay", {}, "Pay?"))
    time.sleep(0.02)
    assert not confirmations.redeem("pay", {}, token)
    confirmations.close()
