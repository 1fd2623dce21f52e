"""Gateways as real processes, and a client that writes the protocol by hand."""

import json
import os
import re
import subprocess
import sys
import tempfile
from contextlib import contextmanager
from pathlib import Path

from tests.support import ROOT, SAYSO, eventually
from tests.support.node import node_modules

HERE = Path(__file__).parent
SCRIPTED = [sys.executable, "-S", str(HERE / "scripted_server.py")]
TOKEN = "a-token-for-tests-only"
META = "io.modelcontextprotocol/"


def official(package):
    """The script of an official npm package."""
    modules = node_modules(ROOT / "tests/node")
    return str(modules / "@modelcontextprotocol" / package / "dist/index.js")


def stateless(**capabilities):
    return {f"{META}protocolVersion": "2026-07-28", f"{META}clientCapabilities": capabilities}


def states(ledger):
    return [entry["state"] for entry in ledger.export() if entry["type"] == "receipt"]


@contextmanager
def serving(*command, **environment):
    """Start a program that prints its URL. Gives its process, with `url` and `output()`."""
    with tempfile.TemporaryDirectory() as folder, Path(folder, "log").open("w") as log:
        process = subprocess.Popen(
            list(map(str, command)),
            stdin=subprocess.DEVNULL,
            stdout=log,
            stderr=log,
            env=os.environ | environment,
        )
        process.output = Path(log.name).read_text

        def announced():
            assert process.poll() is None, process.output()
            return re.search(r"http://127\.0\.0\.1:\d+/mcp", process.output())

        try:
            process.url = eventually(announced, 90)[0]
            yield process
        finally:
            process.terminate()
            try:
                process.wait(30)
            finally:
                process.kill()


@contextmanager
def listening(*arguments):
    with serving(*SAYSO, "mcp", "--listen", "0", *arguments, SAYSO_MCP_TOKEN=TOKEN) as gateway:
        yield gateway
        gateway.terminate()
        status = gateway.wait(30)
        assert (status, "Traceback" in gateway.output()) == (0, False), gateway.output()


class Client:
    """`log` is where the scripted server writes what it gets."""

    def __init__(self, arguments, log=None):
        self._log = log
        self.process = subprocess.Popen(
            [*SAYSO, "mcp", *map(str, arguments)],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
        )

    def write(self, line):
        self.process.stdin.write(line.encode() + b"\n")
        self.process.stdin.flush()

    def send(self, method, id=None, **params):
        message = {"jsonrpc": "2.0", "method": method, "params": params}
        self.write(json.dumps(message if id is None else message | {"id": id}))

    def call(self, id, name, **arguments):
        self.send("tools/call", id, name=name, arguments=arguments)

    def read(self):
        return json.loads(self.process.stdout.readline())

    def reply(self, request, **result):
        self.write(json.dumps({"jsonrpc": "2.0", "id": request["id"], "result": result}))

    def ask(self, method, **params):
        self.send(method, "asked", **params)
        reply = self.read()
        assert reply["id"] == "asked"
        return reply.get("result", reply)

    def shake_hands(self, version="2025-11-25", **capabilities):
        client = {"name": "test", "version": "1"}
        said = self.ask(
            "initialize", protocolVersion=version, capabilities=capabilities, clientInfo=client
        )
        self.send("notifications/initialized")
        return said

    def text(self):
        result = self.read()["result"]
        assert result["isError"]
        return result["content"][0]["text"]

    def sync(self):
        """Return once the server has had all that was relayed before."""
        self.send("test/say", line='{"method": "synced"}')
        assert self.read() == {"method": "synced"}

    def received(self):
        return self._log.read_text().splitlines()

    def calls(self):
        messages = map(json.loads, self.received())
        return [each["params"] for each in messages if each.get("method") == "tools/call"]

    def ran(self):
        return [call["name"] for call in self.calls()]

    def close(self):
        return self.process.communicate(timeout=60)[1].decode()
