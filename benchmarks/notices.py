"""What channels add to holding a call: python benchmarks/notices.py [--quick] [PART...]

In `direct`, the agent opens a SQLite ledger itself while `sayso notify run` sends. In `served`, it
calls `sayso serve`, which also sends. A ledger with channels and one without take turns in short
rounds. The sender works through its rounds and catches up after each, so it never slows the other.
"""

import base64
import multiprocessing
import os
import socket
import subprocess
import sys
import time
from contextlib import ExitStack, closing
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from statistics import fmean, median, quantiles

from report import Report

import sayso
from sayso._connect import connect

IS_QUICK = "--quick" in sys.argv
ROUNDS, SECONDS = (1, 1.0) if IS_QUICK else (3, 2.0)
SETTINGS = """
[[channel]]
type = "webhook"
url = "http://127.0.0.1:{live}/hook"
secret_env = "WEBHOOK_SECRET"

[[channel]]
type = "ntfy"
url = "http://127.0.0.1:{live}/approvals"

[[channel]]
type = "mail"
host = "127.0.0.1"
port = {dead}
from = "sayso@example.com"
to = "ops@example.com"
"""


class Accepting(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"

    def do_POST(self):
        self.rfile.read(int(self.headers["content-length"]))
        self.send_response(204)
        self.end_headers()

    def log_message(self, *_):
        pass


def receive(ports):
    server = ThreadingHTTPServer(("127.0.0.1", 0), Accepting)
    ports.put(server.server_port)
    server.serve_forever()


def write_settings(stack, folder):
    ports = multiprocessing.Queue()
    receiver = multiprocessing.Process(target=receive, args=(ports,), daemon=True)
    receiver.start()
    stack.callback(receiver.terminate)
    dead = stack.enter_context(socket.create_server(("127.0.0.1", 0)))  # it never answers
    (folder / "none.toml").touch()
    (folder / "three.toml").write_text(
        SETTINGS.format(live=ports.get(), dead=dead.getsockname()[1])
    )


def start(stack, *arguments):
    """Run a command until the end, and give its first line."""
    process = subprocess.Popen(
        [sys.executable, "-m", "sayso", *arguments],
        env={**os.environ, "WEBHOOK_SECRET": base64.b64encode(os.urandom(32)).decode()},
        stdout=subprocess.PIPE,
        stderr=subprocess.DEVNULL,
        text=True,
    )
    stack.enter_context(process)
    stack.callback(process.terminate)
    return process.stdout.readline()


def set_up(stack, folder, name, is_served):
    """A gate with a tool that asks, and its database."""
    url, token = f"sqlite:///{folder}/{name}.db", None
    service = stack.enter_context(closing(connect(url, judges=False)))
    flags = ("--url", url, "--channels", folder / f"{name}.toml")
    if is_served:
        token = service.tokens.create("agent", "agent", None, "token").token
        url = start(stack, "serve", "--port", "0", "--max-pending", "1000000", *flags).split()[-1]
    elif name == "three":
        assert start(stack, "notify", "run", *flags)
    gate = stack.enter_context(closing(sayso.Gate(url, token=token)))

    @gate.tool(ask=True, summary="Send {amount} to {to}")
    def transfer(amount: int, to: str) -> None: ...

    gate.run("transfer", {"amount": -1, "to": "bob"})  # to load what loads lazily
    return gate, service


def count(service, rows):
    with service.database.store.read() as reading:
        return reading.select(f"SELECT COUNT(*) FROM {rows}")[0][0]


def hold_for_a_while(gate, amounts):
    """Milliseconds for each call, with no pause between them."""
    times, stop = [], time.perf_counter() + SECONDS
    while (began := time.perf_counter()) < stop:
        outcome = gate.run("transfer", {"amount": next(amounts), "to": "bob"})
        times.append((time.perf_counter() - began) * 1000)
        assert outcome.state == "pending"
    return times


def compare(folder, report, way):
    amounts, times = iter(range(10**9)), {"none": [], "three": []}
    sent_hooks, lags = "notices WHERE channel = 'webhook' AND state = 'sent'", []
    with ExitStack() as stack:
        write_settings(stack, folder)
        ledgers = {name: set_up(stack, folder, name, way == "served") for name in times}
        _, service = ledgers["three"]

        def catch_up():
            began = time.perf_counter()
            while count(service, sent_hooks) <= len(times["three"]):
                assert time.perf_counter() - began < 120, "The webhooks did not arrive."
                time.sleep(0.05)
            return time.perf_counter() - began

        for _ in range(ROUNDS):
            catch_up()
            for name, (gate, _) in ledgers.items():
                times[name] += hold_for_a_while(gate, amounts)
            lags.append(catch_up())
        assert count(service, "notices WHERE channel = 'ntfy' AND state = 'sent'")
        assert not count(service, "notices WHERE channel = 'mail' AND state = 'sent'")
    rows = [
        (name, len(each), median(each), fmean(each), quantiles(each, n=100)[-1])
        for name, each in zip(("No channel", "Three, one dead"), times.values(), strict=True)
    ]
    report.table((f"Holding a call, {way}", "Calls", "Median ms", "Mean ms", "p99 ms"), rows)
    report.target(
        f"Seconds to the last webhook after {SECONDS:g} s of calls, {way}", median(lags), 5
    )
    report.target(f"Three channels / none, {way}, mean", rows[1][3] / rows[0][3], 1.3)


def direct(folder, report):
    compare(folder, report, "direct")


def served(folder, report):
    compare(folder, report, "served")


if __name__ == "__main__":
    sys.argv = [each for each in sys.argv if each != "--quick"]
    Report.run([direct, served])
