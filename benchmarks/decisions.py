"""Deciding 1,000 requests in one step, and one by one. See docs/performance.md.

uv run --group dev --group bench python benchmarks/decisions.py
"""

import logging
import sys
import time
from pathlib import Path

from report import Report

from sayso._core.model.commands import Approve

sys.path.append(str(Path(__file__).parents[1]))
from tests.support.servers import ServedLedger

REQUESTS = 1000

logging.getLogger("sayso").setLevel(logging.ERROR)


def decisions(folder, report):
    with ServedLedger(f"sqlite:///{folder}/ledger.db", folder).in_process() as ledger:
        gate = ledger.gate()

        @gate.tool(ask=True)
        def refund(order: int) -> str:
            return "done"

        def timed(decide):
            held = [gate.run("refund", {"order": n}).request.id for n in range(REQUESTS)]
            began = time.perf_counter()
            results = decide([(each, Approve()) for each in held])
            took = time.perf_counter() - began
            assert [each.state for each in results] == ["approved"] * REQUESTS
            return took

        with ledger.connect("ana") as connection:
            together = timed(connection.requests.decide_many)
            apart = timed(lambda votes: [connection.requests.decide(*each) for each in votes])
    rows = [("One `POST /decisions`", together), ("One HTTP request for each", apart)]
    report.table(("Approving 1,000 requests", "Seconds"), rows)
    report.target("1,000 decisions in one step (s)", together, 5)


if __name__ == "__main__":
    Report.run([decisions])
