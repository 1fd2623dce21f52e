"""A real MCP server's tools, in every adapter and through `add_tools`."""

import asyncio
import contextlib
import sys
from pathlib import Path

import pytest
from mcp import Client

from sayso.mcp import add_tools
from sayso.testing import Approver, approve
from tests.adapters.drivers import Use
from tests.adapters.test_contract import FIVE, only, states
from tests.mcp.support import serving


@pytest.fixture(params=FIVE)
def framework(request):
    return request.param


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    log = tmp_path_factory.mktemp("bank") / "effects"
    with serving(sys.executable, Path(__file__).with_name("bank_server.py"), log, "http") as server:
        server.log = log
        yield server


@pytest.fixture
def refunds(server, ledger):
    server.log.write_text("")
    ledger.set_policy('[[rule]]\ntool = "refund"\neffect = "allow"')
    return lambda: server.log.read_text().splitlines()


def test_a_call_that_a_proxy_gives_up_on_is_unknown(job, ledger, server, refunds):
    agent = job([Use("refund", {"order": 504})], server=server.url)
    agent.run()
    assert (refunds(), states(ledger, "refund")) == (["refund 504"], ["unknown"])
    assert "Do not call it again" in agent.told


def test_a_call_whose_connection_drops_is_unknown(job, ledger, server, refunds):
    with contextlib.suppress(Exception):  # some clients end their session, and the run with it
        job([Use("refund", {"order": 200})], server=server.url).run()
    assert (refunds(), states(ledger, "refund")) == (["refund 200"], ["unknown"])


def test_a_call_whose_tool_says_that_it_failed_is_failed(job, ledger, server, refunds):
    agent = job([Use("refund", {"order": -1})], server=server.url)
    agent.run()
    assert (refunds(), states(ledger, "refund")) == ([], ["failed"])
    assert "no such order" in agent.told


@only(["openai_agents", "adk", "pydantic_ai"])  # the others never act on a server's hint
def test_a_read_only_tool_asks_once(job, gate, server):
    agent = job([Use("balance", {})], [Use("balance", {}, "c1")], server=server.url, pause=True)
    assert agent.run() == "paused"
    with Approver(gate, approve()) as approver:
        assert gate.ready(agent.chat, wait=60)
    assert "- balance\n" in approver.requests[0].details["text"]
    assert (agent.resume(), agent.told.count("balance 12") >= 2) == ("done", True)


@pytest.mark.parametrize(("order", "state"), [(504, "unknown"), (-1, "failed")])
def test_add_tools_tells_a_lost_reply_from_a_failure(gate, server, refunds, order, state):
    async def scenario():
        async with Client(server.url) as client:
            await add_tools(gate, client, server="bank")
            return await gate.arun("refund", {"order": order})

    assert (asyncio.run(scenario()).state, len(refunds())) == (state, int(order > 0))


def test_add_tools_asks_once_about_read_only_tools(gate, ledger, server):
    async def scenario():
        async with Client(server.url) as client:
            await add_tools(gate, client, server="bank")
            first = await gate.arun("balance", {})
            ledger.approve(first.request)
            return [first, await gate.aresume(first.call_id), await gate.arun("balance", {})]

    assert [each.state for each in asyncio.run(scenario())] == ["pending", "succeeded", "succeeded"]
