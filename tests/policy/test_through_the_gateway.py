"""The starter policy and a file's diff, between the official client and filesystem server."""

import asyncio
import os

from mcp import Client, StdioServerParameters

from sayso._policy.file.starter import starter_policy
from tests.support import ROOT, SAYSO, sayso_command
from tests.support.node import node_modules

SERVER = "@modelcontextprotocol/server-filesystem/dist/index.js"


def test_reads_pass_and_an_edit_is_bound_to_its_file(ledger, tmp_path):
    ledger.set_policy(starter_policy())
    (notes := tmp_path / "notes.txt").write_text("milk\neggs\n")
    server = ["node", str(node_modules(ROOT / "tests/node") / SERVER), str(tmp_path)]
    flags = ["--wait", "0", "--policy", str(ledger.policy_file)]
    gateway = StdioServerParameters(
        command=SAYSO[0], args=[*SAYSO[1:], "mcp", *flags, "--", *server], env=dict(os.environ)
    )
    edit = {"path": "notes.txt", "edits": [{"oldText": "milk", "newText": "tea"}]}

    def approve_what_shows(text, *flags):
        [request] = ledger.pending()
        assert text in sayso_command("show", request.id).stdout
        sayso_command("approve", request.id, *flags)

    async def session():
        async with Client(gateway) as client:

            async def call(name, arguments):
                return (await client.call_tool(name, arguments)).content[0].text

            assert await call("read_text_file", {"path": "notes.txt"}) == "milk\neggs\n"
            assert "policy forbids" in await call("read_text_file", {"path": "ledger.db.key"})
            await call("edit_file", edit)
            approve_what_shows("│ -milk\n  │ +tea\n")
            notes.write_text("milk\nbread\n")
            await call("edit_file", edit)
            assert notes.read_text() == "milk\nbread\n"
            approve_what_shows("│ -eggs\n  │ +bread\n", "--always")
            await call("write_file", {"path": "new.txt", "content": "one"})
            await call("edit_file", edit)

    asyncio.run(session())
    assert notes.read_text() == "tea\nbread\n"

    with ledger.connect() as connection:
        sayso_command("undo", connection.calls.list(limit=2)[1].id, "--yes")
    assert notes.read_text() == "milk\nbread\n"
    assert (tmp_path / "new.txt").read_text() == "one"
