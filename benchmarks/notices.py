"""What channels add to holding a call: python benchmarks/notices.py [--quick] [PART...]

The agent opens a SQLite ledger itself while `sayso notify run` sends from another process. Both
ledgers are set up alike, and take turns in short rounds. The sender works through each round and
catches up before the next, so it never slows the ledger that has no channels.
"""

import base64
import multiprocessing
import os
import socket
import statistics
import subprocess
import sys
import time
from contextlib import ExitStack, closing
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from report import Report

import sayso
from sayso._service import connect

IS_QUICK = "--quick" in sys.argv
ROUNDS, SECONDS = (2, 0.6) if IS_QUICK else (7, 1.0)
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


def open_gate(stack, url):
    gate = stack.enter_context(closing(sayso.Gate(url)))

    @gate.tool(ask=True, summary="Send {amount} to {to}")
    def transfer(amount: int, to: str) -> None: ...

    return gate


def start_sender(stack, folder, url):
    ports = multiprocessing.Queue()
    receiver = multiprocessing.Process(target=receive, args=(ports,), daemon=True)
    receiver.start()
    stack.callback(receiver.terminate)
    dead = stack.enter_context(socket.create_server(("127.0.0.1", 0)))  # it never answers
    settings = folder / "channels.toml"
    settings.write_text(SETTINGS.format(live=ports.get(), dead=dead.getsockname()[1]))
    sender = subprocess.Popen(
        [sys.executable, "-m", "sayso", "notify", "run", "--url", url, "--channels", settings],
        env={**os.environ, "WEBHOOK_SECRET": base64.b64encode(os.urandom(32)).decode()},
        stdout=subprocess.PIPE,
        stderr=subprocess.DEVNULL,
    )
    stack.enter_context(sender)
    stack.callback(sender.terminate)
    assert sender.stdout.readline(), "The sender did not start."


def count(service, rows):
    with service.ledger.store.read() as reading:
        return reading.select(f"SELECT COUNT(*) FROM {rows}")[0][0]


def hold_for_a_while(gate, amounts):
    """Milliseconds for each call, with no pause between them."""
    times, stop = [], time.perf_counter() + SECONDS
    while (start := time.perf_counter()) < stop:
        outcome = gate.run("transfer", {"amount": next(amounts), "to": "bob"})
        times.append((time.perf_counter() - start) * 1000)
        assert outcome.state == "pending"
    return times


def holding(folder, report):
    urls = {"No channel": f"sqlite:///{folder}/a.db", "Three, one dead": f"sqlite:///{folder}/b.db"}
    amounts, times = iter(range(10**9)), {name: [] for name in urls}
    with ExitStack() as stack:
        gates = {name: open_gate(stack, url) for name, url in urls.items()}
        start_sender(stack, folder, urls["Three, one dead"])
        service = stack.enter_context(closing(connect(urls["Three, one dead"], judges=False)))
        hooks = "notices WHERE channel = 'webhook' AND state = '{}'"
        for _ in range(ROUNDS):
            for name, gate in gates.items():
                times[name] += hold_for_a_while(gate, amounts)
            while count(service, "outbox") or count(service, hooks.format("waiting")):
                time.sleep(0.05)
        assert count(service, hooks.format("sent")) == len(times["Three, one dead"])
        assert count(service, "notices WHERE channel = 'ntfy' AND state = 'sent'")
        assert not count(service, "notices WHERE channel = 'mail' AND state = 'sent'")
    rows = [
        (
            name,
            len(each),
            statistics.median(each),
            statistics.fmean(each),
            sorted(each)[len(each) * 99 // 100],
        )
        for name, each in times.items()
    ]
    report.table(("Holding a call", "Calls", "Median ms", "Mean ms", "p99 ms"), rows)
    for column, what in ((2, "median"), (3, "mean")):
        report.target(f"Three channels / none, {what}", rows[1][column] / rows[0][column], 1.3)


if __name__ == "__main__":
    sys.argv = [each for each in sys.argv if each != "--quick"]
    Report.run([holding])
