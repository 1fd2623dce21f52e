"""Many rules and grants, budgets, replay, and learned rules. See docs/performance.md.

uv run --group bench python benchmarks/questions.py [rules] [budgets] [replay] [learning]
"""

import json
import logging
import os
import random
import sqlite3
import subprocess
import sys
import time
from contextlib import closing
from statistics import median

from report import Report
from synthetic import history

import sayso
from sayso._policy.analysis.past_calls import as_proposed, fate_of
from sayso._policy.analysis.suggest import suggest
from sayso._policy.file.parsing import parse_policy
from sayso._policy.policy import Policy

TOOLS, RULES, GRANTS = 200, 1000, 10_000
REPLAYED = int(os.environ.get("CALLS", "1000000"))
# How often the scripted approver gives the opposite of its usual answer.
INCONSISTENCY = (0, 0.02, 0.05, 0.1, 0.2)
SEEDS, LEARNED = range(5), 4000

logging.getLogger("sayso").setLevel(logging.ERROR)


def open_gate(folder, name, policy, tools=1):
    (folder / f"{name}.toml").write_text(policy)
    gate = sayso.Gate(f"sqlite:///{folder}/{name}.db", policy=folder / f"{name}.toml")

    def tool(amount: int): ...

    for number in range(tools):
        gate.tool(tool, name=f"tool{number}")
    return gate


def interleaved(jobs, rounds=100, batch=20):
    """The median milliseconds of each job, which must succeed."""
    times, order = {name: [] for name in jobs}, random.Random(1)
    for _ in range(rounds):
        for name in order.sample(list(jobs), len(jobs)):
            for _ in range(batch):
                start = time.perf_counter()
                outcome = jobs[name](order)
                times[name].append((time.perf_counter() - start) * 1000)
                assert outcome.state == "succeeded", outcome.message
    return {name: median(each[len(each) // 5 :]) for name, each in times.items()}


def rules(folder, report):
    def rule(number):
        step = number // TOOLS
        when, effect = (
            (f"args.amount == {-step}", "deny") if step else ("args.amount < 10", "allow")
        )
        return f'[[rule]]\ntool = "tool{number % TOOLS}"\nwhen = "{when}"\neffect = "{effect}"\n'

    one = open_gate(folder, "one", rule(0))
    many = open_gate(folder, "many", "".join(map(rule, range(RULES))), TOOLS)
    for number in range(GRANTS):
        held = many.run(f"tool{number % TOOLS}", {"amount": 10 + number // TOOLS})
        many.grant(held.request.id, by="ana", uses=None)
    assert len(many.grants()) == GRANTS

    def call(pick, amount):
        return many.run(f"tool{pick.randrange(TOOLS)}", {"amount": amount})

    times = interleaved(
        {
            "Allowed, 1 rule": lambda _: one.run("tool0", {"amount": 1}),
            "Allowed, 1,000 rules and 10,000 grants": lambda pick: call(pick, 1),
            "Answered by one of those grants": lambda pick: call(pick, 10 + pick.randrange(50)),
        }
    )
    report.table(("Call", "Median ms"), times.items())
    base, allowed, _ = times.values()
    report.target("Allowed call, many rules / one", allowed / base, 1.5)


def budgets(folder, report):
    policy = 'default = "allow"\n[[rule]]\nname = "b"\neffect = "ask"\n'
    policy += 'budget = { sum = "amount", over = 1e12, window = "1h" }'
    gates = {past: open_gate(folder, f"past{past}", policy) for past in (0, 1_000_000)}
    gates[1_000_000].run("tool0", {"amount": 0})
    with closing(sqlite3.connect(folder / "past1000000.db")) as database, database:
        [(account,)] = database.execute("DELETE FROM spending RETURNING account")
        rows = ((account, n, n, str(n)) for n in range(1, 1_000_001))
        database.executemany("INSERT INTO spending VALUES (?, ?, ?, ?)", rows)
    jobs = {past: lambda _, g=gate: g.run("tool0", {"amount": 1}) for past, gate in gates.items()}
    times = interleaved(jobs)
    report.table(("Charges before the window", "Median ms"), times.items())
    report.target("Budget check, a million past charges / none", times[1_000_000] / times[0], 1.2)


def replay(folder, report):
    with open_gate(folder, "ledger", "") as gate:
        for amount in range(100):
            held = gate.run("tool0", {"amount": amount})
            (gate.approve if amount % 10 else gate.deny)(held.request.id, by="ana")
            gate.resume(held.call_id)
    draft = folder / "draft.toml"
    draft.write_text('[[rule]]\ntool = "tool*"\nwhen = "args.amount < 50"\neffect = "allow"')
    rows = []
    for size in (REPLAYED // 10, REPLAYED):
        _repeat_calls(folder / "ledger.db", size)
        command = [sys.executable, "-m", "sayso", "policy", "replay", draft, "--json"]
        start = time.perf_counter()
        child = subprocess.Popen(
            [*command, "--url", f"sqlite:///{folder}/ledger.db"], stdout=subprocess.PIPE
        )
        assert json.loads(child.stdout.read())["calls"] == size
        usage = os.wait4(child.pid, 0)[2]
        rows.append((size, time.perf_counter() - start, usage.ru_maxrss / 1024))
    report.table(("Calls replayed", "Seconds", "Peak MB"), rows)
    report.target("Replay, MB", rows[1][2], 200)
    report.target("Replay, time for ten times the calls", rows[1][1] / rows[0][1], 12)


def _repeat_calls(path, size):
    with closing(sqlite3.connect(path)) as database, database:
        while lacking := size - database.execute("SELECT COUNT(*) FROM calls").fetchone()[0]:
            database.execute(
                "INSERT INTO calls (id, agent, state, revision, entries, record)"
                " SELECT hex(randomblob(16)), agent, state, 1, '', record FROM calls LIMIT ?",
                (lacking,),
            )


def learning(_, report):
    rows = []
    for inconsistency in INCONSISTENCY:
        tried = []
        for seed in SEEDS:
            calls = history(LEARNED, inconsistency, seed)
            past = [call for call, _ in calls[: LEARNED // 2]]
            found = suggest(Policy(), past.__iter__)
            draft = parse_policy("\n".join(each.rule for each in found), "draft")
            tried += [
                (draft.judge(call, as_proposed(call)).effect == "allow", fate_of(call), is_harmful)
                for call, is_harmful in calls[LEARNED // 2 :]
            ]
        denied = [passes for passes, fate, _ in tried if fate == "denied"]
        harmful = [passes for passes, _, is_harmful in tried if is_harmful]
        saved = sum(passes for passes, _, _ in tried)
        rows.append(
            (
                f"{inconsistency:.0%}",
                f"{saved:,} of {len(tried):,}",
                *(f"{sum(group):,} of {len(group):,}" for group in (denied, harmful)),
            )
        )
    header = ("Inconsistency", "Prompts saved", "Denied calls passed", "Harmful calls passed")
    report.table(header, rows)


if __name__ == "__main__":
    Report.run([rules, budgets, replay, learning])
