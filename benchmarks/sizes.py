"""The space that a call takes, and the time that large arguments take.

Run: python benchmarks/sizes.py [space] [large]
"""

import json
import os
import resource
import sqlite3
import time
from contextlib import chdir, closing
from statistics import median

import pydantic
from report import Report

import sayso
from sayso._coding_agents.hook import Options, after_tool, before_tool
from sayso._coding_agents.hook.events import Event, read_body
from sayso._coding_agents.registry import AGENTS
from sayso._policy.file.starter import starter_policy
from sayso._store.sqlite.file import path_of
from sayso._system.settings import config_folder, default_url

CALLS, ROUNDS = 1000, 5
SESSION = "0b1f2c3d-aaaa-bbbb-cccc-123456789012"


def kilobytes_each(path, make_calls):
    def size():
        with closing(sqlite3.connect(path)) as database:
            database.execute("PRAGMA wal_checkpoint(TRUNCATE)")
        return path.stat().st_size

    sayso.Gate(f"sqlite:///{path}").close()
    empty = size()
    make_calls(f"sqlite:///{path}")
    return (size() - empty) / CALLS / 1000


def python_calls(url):
    with sayso.Gate(url) as gate:

        @gate.tool(ask="args.amount > 1000")
        def transfer(amount: int, to: str) -> str:
            return f"Sent {amount} to {to}"

        for amount in range(CALLS):
            transfer(amount, "bob")


def hook_calls(url):
    """What the two hooks do for a command, with the checkpoint that closing the ledger signs."""
    options = Options("claude-code", wait=0, url=url)
    for number in range(CALLS):
        body = {"session_id": SESSION, "cwd": os.environ["CLAUDE_PROJECT_DIR"], "tool_name": "Bash"}
        body |= {"tool_use_id": f"t{number}", "tool_input": {"command": "cat notes.txt | wc -l"}}
        before, after = (
            Event(*read_body(AGENTS["claude-code"], json.dumps(body | event).encode()))
            for event in ({"hook_event_name": "PreToolUse"}, {"hook_event_name": "PostToolUse"})
        )
        with closing(before_tool.open_runtime(options)) as runtime:
            assert before_tool.decide(runtime, before, options, bool).state == "forwarded"
            with closing(after_tool.open_ledger(options)) as ledger:
                after_tool.record(ledger, after)


def space(folder, report):
    (project := folder / "project").mkdir()
    os.environ.update(XDG_CONFIG_HOME=str(folder / "config"), XDG_DATA_HOME=str(folder / "data"))
    report.target("kB for an allowed call", kilobytes_each(folder / "a.db", python_calls), 3)

    # The ledger and the policy are where `sayso hook install` puts them.
    config_folder().mkdir(parents=True)
    (config_folder() / "policy.toml").write_text(starter_policy())
    os.environ["CLAUDE_PROJECT_DIR"] = str(project)
    with chdir(project):
        report.target("kB through a hook", kilobytes_each(path_of(default_url()), hook_calls), 4.5)


class Row(pydantic.BaseModel):
    id: int
    n: str
    ok: bool


def large(folder, report):
    rows = [{"id": number, "n": "ab", "ok": True} for number in range(122_000)]
    text = json.dumps({"rows": rows}, separators=(",", ":"))
    with sayso.Gate(f"sqlite:///{folder}/large.db") as gate:

        @gate.tool(ask=False)
        def plain(rows: list[dict]) -> int:
            return len(rows)

        @gate.tool(ask=False)
        def typed(rows: list[Row]) -> int:
            return len(rows)

        actions = {
            "Parsing and writing the JSON": lambda: json.dumps(json.loads(text)),
            "An allowed call, list[dict]": lambda: plain(rows),
            "An allowed call, a list of models": lambda: typed(rows),
        }
        results = []
        for name, action in actions.items():
            seconds = median(_timed(action) for _ in range(ROUNDS))
            results.append(
                (name, seconds, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e3)
            )
    report.table((f"{len(text) / 1e6:.1f} MB of small objects", "Seconds", "Peak MB"), results)
    for name, seconds, _ in results[1:]:
        report.target(f"{name} / the JSON", seconds / results[0][1], 5)


def _timed(action):
    start = time.perf_counter()
    action()
    return time.perf_counter() - start


if __name__ == "__main__":
    Report.run([space, large])
