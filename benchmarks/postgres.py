"""The gate on PostgreSQL, beside its peers and the floor. See docs/performance.md.

uv run --group bench python benchmarks/postgres.py [--quick] [cycles] [wake] [throughput] [history]
"""

import logging
import multiprocessing
import random
import sys
import time
from collections import Counter
from contextlib import ExitStack, closing
from statistics import median

import psycopg
from cluster import CtrlRunOnPostgres, Dbos, Floor, SaysoOnPostgres, cluster
from report import Report

QUICK = "--quick" in sys.argv
ROUNDS, BATCH = (8, 10) if QUICK else (60, 10)
CLIENTS = (1, 8, 64)
WAKES = 20 if QUICK else 60
LOAD_ROUNDS, SECONDS = (1, 1) if QUICK else (5, 3)
HISTORY = 2000 if QUICK else 10_000
# Checkpoints and notifications take turns, but on threads of their own that no call waits for.
WAITING = """
    SELECT COUNT(*) FILTER (WHERE wait_event_type = 'Lock'), COUNT(*) FROM pg_stat_activity
    WHERE datname = current_database() AND state <> 'idle' AND pid <> pg_backend_pid()
    AND query NOT LIKE 'NOTIFY%' AND pid NOT IN (
        SELECT pid FROM pg_locks WHERE locktype = 'advisory'
        AND (classid::bigint << 32 | objid::bigint)
            IN (hashtextextended('sayso journal', 0), hashtextextended('sayso checkpoint', 0))
    )
"""

logging.getLogger("sayso").setLevel(logging.ERROR)
# Forked, since 64 fresh interpreters would take longer to start than the run takes.
fork = multiprocessing.get_context("fork")


def interleaved(contenders, jobs):
    """The median time of each job, in ms, by contender's name and job."""
    times = {(name, job): [] for name in contenders for job in jobs}
    order, warm_up = random.Random(1), 3
    for number in range(warm_up + ROUNDS):
        for name, job in order.sample(list(times), len(times)):
            for _ in range(BATCH):
                start = time.perf_counter()
                getattr(contenders[name], job)()
                if number >= warm_up:
                    times[name, job].append((time.perf_counter() - start) * 1000)
    for name, contender in contenders.items():
        assert contender.runs == (warm_up + ROUNDS) * BATCH * 2, f"{name} skipped work"
    return {key: median(each) for key, each in times.items()}


def cycles(folder, report):
    with cluster(folder) as new_database, ExitStack() as stack:
        contenders = {
            kind.name: stack.enter_context(closing(kind(folder, new_database())))
            for kind in (Floor, SaysoOnPostgres, CtrlRunOnPostgres, Dbos)
        }
        ms = interleaved(contenders, ("held", "allowed"))
    rows = [(name, ms[name, "held"], ms[name, "allowed"]) for name in contenders]
    report.table(("PostgreSQL, median ms", "Held cycle", "Allowed call"), rows)
    report.target("PostgreSQL held cycle / floor", ms["Sayso", "held"] / ms["Floor", "held"], 4)
    for peer in ("ctrlrun", "DBOS"):
        ratio = ms["Sayso", "held"] / ms[peer, "held"]
        report.target(f"PostgreSQL held cycle / {peer}", ratio, 0.5)


def _wait_repeatedly(folder, url, starts):
    contender = SaysoOnPostgres(folder, url)
    for _ in range(WAKES):
        contender.wait_in_place()
        starts.put(contender.started_at)


def wake(folder, report):
    """From just before the decision is made to the first line of the tool, in another process."""
    starts, delays = fork.Queue(), []
    with (
        cluster(folder) as new_database,
        closing(SaysoOnPostgres(folder, url := new_database())) as decider,
    ):
        agent = fork.Process(target=_wait_repeatedly, args=(folder, url, starts))
        agent.start()
        for _ in range(WAKES):
            while not (pending := decider.pending()):
                assert agent.is_alive()
                time.sleep(0.01)
            time.sleep(0.05)
            decided_at = time.monotonic()
            decider.approve(pending[0])
            delays.append((starts.get(timeout=30) - decided_at) * 1000)
        agent.join()
    report.table(("PostgreSQL, median ms", "Decision to tool start"), [("Sayso", median(delays))])


def _cycle_for_a_while(kind, folder, url, number, line, results):
    with closing(kind(folder, url)) as contender:
        contender.numbers = iter(range(number * 10**9, sys.maxsize))
        for _ in range(12):  # until its statements are prepared and planned
            contender.held()
        line.wait(120)
        end, times = time.monotonic() + SECONDS, []
        while (start := time.monotonic()) < end:
            contender.held()
            times.append(time.monotonic() - start)
        results.put((times, time.monotonic()))
        line.wait(120)


def _under_load(kind, folder, url, clients):
    """Held cycles a second, their median ms, and the % of busy sessions that wait for a lock."""
    kind(folder, url).close()
    line, results = fork.Barrier(clients + 1), fork.Queue()
    processes = [
        fork.Process(target=_cycle_for_a_while, args=(kind, folder, url, number, line, results))
        for number in range(clients)
    ]
    for process in processes:
        process.start()
    looks = Counter()
    with psycopg.connect(url, autocommit=True) as admin:
        line.wait(120)
        start = time.monotonic()
        while time.monotonic() < start + SECONDS:
            waiting, busy = admin.execute(WAITING).fetchone()
            looks.update(waiting=waiting, busy=busy)
            time.sleep(0.05)
    ended = [results.get(timeout=120) for _ in processes]
    line.wait(120)
    for process in processes:
        process.join()
    times = [each for own, _ in ended for each in own]
    rate = len(times) / (max(at for _, at in ended) - start)
    return round(rate), median(times) * 1000, 100 * looks["waiting"] / max(looks["busy"], 1)


def throughput(folder, report):
    """Each client is a process that does held cycles back to back."""
    runs = {clients: [] for clients in CLIENTS}
    with cluster(folder) as new_database:
        for clients in CLIENTS * LOAD_ROUNDS:  # in turns, as the machine's speed drifts
            floor, ours = (
                _under_load(kind, folder, new_database(), clients)
                for kind in (Floor, SaysoOnPostgres)
            )
            runs[clients].append((floor[0], *ours))
    rows = {clients: [*map(median, zip(*each, strict=True))] for clients, each in runs.items()}
    header = ("Clients", "Floor, cycles/s", "Sayso, cycles/s", "median ms", "% of calls on a lock")
    report.table(header, [(clients, *row) for clients, row in rows.items()])
    floor_keeps, we_keep = (rows[64][column] / rows[8][column] for column in (0, 1))
    report.target("From 8 to 64 clients, the floor's share / Sayso's", floor_keeps / we_keep, 1)


def _with_history(folder, url, size):
    """Real calls, copied under new ids up to `size`."""
    seed = 200
    with closing(SaysoOnPostgres(folder, url)) as contender:
        for _ in range(seed):
            contender.held()
    fresh = "LEFT(MD5({} || n), 24)".format
    copies = f"generate_series(1, {size // seed - 1}) n"
    with psycopg.connect(url, autocommit=True) as admin:
        admin.execute(
            "INSERT INTO calls (id, request_id, agent, state, revision, entries, record) SELECT"
            f" {fresh('id')}, {fresh('request_id')}, agent, state, revision, entries, record"
            f" FROM {copies}, calls;"
            "INSERT INTO requests (id, call_id, agent, state, record)"
            f" SELECT {fresh('id')}, {fresh('call_id')}, agent, state, record"
            f" FROM {copies}, requests;"
            "INSERT INTO journal (call_id, events, signature, position) SELECT"
            f" {fresh('call_id')}, events, signature, -(n * {4 * seed} + seq)"
            f" FROM {copies}, journal"
        )
        assert admin.execute("SELECT COUNT(*) FROM calls").fetchone() == (size,)
        admin.execute("VACUUM ANALYZE")
        admin.execute("CHECKPOINT")
    return SaysoOnPostgres(folder, url)


def history(folder, report):
    jobs = ("held", "allowed", "pending")
    with cluster(folder) as new_database, ExitStack() as stack:
        ledgers = {
            size: stack.enter_context(closing(_with_history(folder, new_database(), size)))
            for size in (HISTORY, 10 * HISTORY)
        }
        for contender in ledgers.values():
            for number in range(20):
                contender.gate.run("transfer", {"reference": f"open{number}", "amount": 5000})
        ms = interleaved(ledgers, jobs)
    report.table(
        ("Calls in the ledger", "Held cycle, median ms", "Allowed call", "List 20 pending"),
        [(f"{size:,}", *(ms[size, job] for job in jobs)) for size in ledgers],
    )
    worst = max(ms[10 * HISTORY, job] / ms[HISTORY, job] for job in jobs)
    report.target("PostgreSQL, ten times the history", worst, 1.2)


if __name__ == "__main__":
    sys.argv = [each for each in sys.argv if each != "--quick"]
    Report.run((cycles, wake, throughput, history))
