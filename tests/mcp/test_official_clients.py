"""The official Python and TypeScript clients, through the gateway, to the official servers."""

import asyncio
import json
import os
import subprocess
import sys
import time
from contextlib import asynccontextmanager, contextmanager

import httpx2
import mcp_types as types
import psutil
import pytest
from mcp import Client, MCPError, StdioServerParameters
from mcp.client.streamable_http import streamable_http_client

from tests.mcp.support import TOKEN, listening, official, states
from tests.support import ROOT, SAYSO, eventually, soon
from tests.support.internals import starter_policy

GIT_SERVER = ["uv", "tool", "run", "mcp-server-git==2026.10.19"]
BEARER = ["--header", f"Authorization: Bearer {TOKEN}"]
PERSON_TAKES = float(os.environ.get("PERSON_TAKES", 0))  # seconds; try 60

pytestmark = pytest.mark.filterwarnings("ignore:.*deprecated as of 2026")


def gated(*arguments):
    return [*SAYSO, "mcp", *map(str, arguments)]


@asynccontextmanager
async def python_client(target, **options):
    """`target` is a command or a URL."""
    async with httpx2.AsyncClient(headers={"authorization": f"Bearer {TOKEN}"}, timeout=60) as http:
        if isinstance(target, str):
            server = streamable_http_client(target, http_client=http)
        else:
            server = StdioServerParameters(command=target[0], args=target[1:], env=dict(os.environ))
        async with Client(server, **options) as client:
            yield client


class TypeScript:
    def __init__(self, process):
        self.process = process
        self.version = self.answer().get("version")

    def send(self, name, args, **options):
        print(
            json.dumps({"name": name, "args": args, **options}), file=self.process.stdin, flush=True
        )

    def answer(self):
        return json.loads(self.process.stdout.readline())

    def call(self, name, args, **options):
        self.send(name, args, **options)
        return self.answer()


@contextmanager
def typescript_client(package, target):
    official("sdk")
    with subprocess.Popen(
        ["node", ROOT / "tests/node/clients.mjs", package, json.dumps(target)],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        text=True,
        env=os.environ | {"SAYSO_MCP_TOKEN": TOKEN},
    ) as process:
        try:
            yield TypeScript(process)
        except BaseException:
            process.kill()
            raise


def text(result):
    return " ".join(block["text"] for block in result["content"])


def test_a_client_with_a_short_timeout_gets_one_execution_after_a_restart(ledger, tmp_path):
    counter = tmp_path / "counter"
    counter.write_text("x")
    command = gated("--", "node", official("server-filesystem"), tmp_path)
    append = "edit_file", {"path": str(counter), "edits": [{"oldText": "x", "newText": "xx"}]}

    with typescript_client("sdk", command) as client:
        asked_at = time.monotonic()
        assert "timed out" in client.call(*append, timeout=2000)["raised"]
        eventually(lambda: "content" in client.call(*append, timeout=2000))  # "pending", in time
        [gateway] = psutil.Process(client.process.pid).children()
        gateway.kill()
    [request] = ledger.pending()
    with typescript_client("client", command) as client:
        while time.monotonic() < asked_at + PERSON_TAKES:
            client.call(*append, timeout=2000)
        ledger.approve(request)
        assert counter.read_text() == "x"
        assert "+xx" in client.call(*append, timeout=2000)["structuredContent"]["content"]
    assert (counter.read_text(), states(ledger)) == ("xx", ["succeeded"])


def test_the_everything_server_is_the_same_through_the_gateway(ledger):
    async def sample(context, params):
        content = types.TextContent(type="text", text="a sampled answer")
        return types.CreateMessageResult(role="assistant", content=content, model="scripted")

    async def elicit(context, params):
        return types.ElicitResult(action="accept", content={"name": "Ana"})

    async def roots(context):
        return types.ListRootsResult(roots=[types.Root(uri="file:///srv/a-root")])

    async def tour(target):
        heard, progress = [], []

        async def hear(message):
            heard.append(message.method)

        async def advance(*notice):
            progress.append(notice)

        callbacks = {"sampling_callback": sample, "elicitation_callback": elicit}
        async with python_client(
            target, **callbacks, list_roots_callback=roots, message_handler=hear
        ) as client:
            await soon(lambda: "notifications/message" in heard)  # it has fetched the roots
            resources = await client.list_resources()
            said = [
                client.server_info,
                client.server_capabilities,
                resources,
                await client.list_tools(),
                await client.read_resource(resources.resources[0].uri),
                await client.get_prompt("simple-prompt"),
                await client.call_tool("get-structured-content", {"location": "Chicago"}),
                await client.call_tool("get-roots-list", {}),
                await client.call_tool("trigger-sampling-request", {"prompt": "Hello?"}),
                await client.call_tool("trigger-elicitation-request", {}),
                await client.call_tool(
                    "trigger-long-running-operation",
                    {"duration": 0.2, "steps": 4},
                    progress_callback=advance,
                ),
            ]
        return [each.model_dump() for each in said], progress[:3], "notifications/message" in heard

    server = ["node", official("server-everything")]
    ledger.set_policy('default = "allow"')
    flags = ["--policy", ledger.policy_file]
    straight = asyncio.run(tour(server))
    assert all(words in str(straight) for words in ("a sampled answer", "Ana", "a-root"))
    with listening(*flags, "--", *server) as gateway:
        assert asyncio.run(tour(gated(*flags, "--", *server))) == straight
        assert asyncio.run(tour(gated(*flags, "--upstream", gateway.url, *BEARER))) == straight


def test_a_held_call_is_a_task_whether_or_not_the_server_has_tasks(ledger):
    with (
        listening("--", "node", official("server-everything")) as gateway,
        typescript_client("sdk", gateway.url) as client,
    ):
        client.send("toggle-simulated-logging", {}, asTask=True)
        ledger.deny(eventually(ledger.pending)[0], reason="too noisy")
        assert "too noisy" in text(client.answer())

        client.send("simulate-research-query", {"topic": "python", "ambiguous": True}, asTask=True)
        ledger.approve(eventually(ledger.pending)[0])
        report = client.answer()
        assert ("snake" in text(report), report["seen"][0]) == (True, "working")
    assert states(ledger) == ["denied", "succeeded"]


def test_both_clients_commit_to_git_only_when_approved(ledger, tmp_path):
    def git(*arguments):
        return subprocess.check_output(["git", "-C", tmp_path, *arguments], text=True)

    def staged(name):
        (tmp_path / name).write_text(name)
        git("add", name)
        return "git_commit", {"repo_path": str(tmp_path), "message": name}

    async def from_python(url, mode):
        async with python_client(url, mode=mode) as client:
            assert (client.protocol_version == "2026-07-28") == (mode == "auto")
            commit = staged(mode)
            status = await client.call_tool("git_status", {"repo_path": str(tmp_path)})
            assert mode in status.content[0].text
            with pytest.raises(MCPError, match="timed out"):
                await client.call_tool(*commit, read_timeout_seconds=0.5)
            [request] = await soon(ledger.pending)
            retry = asyncio.create_task(client.call_tool(*commit))
            await asyncio.sleep(0.2)
            ledger.approve(request)
            assert not (await retry).is_error

    git("init", "--quiet")
    ledger.set_policy('[[rule]]\ntool = "git_status"\neffect = "allow"')
    with listening(
        "--name", "git", "--policy", ledger.policy_file, "--", *GIT_SERVER, "--repository", tmp_path
    ) as gateway:
        for mode in ("auto", "legacy"):
            asyncio.run(from_python(gateway.url, mode))
        with typescript_client("client", gateway.url) as client:
            assert client.version == "2026-07-28"
            commit = staged("typescript")
            for answer in (ledger.deny, ledger.approve):
                client.send(*commit)
                answer(eventually(ledger.pending)[0])
                assert bool(client.answer().get("isError")) == (answer == ledger.deny)
    assert git("log", "--format=%s").split() == ["typescript", "legacy", "auto"]


def test_a_commit_shows_what_is_staged_and_asks_again_when_that_changes(ledger, tmp_path):
    repository = tmp_path / "repository"

    def git(*arguments):
        return subprocess.check_output(["git", "-C", repository, *arguments], text=True)

    def stage(name, text):
        (repository / name).write_text(text)
        git("add", name)

    def approve():
        [request] = ledger.pending()
        ledger.approve(request)
        return {file["name"]: file["hunks"].split("\n")[1:] for file in request.details["files"]}

    async def scenario():
        async with python_client(gated("--wait", "0", "--", *GIT_SERVER)) as client:

            async def commits(message):
                arguments = {"repo_path": str(repository), "message": message}
                return not (await client.call_tool("git_commit", arguments)).is_error

            stage("a.txt", "one\n")
            assert (await commits("first"), approve()) == (False, {"a.txt": ["+one"]})
            stage("b.txt", "two\n")
            assert not await commits("first")
            assert approve() == {"a.txt": ["+one"], "b.txt": ["+two"]}
            assert await commits("first")

            stage("a.txt", "three\n")
            assert (await commits("second"), approve()) == (False, {"a.txt": ["-one", "+three"]})
            git("switch", "--quiet", "--create", "release")
            assert not await commits("second")

    repository.mkdir()
    git("init", "--quiet")
    asyncio.run(scenario())
    assert git("log", "--all", "--format=%s").split() == ["first"]


def test_with_the_starter_one_yes_lets_the_git_server_read(ledger, tmp_path):
    async def scenario():
        flags = ["--wait", "0", "--policy", ledger.policy_file]
        async with python_client(gated(*flags, "--", *GIT_SERVER, "-r", repository)) as client:

            async def runs(name):
                return not (await client.call_tool(name, {"repo_path": str(repository)})).is_error

            assert not await runs("git_status")
            [request] = ledger.pending()
            assert "- git_log\n" in request.details["text"]
            ledger.approve(request)
            return [await runs(name) for name in ("git_status", "git_diff_staged", "git_reset")]

    repository = tmp_path / "repository"
    subprocess.run(["git", "init", "--quiet", repository], check=True)
    ledger.set_policy(starter_policy())
    assert asyncio.run(scenario()) == [True, True, False]


@pytest.mark.parametrize("mode", ["auto", "legacy"])
def test_an_approval_belongs_to_the_client_that_asked(ledger, tmp_path, mode):
    async def runs(client):
        return not (await client.call_tool("refund", {"order": 7})).is_error

    async def scenario(url):
        async with python_client(url, mode=mode) as asker, python_client(url, mode=mode) as other:
            assert not await runs(asker)
            ledger.approve(ledger.pending()[0])
            assert [await runs(other), await runs(asker)] == [False, True]
            ledger.deny(ledger.pending()[0])
        for is_back in (False, True):
            async with python_client(f"{url}?client=desk", mode=mode) as named:
                assert await runs(named) == is_back
            for request in ledger.pending():
                ledger.approve(request)

    bank = [sys.executable, ROOT / "tests/adapters/bank_server.py", tmp_path / "effects"]
    with listening("--wait", "0", "--", *bank) as gateway:
        asyncio.run(scenario(gateway.url))
    assert (tmp_path / "effects").read_text() == "refund 7\n" * 2


def test_the_python_client_follows_a_link_and_then_the_servers_rounds(
    ledger, sdk_server, monkeypatch
):
    monkeypatch.setenv("SAYSO_PUBLIC_URL", "https://sayso.example")
    shown = []

    async def elicit(context, params):
        shown.append(params.mode)
        if params.mode == "url":
            ledger.approve(params.url.rpartition("/")[2])
            return types.ElicitResult(action="accept")
        return types.ElicitResult(action="accept", content={"name": "Ana"})

    async def main():
        command = gated("--upstream", sdk_server.url)
        async with python_client(command, elicitation_callback=elicit) as client:
            return await client.call_tool("test_input_required_result_multi_round", {})

    assert "state-ok" in asyncio.run(main()).content[0].text
    assert (shown, states(ledger)) == (["url", "form", "form"], ["succeeded"])
