"""Running a benchmark's parts, and printing their figures as Markdown."""

import json
import os
import platform
import sqlite3
import sys
import tempfile
from pathlib import Path


class Report:
    def __init__(self):
        self._targets = []

    @classmethod
    def run(cls, parts):
        """Run the parts named on the command line, or all. Exit with 1 if a target is missed."""
        known = {part.__name__: part for part in parts}
        if unknown := set(sys.argv[1:]) - known.keys():
            sys.exit(f"There is no part {unknown.pop()!r}. Choose from: {', '.join(known)}.")
        report = cls()
        print(
            f"{os.cpu_count()} cores, {platform.system()} {platform.machine()}, "
            f"Python {platform.python_version()}, SQLite {sqlite3.sqlite_version}\n"
        )
        for name in sys.argv[1:] or known:
            with tempfile.TemporaryDirectory() as folder:
                known[name](Path(folder), report)
        report.table(("Target", "Measured", "At most", "Met"), report._targets)
        if file := os.environ.get("BENCHMARK_TARGETS"):
            targets = [(name, value, float(limit)) for name, value, limit, _ in report._targets]
            Path(file).write_text(json.dumps(targets))
        sys.exit(any(row[-1] == "no" for row in report._targets))

    def target(self, name, measured, limit):
        self._targets.append((name, measured, f"{limit:g}", "yes" if measured <= limit else "no"))

    def table(self, header, rows):
        for row in (header, ["-"] * len(header), *rows):
            cells = (f"{cell:.2f}" if isinstance(cell, float) else str(cell) for cell in row)
            print(f"| {' | '.join(cells)} |")
        print(flush=True)
