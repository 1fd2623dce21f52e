"""The official client, through `sayso mcp`, to the official filesystem server."""

import asyncio
import json
import os

import pytest
from mcp import Client, StdioServerParameters

from tests.mcp.support import official
from tests.support import SAYSO, sayso_command, soon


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
    server = official("server-filesystem")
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


def test_reads_pass_once_accepted_and_writes_wait_for_a_person(ledger, connect, files, monkeypatch):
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
            first_read = asyncio.create_task(client.call_tool("list_allowed_directories", {}))
            [request] = await soon(ledger.pending)
            assert "- read_text_file\n" in request.details["text"]
            ledger.approve(request)
            await first_read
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
    if token := ledger.person_options("auditor").get("token"):
        monkeypatch.setenv("SAYSO_TOKEN", token)
    assert "Verified 5 receipts" in sayso_command("verify").stdout


def test_an_edit_shows_as_a_diff_of_the_real_file_and_is_checked_again(ledger, connect, files):
    notes = files / "notes.txt"

    async def edit(client):
        edits = [{"oldText": "hello", "newText": "goodbye"}]
        return await client.call_tool("edit_file", {"path": "notes.txt", "edits": edits})

    async def main():
        async with connect("--wait", "0") as client:
            assert "Call again" in (await edit(client)).content[0].text
        [request] = ledger.pending()
        assert request.details["type"] == "diff"
        assert "goodbye" in json.dumps(request.details)
        ledger.approve(request)
        notes.write_text("hello, world")
        async with connect("--wait", "0") as client:
            assert "the preview changed" in (await edit(client)).content[0].text
            [again] = ledger.pending()
            assert "goodbye, world" in json.dumps(again.details)
            ledger.approve(again)
            assert not (await edit(client)).is_error

    asyncio.run(main())
    assert notes.read_text() == "goodbye, world"
