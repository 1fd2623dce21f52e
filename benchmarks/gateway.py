"""The MCP gateway before the official everything server, beside no proxy, `cat` and fastmcp's.

python benchmarks/gateway.py [relay] [signed_in] [memory]; QUICK=1 takes a tenth of the samples.
"""

import asyncio
import json
import os
import statistics
import subprocess
import sys
import time
from contextlib import AsyncExitStack, ExitStack, closing
from pathlib import Path

import httpx2
import psutil
from mcp import Client, StdioServerParameters
from report import Report

import sayso

sys.path.append(str(Path(__file__).parents[1]))
from tests.mcp.bank import BROWSER, Bank
from tests.mcp.support import HERE, TOKEN, listening, official, serving

ROUNDS, BATCH = 4 if os.environ.get("QUICK") else 40, 25
SERVER = ["node", official("server-everything")]
FASTMCP = """
import sys
from fastmcp.client.transports import StdioTransport
from fastmcp.server import create_proxy
create_proxy(StdioTransport(sys.argv[1], sys.argv[2:])).run(show_banner=False, log_level="ERROR")
"""
PROMPT = "prompts/get", {"name": "simple-prompt"}
ECHO = "tools/call", {"name": "echo", "arguments": {"message": "hello"}}
HELLO = {
    "protocolVersion": "2025-11-25",
    "capabilities": {},
    "clientInfo": {"name": "benchmark", "version": "1"},
}


def commands(folder):
    os.environ.update(
        XDG_DATA_HOME=str(folder), XDG_CONFIG_HOME=str(folder), FASTMCP_CHECK_FOR_UPDATES="off"
    )
    os.environ.pop("SAYSO_URL", None)
    policy = Path(folder, "echo.toml")
    policy.write_text('[[rule]]\ntool = "echo"\neffect = "allow"')
    os.environ["SAYSO_POLICY"] = str(policy)
    fastmcp = ["uv", "tool", "run", "--from", "fastmcp==4.2.10", "python", "-c", FASTMCP]
    return {
        "direct": SERVER,
        "cat": ["sh", "-c", 'cat | "$@" | cat', "sh", *SERVER],
        "Sayso": [sys.executable, "-m", "sayso", "mcp", "--", *SERVER],
        "fastmcp": [*fastmcp, *SERVER],
    }


class BareClient:
    """It does nothing but write and read lines, so that a proxy's cost shows in full."""

    def __init__(self, command):
        self.process = subprocess.Popen(
            command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL
        )
        self._id = 0
        self.ask("initialize", HELLO)
        self._write(method="notifications/initialized")

    def send(self, method, params):
        self._id += 1
        self._write(id=self._id, method=method, params=params)

    def ask(self, method, params):
        self.send(method, params)
        while (reply := json.loads(self.process.stdout.readline())).get("id") != self._id:
            pass
        assert not reply["result"].get("isError"), reply

    def _write(self, **message):
        self.process.stdin.write(json.dumps({"jsonrpc": "2.0", **message}).encode() + b"\n")
        self.process.stdin.flush()

    def close(self):
        self.process.communicate()


async def medians(actions):
    """Milliseconds for each action. They take turns, after a round that warms them up."""
    times = {name: [] for name in actions}
    for _ in range(ROUNDS + 1):
        for name, action in actions.items():
            for _ in range(BATCH):
                start = time.perf_counter()
                if waiting := action():
                    await waiting
                times[name].append(time.perf_counter() - start)
    return {name: statistics.median(each[BATCH:]) * 1000 for name, each in times.items()}


async def measure(folder):
    actions, contenders = {}, commands(folder)
    async with AsyncExitStack() as stack:
        for name, command in contenders.items():
            bare = stack.enter_context(closing(BareClient(command)))
            server = StdioServerParameters(
                command=command[0], args=command[1:], env=dict(os.environ)
            )
            client = await stack.enter_async_context(Client(server, mode="legacy"))
            actions[name, "official"] = lambda client=client: client.get_prompt("simple-prompt")
            actions[name, "bare"] = lambda bare=bare: bare.ask(*PROMPT)
            actions[name, "call"] = lambda bare=bare: bare.ask(*ECHO)
        gate = stack.enter_context(closing(sayso.Gate(f"sqlite:///{folder}/bare.db")))

        @gate.tool(ask=False)
        def echo(message: str) -> None:
            pass

        @gate.tool(ask=False)
        def call_the_server(message: str) -> None:
            actions["direct", "call"]()

        actions["gate"] = lambda: echo("hello")
        actions["around"] = lambda: call_the_server("hello")
        return contenders, await medians(actions)


def relay(folder, report):
    contenders, ms = asyncio.run(measure(folder))
    report.table(
        ("Median ms", "A message, official client", "A message, bare client", "An allowed call"),
        [(n, ms[n, "official"], ms[n, "bare"], ms[n, "call"]) for n in contenders]
        + [("the gate alone", "", "", ms["gate"])]
        + [("the gate around a direct call", "", "", ms["around"])],
    )
    for client in ("official", "bare"):
        ours = ms["Sayso", client]
        report.target(f"A message, {client} client / direct", ours / ms["direct", client], 2)
        report.target(f"A message, {client} client / fastmcp", ours / ms["fastmcp", client], 0.2)
    added = ms["Sayso", "call"] - ms["direct", "call"]
    report.target("What an allowed call adds / the gate alone", added / ms["gate"], 2)


def signed_in(folder, report):
    """Two gateways before one server that wants OAuth. One has its token as a fixed header."""
    commands(folder)
    os.environ["BROWSER"] = BROWSER
    gateway = [sys.executable, "-m", "sayso", "mcp"]
    with ExitStack() as stack:
        bank = Bank(stack.enter_context(serving(sys.executable, HERE / "oauth_server.py")).url)
        subprocess.run([*gateway, "login", bank.url], check=True, capture_output=True)
        fixed = ["--header", f"Authorization: Bearer {bank.get('issued')[0]}"]
        actions = {}
        for name, flags in {"A fixed header": fixed, "Signed in": []}.items():
            client = BareClient([*gateway, "--upstream", bank.url, *flags])
            stack.callback(client.close)
            actions[name] = lambda client=client: client.ask("ping", {})
        ms = asyncio.run(medians(actions))
    report.table(("A relayed message", "Median ms"), list(ms.items()))
    report.target("Signed in / a fixed header", ms["Signed in"] / ms["A fixed header"], 1.1)


def memory(folder, report):
    """Resident megabytes of the gateway's own process, after calls and with many held."""
    command, calls = commands(folder)["Sayso"], ROUNDS * BATCH
    held = [
        ("tools/call", {"name": "get-sum", "arguments": {"a": n, "b": 1}})
        for n in range(calls // 5)
    ]

    def resident(process):
        return psutil.Process(process.pid).memory_info().rss / 1e6

    with ExitStack() as stack:
        gate = stack.enter_context(closing(sayso.Gate()))
        client = stack.enter_context(closing(BareClient(command)))
        for _ in range(calls):
            client.ask(*ECHO)
        for request in held:
            client.send(*request)
        while len(gate.pending()) < len(held):
            time.sleep(0.1)
        report.target(f"MB on stdio, {len(held)} calls held", resident(client.process), 100)

        inner = stack.enter_context(listening("--", *SERVER))
        bearer = f"Bearer {TOKEN}"
        outer = stack.enter_context(
            listening("--upstream", inner.url, "--header", f"Authorization: {bearer}")
        )
        http = stack.enter_context(httpx2.Client(headers={"authorization": bearer}, timeout=60))

        def post(number, method, params):
            body = {"jsonrpc": "2.0", "id": number, "method": method, "params": params}
            return http.post(outer.url, json=body).raise_for_status()

        http.headers["mcp-session-id"] = post(0, "initialize", HELLO).headers["mcp-session-id"]
        for number in range(1, calls // 2):
            assert "Echo: hello" in post(number, *ECHO).text
        report.target("MB with HTTP on both sides", resident(outer), 100)


if __name__ == "__main__":
    Report.run([relay, signed_in, memory])
