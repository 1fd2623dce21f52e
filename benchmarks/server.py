"""The server, on SQLite. See docs/performance.md.

uv run --group bench python benchmarks/server.py [wake] [history] [streams]
"""

import asyncio
import contextlib
import json
import logging
import multiprocessing
import os
import re
import resource
import socket
import sqlite3
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from statistics import median

import fastapi
import httpx2
import psutil
import uvicorn
from contenders import LARGE, Contender, Floor
from report import Report

import sayso
from sayso._connect import connect

WAKES = 200
STREAMS = 1000

logging.getLogger("sayso").setLevel(logging.ERROR)
spawn = multiprocessing.get_context("spawn")


@contextlib.contextmanager
def server(ledger):
    """A real `sayso serve`. Gives its process, an approver's client and an agent's options."""
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    with contextlib.closing(connect(ledger)) as service:
        agent, approver = (
            service.tokens.create(role, role, None, "token").token for role in ("agent", "approver")
        )
    command = [sys.executable, "-m", "sayso", "serve", "--url", ledger, "--port", str(port)]
    url, headers = f"http://127.0.0.1:{port}", {"Authorization": f"Bearer {approver}"}
    with (
        subprocess.Popen(command, stdout=subprocess.PIPE) as process,
        httpx2.Client(base_url=url, headers=headers, timeout=60) as client,
    ):
        try:
            process.stdout.readline()
            yield psutil.Process(process.pid), client, {"url": url, "token": agent}
        finally:
            process.terminate()


def fetch(client, path):
    client.get(path).raise_for_status()


def timed(work, *arguments):
    start = time.perf_counter()
    work(*arguments)
    return (time.perf_counter() - start) * 1000


def _wait_repeatedly(options, starts):
    contender = Contender(None)
    transfer = sayso.Gate(**options).tool(contender.transfer)
    for _ in range(WAKES):
        transfer(contender.reference(), LARGE)
        starts.put(contender.started_at)


def wake(folder, report):
    """From just before the decision is sent to the first line of the tool, in a third process."""
    floor, starts, delays, trips, commits = Floor(folder), spawn.Queue(), [], [], []
    with server(f"sqlite:///{folder}/sayso.db") as (_, client, options):
        agent = spawn.Process(target=_wait_repeatedly, args=(options, starts))
        agent.start()
        for _ in range(WAKES):
            while not (pending := client.get("/api/v1/requests").json()):
                assert agent.is_alive()
            time.sleep(0.03)
            trips.append(timed(fetch, client, "/api/v1/health"))
            commits.append(timed(floor.allowed))
            time.sleep(0.03)
            decided_at = time.monotonic()
            client.post(
                f"/api/v1/requests/{pending[0]['id']}/decision", json={"verdict": "approve"}
            )
            delays.append((starts.get(timeout=30) - decided_at) * 1000)
        agent.join()
    trip, commit, delay = map(median, (trips, commits, delays))
    report.table(
        ("ms", "Median"),
        [
            ("A bare round trip", trip),
            ("Two bare commits", commit),
            ("Decision to remote tool start", delay),
        ],
    )
    report.target(
        "Decision to remote start / (round trip + two commits)", delay / (trip + commit), 3
    )


def fill(file, past, pending):
    """Pending calls are real. Past ones are copies of one real call's rows, under new ids."""
    with sayso.Gate(f"sqlite:///{file}") as gate:
        gate.tool(Contender(None).transfer)
        done = gate.run("transfer", {"reference": "r", "amount": LARGE}, chat="old")
        gate.approve(done.request.id)
        gate.resume(done.call_id)
    numbers = (
        f"WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < {past - 1})"
    )
    new_id, chat = "lower(hex(randomblob(12)))", "'old ' || (i / 10)"
    with contextlib.closing(sqlite3.connect(file, isolation_level=None)) as database:
        database.executescript(f"""
            PRAGMA journal_mode = OFF; PRAGMA synchronous = OFF; PRAGMA cache_size = -500000;
            {numbers} INSERT INTO calls (id, agent, chat_id, state, revision, entries, record)
                SELECT {new_id}, agent, {chat}, state, revision, entries, record
                FROM n, calls WHERE seq = 1;
            {numbers} INSERT INTO requests (id, call_id, agent, chat_id, state, record)
                SELECT {new_id}, call_id, agent, {chat}, state, record
                FROM n, requests WHERE seq = 1;
            {numbers} INSERT OR IGNORE INTO chats SELECT '', '', {chat}, 0, 0, i, i FROM n;
            PRAGMA journal_mode = WAL;
        """)
    with sayso.Gate(f"sqlite:///{file}") as gate:
        gate.tool(Contender(None).transfer)
        for number in range(pending):
            gate.run(
                "transfer", {"reference": f"r{number}", "amount": LARGE}, chat=f"chat {number // 3}"
            )


def history(folder, report):
    sizes = {"small": (1_000, 100), "large": (1_000_000, 10_000)}
    paths = {"Inbox's first page": "/", "Queue": "/api/v1/requests", "Chat counts": "/api/v1/chats"}
    times = {(size, name): [] for size in sizes for name in paths}
    with contextlib.ExitStack() as stack:
        clients = {}
        for size, counts in sizes.items():
            fill(folder / size, *counts)
            clients[size] = stack.enter_context(server(f"sqlite:///{folder / size}"))[1]
        os.sync()
        for _ in range(60):
            for size, name in times:
                times[size, name].append(timed(fetch, clients[size], paths[name]))
    rows = [(name, *(median(times[size, name]) for size in sizes)) for name in paths]
    report.table(("ms", "1,000 past, 100 pending", "1,000,000 past, 10,000 pending"), rows)
    for name, small, large in rows:
        report.target(f"{name}, large / small", large / small, 2)


def streams(folder, report):
    """As many streams again as waits, and each must hear of the one decision."""
    _, most = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (min(most, 10_000), most))

    async def hold_open(process, client, call):
        async def get(path):
            reader, writer = await asyncio.open_connection("127.0.0.1", client.base_url.port)
            token = f"Authorization: {client.headers['authorization']}"
            writer.write(
                f"GET /api/v1{path} HTTP/1.1\r\nHost: localhost\r\n{token}\r\n\r\n".encode()
            )
            return reader, writer

        paths = ["/events", f"/calls/{call.call_id}?wait=300"] * STREAMS
        connections = [await get(path) for path in paths]
        for reader, _ in connections[::2]:
            await reader.readuntil(b": connected")
        await asyncio.sleep(3)
        before = process.memory_info().rss
        client.post(f"/api/v1/requests/{call.request.id}/decision", json={"verdict": "approve"})
        async with asyncio.timeout(60):
            for reader, _ in connections:
                await reader.readuntil(b'"state":"approved"')
        return max(before, process.memory_info().rss) / 1e6

    with (
        server(f"sqlite:///{folder}/sayso.db") as (process, client, options),
        sayso.Gate(**options) as gate,
    ):
        gate.tool(Contender(None).transfer)
        call = gate.run("transfer", {"reference": "r", "amount": LARGE})
        megabytes = asyncio.run(hold_open(process, client, call))
    report.target(f"{STREAMS:,} streams and {STREAMS:,} waits, MB", megabytes, 300)


def _serve_bare(file, listener):
    """FastAPI with two routes, each of which makes one synced commit."""
    database = sqlite3.connect(file, isolation_level=None, check_same_thread=False)
    database.executescript(
        "PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL; CREATE TABLE calls (record TEXT)"
    )
    app = fastapi.FastAPI()

    @app.post("/calls")
    @app.post("/calls/{call_id}/finish")
    def save(body: dict) -> dict:
        database.execute("INSERT INTO calls VALUES (?)", (json.dumps(body),))
        return body

    uvicorn.Server(uvicorn.Config(app, log_level="error")).run([listener])


def cpu(folder, report):
    """The server's own processor time for an allowed call, which is two requests."""
    with contextlib.ExitStack() as stack:
        ledger = f"sqlite:///{folder}/cpu.db"
        process, _, options = stack.enter_context(server(ledger))
        gate = stack.enter_context(sayso.Gate(**options))
        stack.enter_context(gate.scope(tenant="acme"))

        @gate.tool(ask=False)
        def transfer(amount: int, to: str) -> None: ...

        listener = stack.enter_context(socket.create_server(("127.0.0.1", 0)))
        listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        bare = spawn.Process(target=_serve_bare, args=(folder / "bare.db", listener))
        bare.start()
        stack.callback(bare.terminate)
        url = f"http://127.0.0.1:{listener.getsockname()[1]}"
        client = stack.enter_context(httpx2.Client(base_url=url, timeout=60))

        def bare_call(amount, to):
            for path in ("/calls", "/calls/1/finish"):
                client.post(path, json={"amount": amount, "to": to}).raise_for_status()

        contenders = {"Bare FastAPI": (psutil.Process(bare.pid), bare_call)}
        contenders["Sayso, in a tenant"] = (process, transfer)
        used = dict.fromkeys(contenders, 0.0)
        for round_number in range(11):
            for name, (serving, call) in contenders.items():
                before = sum(serving.cpu_times()[:2])
                for amount in range(200):
                    call(amount, "bob")
                used[name] += (sum(serving.cpu_times()[:2]) - before) * bool(round_number)
    report.table(("Server", "CPU ms for an allowed call"), [(n, s / 2) for n, s in used.items()])
    report.target(
        "Server's CPU / bare FastAPI", used["Sayso, in a tenant"] / used["Bare FastAPI"], 2
    )


def refusals(folder, report):
    """Eight requests at once that are past a limit. Each kind gets a fresh server."""
    small = '{"a":1},'

    def proposing(arguments, more=""):
        return f'{{"name":"pay","arguments":{arguments}{more}}}'

    bodies = {
        "A body of 33 MB": proposing(f'{{"a":"{"x" * (33 << 20)}"}}'),
        "31 MB of small objects": proposing(f'{{"a":[{small * 3_900_000}1]}}'),
        "4.2 MB of small objects": proposing(f'{{"a":[{small * 530_000}1]}}'),
        "100,000 levels": proposing(f'{{"a":{"[" * 100_000}{"]" * 100_000}}}'),
        "An integer of 3 million digits": proposing(f'{{"a":{"9" * 3_000_000}}}'),
        "A context of 3.9 MB": proposing("{}", f',"context":{{"a":[{small * 490_000}1]}}'),
        "A key of 3 MB": proposing("{}", f',"key":"{"k" * 3_000_000}"'),
    }
    rows = []
    for number, (name, body) in enumerate(bodies.items()):
        with server(f"sqlite:///{folder}/{number}.db") as (process, _, options):
            with ThreadPoolExecutor(8) as pool:
                seconds = max(pool.map(_refused, [options] * 8, [body.encode()] * 8))
            status = Path(f"/proc/{process.pid}/status").read_text()
            rows.append((name, seconds, int(re.search(r"VmHWM:\s*(\d+)", status)[1]) / 1e3))
    report.table(("Eight at once", "Slowest refusal, s", "Server's peak MB"), rows)
    report.target("Seconds to the slowest refusal", max(row[1] for row in rows), 1)
    report.target("MB while refusing", max(row[2] for row in rows), 300)


def _refused(options, body):
    headers = {"Authorization": f"Bearer {options['token']}", "Content-Type": "application/json"}
    with httpx2.Client(
        base_url=options["url"], headers=headers, timeout=60, verify=False
    ) as client:
        start = time.perf_counter()
        reply = client.post("/api/v1/calls", content=body)
    assert reply.status_code in (400, 413), reply.text
    assert re.search("limit|deep|digits|length", reply.text), reply.text
    return time.perf_counter() - start


if __name__ == "__main__":
    Report.run((wake, history, streams, cpu, refusals))
