"""The gate on SQLite, beside its peers and the floor. See docs/performance.md.

uv run --group bench python benchmarks/gate.py [cycles] [wake] [waiters] [imports]
"""

import asyncio
import logging
import multiprocessing
import os
import random
import subprocess
import sys
import time
from statistics import mean, median

from contenders import LARGE, AgentBarrier, CtrlRun, CtrlRunFull, Floor, Sayso
from report import Report

ROUNDS, BATCH = 60, 20
WAKES = 40
WAITERS = 10_000
IMPORTS = 21

logging.getLogger("sayso").setLevel(logging.ERROR)
spawn = multiprocessing.get_context("spawn")


def cycles(folder, report):
    contenders = [kind(folder) for kind in (Floor, Sayso, AgentBarrier, CtrlRun, CtrlRunFull)]
    times = {(each.name, job): [] for each in contenders for job in ("held", "allowed")}
    order = random.Random(1)
    warm_up = 20  # rounds, enough for each write-ahead log to reach its full size
    for number in range(warm_up + ROUNDS):
        for contender in order.sample(contenders, len(contenders)):
            for job in ("held", "allowed"):
                for _ in range(BATCH):
                    start = time.perf_counter()
                    getattr(contender, job)()
                    if number >= warm_up:
                        times[contender.name, job].append((time.perf_counter() - start) * 1000)
    for contender in contenders:
        assert contender.runs == (warm_up + ROUNDS) * BATCH * 2, f"{contender.name} skipped work"

    report.table(
        ("ms", "Held cycle, median", "mean", "Allowed call, median", "mean"),
        [
            (
                c.name,
                *(f(times[c.name, job]) for job in ("held", "allowed") for f in (median, mean)),
            )
            for c in contenders
        ],
    )
    held = {c.name: median(times[c.name, "held"]) for c in contenders}
    report.target("Held cycle / agentbarrier", held["Sayso"] / held["agentbarrier"], 1.1)


def _wait_repeatedly(kind, folder, starts):
    contender = kind(folder)
    for _ in range(WAKES):
        contender.wait_in_place()
        starts.put(contender.started_at)


def wake(folder, report):
    """From just before the decision is made to the first line of the tool, in another process."""
    delays, pause = {}, random.Random(2)
    for kind in (Sayso, CtrlRun):
        decider, starts = kind(folder), spawn.Queue()
        agent = spawn.Process(target=_wait_repeatedly, args=(kind, folder, starts))
        agent.start()
        delays[kind] = []
        for _ in range(WAKES):
            while not (pending := decider.pending()):
                assert agent.is_alive()
                time.sleep(0.01)
            time.sleep(pause.uniform(0.1, 0.6))  # a person is not in step with a polling loop
            decided_at = time.monotonic()
            decider.approve(pending[0])
            delays[kind].append((starts.get(timeout=30) - decided_at) * 1000)
        agent.join()
    report.table(("ms", "Decision to tool start"), [(k.name, median(delays[k])) for k in delays])
    report.target(
        "Decision to start / ctrlrun", median(delays[Sayso]) / median(delays[CtrlRun]), 0.1
    )


def _hold_many(folder, results):
    import psutil

    async def hold():
        gate = Sayso(folder).gate
        calls = [{"reference": f"r{number}", "amount": LARGE} for number in range(WAITERS)]
        tasks = [asyncio.create_task(gate.arun("transfer", call, wait=None)) for call in calls]
        process = psutil.Process()
        process.cpu_percent()
        while True:  # until all are held
            await asyncio.sleep(3)
            if process.cpu_percent() < 10:
                break
        await asyncio.sleep(3)
        used, start = time.process_time(), time.monotonic()
        await asyncio.sleep(20)
        share = (time.process_time() - used) / (time.monotonic() - start)
        results.put(
            (process.memory_info().rss / 1e6, share * 100, sum(not t.done() for t in tasks))
        )

    asyncio.run(hold())


def waiters(folder, report):
    results = spawn.Queue()
    agent = spawn.Process(target=_hold_many, args=(folder, results))
    agent.start()
    megabytes, percent, waiting = results.get(timeout=300)
    agent.join()
    assert waiting == len(Sayso(folder).pending()) == WAITERS
    report.target(f"{WAITERS:,} async waiters, MB", megabytes, 200)
    report.target(f"{WAITERS:,} async waiters, % of a core", percent, 2)


def imports(folder, report):
    """With bytecode cached, as after an install."""
    statements = ("import sayso", "from sayso import Gate", "import agentbarrier", "import ctrlrun")
    environment = os.environ | {"PYTHONPYCACHEPREFIX": str(folder), "PYTHONDONTWRITEBYTECODE": ""}
    times = {statement: [] for statement in statements}
    for _ in range(IMPORTS):
        for statement in statements:
            code = (
                f"import time; t = time.perf_counter(); {statement}; print(time.perf_counter() - t)"
            )
            printed = subprocess.check_output([sys.executable, "-c", code], env=environment)
            times[statement].append(float(printed) * 1000)
    medians = {statement: median(each[1:]) for statement, each in times.items()}
    report.table(("ms", "Import"), [(f"`{statement}`", ms) for statement, ms in medians.items()])
    report.target(
        "Import / agentbarrier", medians["import sayso"] / medians["import agentbarrier"], 0.5
    )


if __name__ == "__main__":
    Report.run((cycles, wake, waiters, imports))
