"""What each adapter adds to its framework. See docs/adapters/README.md.

uv run --group dev python benchmarks/adapters.py [--quick] [FRAMEWORK ...]
"""

import asyncio
import functools
import importlib
import itertools
import logging
import os
import random
import sys
import time
import warnings
from pathlib import Path
from statistics import median

import lockstep
from report import Report

import sayso

sys.path.append(str(Path(__file__).parents[1]))  # for the tests' scripted Messages endpoint
os.environ.update(
    OPENAI_AGENTS_DISABLE_TRACING="1", LANGSMITH_TRACING="false", OTEL_SDK_DISABLED="true"
)
logging.disable(logging.WARNING)
warnings.simplefilter("ignore")

POLICY = '[[rule]]\nname = "small"\ntool = "pay"\nwhen = "args.amount < 100"\neffect = "allow"'
SMALL, LARGE = {"amount": 5}, {"amount": 5000}
QUICK = "--quick" in sys.argv


async def measure(name, folder, report):
    """Each round times one run of every kind, in random order. A run has `TURNS` calls in a row.

    The bare gate's call is made from inside the ungated agent's tool, so that it meets the same
    cold caches and idle threads as the adapter's does.
    """
    (folder / "policy.toml").write_text(POLICY)
    gate = sayso.Gate(f"sqlite:///{folder}/ledger.db", policy=folder / "policy.toml")
    runs, keys = [], itertools.count()

    async def pay(amount: int) -> str:
        """Pay."""
        runs.append(amount)
        await lockstep.checkpoint()
        return "paid"

    gate.tool(pay)

    @functools.wraps(pay)
    async def on_bare_gate(amount: int) -> str:
        # A stop inside the gate would leave its second commit cold, and flatter the adapter.
        await lockstep.checkpoint()
        with lockstep.unstopped():
            outcome = await gate.arun("pay", {"amount": amount}, key=f"k{next(keys)}", chat="c")
        return outcome.value

    def approve():
        (request,) = gate.pending()
        gate.approve(request.id, by="ana")

    kind = importlib.import_module(f"adapters_{name}").Bench
    async with kind(folder) as bench:
        jobs = {
            "plain": bench.allowed(pay, None, SMALL),
            "bare": bench.allowed(on_bare_gate, None, SMALL),
            "gated": bench.allowed(pay, gate, SMALL),
            "own": bench.held(pay, None, LARGE, lambda: None),
            "held": bench.held(pay, gate, LARGE, approve),
            "hooks": bench.with_empty_hooks(pay, SMALL),
        }
        times, order = {job: [] for job in jobs}, random.Random(1)
        stepped = {job: jobs.pop(job) for job in bench.IN_LOCKSTEP}
        for number in range(bench.WARM_UP + (bench.ROUNDS // 4 if QUICK else bench.ROUNDS)):
            if number == bench.WARM_UP:
                times = {job: [] for job in times}
            runs.clear()
            for job, each in (await lockstep.turns(stepped, bench.TURNS, order)).items():
                times[job] += each
            assert len(runs) == bench.TURNS * len(stepped), f"the tool ran {len(runs)} times"
            for job in order.sample(list(jobs), len(jobs)):
                calls = 1 if job in ("own", "held") else bench.TURNS
                runs.clear()
                start = time.perf_counter()
                await jobs[job]()
                times[job].append((time.perf_counter() - start) * 1000 / calls)
                assert len(runs) == calls, f"{job} ran its tool {len(runs)} times"
    alone = []
    for _ in range(200):
        start = time.perf_counter()
        await on_bare_gate(**SMALL)
        alone.append((time.perf_counter() - start) * 1000)
    gate.close()

    def added(job):
        return median(each - plain for each, plain in zip(times[job], times["plain"], strict=True))

    figures = {
        "Ungated turn": median(times["plain"]),
        "Bare gate in a tight loop": median(alone),
        "Bare gate adds": added("bare"),
        "Empty hooks add": added("hooks"),
        "Adapter adds": added("gated"),
        "Held cycle": median(times["held"]),
        "Framework's own": median(times["own"]),
    }
    report.table(("ms", *figures), [(name, *figures.values())])
    report.target(f"{name}: allowed call / bare gate", added("gated") / added("bare"), 1.5)


def part(name):
    def run(folder, report):
        asyncio.run(measure(name, folder, report))

    run.__name__ = name
    return run


if __name__ == "__main__":
    sys.argv = [each for each in sys.argv if each != "--quick"]
    Report.run(map(part, ("openai_agents", "adk", "pydantic_ai", "langchain", "claude")))
