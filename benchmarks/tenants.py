"""One tenant alone, and among many. See docs/performance.md.

uv run --group dev --group bench python benchmarks/tenants.py [--quick] [sqlite] [postgres] [flood]
"""

import logging
import os
import random
import sqlite3
import sys
import time
from contextlib import ExitStack, closing
from statistics import median

import psycopg
from cluster import cluster
from report import Report

import sayso
from sayso._connect import connect_database
from sayso._contract.records import Person
from sayso._core.model.call import State
from sayso._core.model.commands import Approve
from sayso._ledger.access import Actor, Author
from sayso._notifications.config import parse_channels
from sayso._notifications.delivery.sender import Sender
from tests.support.endpoints import Endpoint

TENANTS = 1000 if "--quick" in sys.argv else 10_000
EACH, PENDING = 100, 5  # calls of each tenant, and how many of those wait
ROUNDS, BATCH = 40, 10
FLOOD = 2000
JOBS = ("held", "queue", "counts")
# The columns that are copied as they are. A copy gets its own tenant and its own ids.
COPIED = {
    "calls": ("id request_id", "agent chat_id state deadline revision entries record"),
    "requests": ("id call_id", "agent chat_id state record"),
    "chats": ("", "agent id pending is_waiting created_at updated_at"),
    "people": ("", "name record"),
}

logging.getLogger("sayso").setLevel(logging.ERROR)


def gate_on(url):
    gate = sayso.Gate(url)

    @gate.tool(ask=True)
    def refund(number: int) -> str:
        return "done"

    return gate


class Tenant:
    """The tenant `acme`: its agent, and its admin as a server opens the ledger for them."""

    def __init__(self, url):
        self.gate, self.whole, self.made = gate_on(url), connect_database(url), 0
        self.whole.within("acme").tokens.create("ana", "admin", None, "token")
        person = Person(name="ana", tenant="acme", role="admin")
        self.admin = self.whole.acting_as(Actor("admin", Author("ana", "token"), person, "acme"))
        for _ in range(EACH - PENDING):
            self.held()
        for _ in range(PENDING):
            self.hold()

    def hold(self):
        self.made += 1
        return self.gate.run("refund", {"number": self.made}, tenant="acme", chat="t1")

    def held(self):
        outcome = self.hold()
        self.admin.requests.decide(outcome.request.id, Approve())
        assert self.gate.resume(outcome.call_id).value == "done"

    def queue(self):
        assert len(self.admin.requests.list(limit=100)) == PENDING

    def counts(self):
        """What the inbox shows beside every page."""
        assert self.admin.requests.count_pending(501) == PENDING
        assert len(self.admin.chats.list(0, 30, only_waiting=True)) == 1
        for state in (State.UNKNOWN, State.APPROVED):
            assert not self.admin.calls.list(state=state)

    def close(self):
        self.gate.close()
        self.whole.close()


def copy_tenant(database):
    """Copy the tenant's real rows to other tenants, who use the same chat id and person's name."""
    database.execute(
        "CREATE TEMPORARY TABLE numbers AS WITH RECURSIVE n(n) AS"
        f" (SELECT 1 UNION ALL SELECT n + 1 FROM n WHERE n < {TENANTS - 1}) SELECT n FROM n"
    )
    for table, (ids, kept) in COPIED.items():
        fresh = [f"SUBSTR({name}, 1, 18) || 'x' || (n + 10000)" for name in ids.split()]
        database.execute(f"CREATE TEMPORARY TABLE real_{table} AS SELECT * FROM {table}")
        database.execute(
            f"INSERT INTO {table} (tenant, {', '.join(ids.split() + kept.split())})"
            f" SELECT 't' || n, {', '.join(fresh + kept.split())}"
            f" FROM real_{table} CROSS JOIN numbers"
        )
    assert database.execute("SELECT COUNT(*) FROM calls").fetchone() == (TENANTS * EACH,)


def compare(name, alone, among, report):
    times = {(tenant, job): [] for tenant in (alone, among) for job in JOBS}
    order = random.Random(1)
    for number in range(ROUNDS + 3):
        for tenant, job in order.sample(list(times), len(times)):
            for _ in range(BATCH):
                start = time.perf_counter()
                getattr(tenant, job)()
                if number >= 3:
                    times[tenant, job].append((time.perf_counter() - start) * 1000)
    rows = [(job, median(times[alone, job]), median(times[among, job])) for job in JOBS]
    report.table((f"{name}, median ms", "Alone", f"Among {TENANTS:,} tenants"), rows)
    for job, by_itself, with_others in rows:
        report.target(f"{name}, {job} among tenants / alone", with_others / by_itself, 1.3)


def sqlite(folder, report):
    with ExitStack() as stack:
        alone, among = (
            stack.enter_context(closing(Tenant(f"sqlite:///{folder}/{name}.db")))
            for name in ("alone", "among")
        )
        with closing(sqlite3.connect(folder / "among.db", isolation_level=None)) as database:
            database.executescript("PRAGMA synchronous = OFF; PRAGMA cache_size = -500000")
            copy_tenant(database)
            database.execute("PRAGMA wal_checkpoint(TRUNCATE)")
        os.sync()
        compare("SQLite", alone, among, report)


def postgres(folder, report):
    with cluster(folder) as new_database, ExitStack() as stack:
        urls = [new_database(), new_database()]
        alone, among = (stack.enter_context(closing(Tenant(url))) for url in urls)
        for url in urls:
            with psycopg.connect(url, autocommit=True) as database:
                if url == urls[1]:
                    copy_tenant(database)
                database.execute("VACUUM ANALYZE")
                database.execute("CHECKPOINT")
        compare("PostgreSQL", alone, among, report)


def flood(folder, report):
    """How long a tenant's notice takes on a webhook that it shares with a flooding tenant."""
    os.environ["HOOK_SECRET"] = "whsec_" + "A" * 40
    rows = []
    for size in (0, FLOOD):
        url = f"sqlite:///{folder}/{size}.db"
        with Endpoint() as hook, gate_on(url) as gate, closing(connect_database(url)) as ledger:
            text = f'[[channel]]\ntype = "webhook"\nurl = "{hook.url}"\nsecret_env = "HOOK_SECRET"'
            sender = Sender(ledger, parse_channels(text, "channels.toml"))
            sender.start()
            for number in range(size):
                gate.run("refund", {"number": number}, tenant="flood")
            delays = [_delay(gate, hook, number) for number in range(7)]
            waiting = size + len(delays) - len(hook.posts)
            sender.stop()
        rows.append((f"{size:,}", f"{waiting:,}", median(delays)))
    report.table(("Another tenant's requests", "Unsent at the end", "Notice, median s"), rows)
    report.target("A notice during a flood / alone", rows[1][2] / rows[0][2], 1.3)


def _delay(gate, hook, number):
    seen, start = len(hook.posts), time.monotonic()
    request = gate.run("refund", {"number": number}, tenant="acme").request
    while True:
        for post in hook.posts[seen:]:
            seen += 1
            if request.id.encode() in post.body:
                return post.at - start
        time.sleep(0.01)


if __name__ == "__main__":
    sys.argv = [each for each in sys.argv if each != "--quick"]
    Report.run((sqlite, postgres, flood))
