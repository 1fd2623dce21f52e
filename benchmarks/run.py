"""Run every benchmark, and chart each figure against its target. See docs/performance.md.

uv run --group dev --group bench python benchmarks/run.py [NAME ...]
"""

import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path

from chart import chart

HERE = Path(__file__).parent
# The soak is left out: it takes 20 minutes, and needs no quiet machine.
NAMES = [
    "gate",
    "postgres",
    "server",
    "inbox",
    "chat",
    "adapters",
    "gateway",
    "hooks",
    "questions",
    "notices",
    "audit",
    "sizes",
    "tenants",
    "decisions",
    "typescript",
]


def main():
    if unknown := set(sys.argv[1:]) - set(NAMES):
        sys.exit(f"There is no benchmark {unknown.pop()!r}. Choose from: {', '.join(NAMES)}.")
    groups, statuses = {}, []
    with tempfile.TemporaryDirectory() as folder:
        for name in sys.argv[1:] or NAMES:
            print(f"## {name}\n", flush=True)
            targets = Path(folder, name)
            environment = os.environ | {"BENCHMARK_TARGETS": str(targets)}
            statuses.append(subprocess.call([sys.executable, HERE / f"{name}.py"], env=environment))
            if targets.exists():
                groups[name] = json.loads(targets.read_text())
    if not sys.argv[1:]:
        (HERE.parent / "docs/performance.svg").write_text(chart(groups))
    sys.exit(any(statuses))


if __name__ == "__main__":
    main()
