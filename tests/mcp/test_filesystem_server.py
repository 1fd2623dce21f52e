"""The official client, through `sayso mcp`, to the official filesystem server."""

import asyncio
import json
import os

import pytest
from mcp import Client, StdioServerParameters

from tests.support import ROOT, SAYSO, sayso_command, soon
from tests.support.node import node_modules


@pytest.fixture(params=["sqlite", "server on postgres"])
def ledger(request, open_ledger):
    return open_ledger(request.param)


@pytest.fixture
def files(tmp_path):
    folder = tmp_path / "files"
    folder.mkdir()
    (folder / "notes.txt").write_text("hello")
    return folder


@pytest.fixture
def connect(ledger, files, monkeypatch):
    server = (
        node_modules(ROOT / "tests/node") / "@modelcontextprotocol/server-filesystem/dist/index.js"
    )

    environment = dict(os.environ)
    if token := ledger.agent_options("default").get("token"):
        environment["SAYSO_TOKEN"] = token
        monkeypatch.setenv("SAYSO_TOKEN", ledger.person_options("ana")["token"])

    def connect(*flags):
        arguments = [*SAYSO[1:], "mcp", *flags, "--", "node", str(server), str(files)]
        return Client(StdioServerParameters(command=SAYSO[0], args=arguments, env=environment))

    return connect


async def in_another_terminal(*arguments):
    return (await asyncio.to_thread(sayso_command, *arguments)).stdout


def test_reads_pass_and_writes_wait_for_a_person(ledger, connect, files):
    target = files / "plan.txt"

    async def write(client, content, *answer):
        writing = asyncio.create_task(
            client.call_tool("write_file", {"path": str(target), "content": content})
        )
        await soon(ledger.pending)
        [request] = json.loads(await in_another_terminal("list", "--json"))
        assert (request["name"], request["server"]) == ("write_file", "server-filesystem")
        read = await client.call_tool("read_text_file", {"path": str(files / "notes.txt")})
        assert (read.content[0].text, target.exists()) == ("hello", False)
        await in_another_terminal(answer[0], request["id"][:8], *answer[1:])
        return await writing

    async def main():
        async with connect() as client:
            assert len((await client.list_tools()).tools) == 14
            assert not (await write(client, "yes", "approve")).is_error
            assert target.read_text() == "yes"
            target.unlink()  # so that a second write would show

            denied = await write(client, "yes", "deny", "--reason", "use staging")
            assert denied.is_error
            assert "use staging" in denied.content[0].text

    asyncio.run(main())
    assert not target.exists()
    calls = json.loads(sayso_command("log", "--json").stdout)
    assert [call["state"] for call in calls if call["name"] == "write_file"] == [
        "succeeded",
        "denied",
    ]
    assert "Verified 4 receipts" in sayso_command("verify").stdout


def test_a_retry_after_a_restart_finds_the_request_and_runs_the_edit(ledger, connect, files):
    async def write():
        async with connect("--wait", "0.2") as client:
            return await client.call_tool(
                "write_file", {"path": str(files / "a"), "content": "draft"}
            )

    for _ in range(2):
        text = asyncio.run(write()).content[0].text
        assert "pending" in text
        assert "Call again" in text
    [request] = ledger.pending()
    ledger.approve(request, args={"content": "final"})
    result = asyncio.run(write())
    assert (result.is_error, (files / "a").read_text()) == (False, "final")
    assert 'ran with content="final"' in result.content[-1].text
