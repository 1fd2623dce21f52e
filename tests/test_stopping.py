"""Ctrl-C ends each server with no traceback, while its clients are waiting on it."""

import os
import re
import signal
import subprocess
import sys
import time
from contextlib import contextmanager, suppress

import httpx2
import pytest

from tests.mcp.support import SCRIPTED, TOKEN
from tests.support import ROOT, SAYSO, eventually, in_background
from tests.support.servers import ServedLedger


@pytest.fixture
def interrupted(tmp_path):
    """Start a server and give its output. Afterwards, press Ctrl-C as a terminal does."""

    @contextmanager
    def interrupted(*command, presses=1):
        log = tmp_path / "output"
        with log.open("w") as output:
            server = subprocess.Popen(
                command, stdin=subprocess.DEVNULL, stdout=output, stderr=output, process_group=0
            )
        try:
            yield eventually(lambda: re.search(r"http://127\.0\.0\.1:\d+", log.read_text()), 90)[0]
            time.sleep(0.5)  # so that the last request has arrived
            for _ in range(presses):
                os.killpg(server.pid, signal.SIGINT)
                time.sleep(0.05)
            status = server.wait(30)
        finally:
            server.kill()
            server.wait()
        assert "Traceback" not in log.read_text(), log.read_text()
        assert status in (0, 130, -signal.SIGINT), log.read_text()

    return interrupted


def keep_open(method, url, **options):
    def wait():
        with suppress(httpx2.HTTPError):
            return httpx2.request(method, url, timeout=60, **options).status_code

    return in_background(wait)


@pytest.mark.parametrize("presses", [1, 2])
def test_serve(interrupted, tmp_path, presses):
    ledger = ServedLedger(f"sqlite:///{tmp_path}/ledger.db", tmp_path)
    agent = {"Authorization": f"Bearer {ledger.token('bot', 'agent')}"}
    command = [*SAYSO, "serve", "--url", ledger.database, "--port", "0"]
    with interrupted(*command, presses=presses) as url:
        api = f"{url}/api/v1"
        call = httpx2.post(f"{api}/calls", json={"name": "pay"}, headers=agent, timeout=60).json()
        keep_open("GET", f"{api}/events", headers=agent)
        waiting = keep_open("GET", f"{api}/calls/{call['id']}?wait=60", headers=agent)
    assert presses == 2 or waiting.result(30) == 200


def test_the_demo(interrupted, ledger):
    with interrupted(*SAYSO, "demo", "--web") as url:
        httpx2.get(f"{url}/api/v1/health", timeout=60)
        time.sleep(1)  # its agent holds its first calls


def test_the_mcp_gateway(interrupted, ledger, monkeypatch, tmp_path):
    monkeypatch.setenv("SAYSO_MCP_TOKEN", TOKEN)
    with interrupted(*SAYSO, "mcp", "--listen", "0", "--", *SCRIPTED, tmp_path / "log") as url:
        headers = {"authorization": f"Bearer {TOKEN}"}
        hello = {"protocolVersion": "2025-11-25", "capabilities": {}}
        body = {"jsonrpc": "2.0", "id": 1, "method": "initialize", "params": hello}
        reply = httpx2.post(f"{url}/mcp", json=body, headers=headers, timeout=60)
        headers["mcp-session-id"] = reply.headers["mcp-session-id"]
        body |= {"id": 2, "method": "tools/call", "params": {"name": "write", "arguments": {}}}
        keep_open("POST", f"{url}/mcp", json=body, headers=headers)
        eventually(ledger.pending)


def test_a_chat_server(interrupted, ledger, gate, tmp_path):
    gate.pause()
    bank = [sys.executable, ROOT / "examples/bank/app.py", "--port=0", "--data", tmp_path]
    with interrupted(*bank) as url:
        said = {"role": "user", "parts": [{"type": "text", "text": "Send $5 to Ben"}]}
        turn = keep_open("POST", f"{url}/api/chat", json={"id": "t1", "messages": [said]})
        token = httpx2.post(f"{url}/api/chats/t1/token", timeout=60).json()
        sync = {"url": f"{url}/sayso/sync", "headers": {"authorization": f"Bearer {token}"}}
        eventually(lambda: httpx2.post(**sync, json={}, timeout=60).json()["paused"])
        seen = httpx2.post(**sync, json={}, timeout=60).json()["seen"]
        poll = keep_open("POST", **sync, json={"seen": seen})
    assert (turn.result(30), poll.result(30)) == (200, 200)
