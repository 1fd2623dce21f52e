"""A server's memory over a long run on PostgreSQL. See docs/performance.md.

uv run --group bench python benchmarks/soak.py [--minutes 20] [--rate 10]
"""

import argparse
import contextlib
import itertools
import sys
import threading
import time
from statistics import median

import httpx2
from cluster import cluster
from contenders import LARGE, SMALL, Contender
from report import Report
from server import fetch, server

import sayso

parser = argparse.ArgumentParser()
parser.add_argument("--minutes", type=float, default=20)
parser.add_argument("--rate", type=float, default=10, help="calls a second")


def listen(client, heard):
    with contextlib.suppress(httpx2.HTTPError), client.stream("GET", "/api/v1/events") as stream:
        for line in stream.iter_lines():
            heard[0] += line == "event: call"


def traffic(gate, client, number):
    """Calls that are allowed, approved, denied or left to expire, and a person who looks on."""
    kind = number % 5
    args = {"reference": f"r{number}", "amount": SMALL if kind == 0 else LARGE}
    outcome = gate.run("brief" if kind == 4 else "transfer", args, chat=f"chat{number // 20}")
    if kind in (1, 2, 3):
        fetch(client, f"/api/v1/calls/{outcome.call_id}?wait=0.01")
        verdict = {"verdict": "deny" if kind == 3 else "approve"}
        decision = client.post(f"/api/v1/requests/{outcome.request.id}/decision", json=verdict)
        decision.raise_for_status()
        assert gate.resume(outcome.call_id).state == ("denied" if kind == 3 else "succeeded")
    if number % 25 == 4:
        for path in ("/", "/api/v1/requests", f"/api/v1/calls/{outcome.call_id}/receipt"):
            fetch(client, path)
        with client.stream("GET", "/api/v1/events") as dropped:
            next(dropped.iter_lines())


def soak(folder, report):
    samples, heard, contender = [], [0], Contender(folder)
    with (
        cluster(folder) as new_database,
        server(new_database()) as (process, client, agent),
        sayso.Gate(**agent) as gate,
    ):
        gate.tool(contender.transfer, ask="args.amount > 1000")
        gate.tool(contender.transfer, name="brief", expires=1)
        threading.Thread(target=listen, args=(client, heard), daemon=True).start()
        start = time.monotonic()
        for number in itertools.count():
            if (elapsed := time.monotonic() - start) >= options.minutes * 60:
                break
            time.sleep(max(0, number / options.rate - elapsed))
            traffic(gate, client, number)
            if number % 5 == 0:
                megabytes = process.memory_info().rss / 1e6
                samples.append((elapsed, number, megabytes, process.num_fds()))
    assert heard[0] > number, "the stream was not kept up"
    fifths = [
        [each for each in samples if int(5 * each[0] / (options.minutes * 60)) == fifth]
        for fifth in range(5)
    ]
    rows = [
        (part[-1][0] / 60, part[-1][1], median(each[2] for each in part), part[-1][3])
        for part in fifths
    ]
    report.table(("Until minute", "Calls", "Server's memory, median MB", "Open files"), rows)
    # The first fifth is left out: there, code is loaded and bounded buffers fill.
    report.target(
        "Memory in the last fifth of the soak / the second", rows[4][2] / rows[1][2], 1.05
    )


if __name__ == "__main__":
    options = parser.parse_args()
    del sys.argv[1:]
    Report.run((soak,))
