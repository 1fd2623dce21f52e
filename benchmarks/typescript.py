"""The TypeScript client, against a server on SQLite. See docs/performance.md.

uv run --group dev --group bench python benchmarks/typescript.py [allowed] [waiting] [size]
"""

import gzip
import json
import os
import sys
from pathlib import Path

from report import Report
from server import server

sys.path.append(str(Path(__file__).parents[1]))
from tests.support.typescript import build, run

ROUNDS, WAITERS = 1000, 1000


def measure(folder, part, size):
    with server(f"sqlite:///{folder}/sayso.db") as (_, approver, agent):
        os.environ.update(
            SAYSO_URL=agent["url"],
            SAYSO_TOKEN=agent["token"],
            APPROVER_TOKEN=approver.headers["Authorization"].removeprefix("Bearer "),
        )
        return json.loads(run("node", Path(__file__).with_suffix(".mjs"), part, str(size)))


def allowed(folder, report):
    bare, gated = measure(folder, "allowed", ROUNDS)
    report.table(("An allowed call", "Median ms"), [("Two bare fetches", bare), ("Sayso", gated)])
    report.target("TypeScript allowed call / two bare fetches", gated / bare, 1.3)


def waiting(folder, report):
    held, connections, ran = measure(folder, "waiting", WAITERS)
    assert held == ran == WAITERS
    report.target(f"Connections of {WAITERS:,} waiting TypeScript calls", connections, 1)


def size(folder, report):
    bundle = run("npx", "esbuild", "dist/index.js", "--bundle", "--minify", "--format=esm")
    report.target("TypeScript core, gzipped kB", len(gzip.compress(bundle.encode())) / 1000, 15)


if __name__ == "__main__":
    build()
    Report.run((allowed, waiting, size))
