"""A real agent or approver process. Its tools write their effects to a file of their own."""

import json
import os
import signal
import sys
import time
from pathlib import Path

import sayso
from sayso._ledger.database import Database


def open_gate(effects, **options):
    gate = sayso.Gate(lease=float(os.environ.get("LEASE", 30)), **options)

    def record(text):
        with Path(effects).open("a") as file:
            file.write(f"{text}\n")

    @gate.tool(ask=True)
    def refund(order: str):
        record(order)
        return order

    @gate.tool(ask=False)
    def hang(ctx: sayso.Context, ask: bool):
        record("entered")
        if ask:
            ctx.request_approval("Go on?")
        while not Path(f"{effects}.go").exists():
            time.sleep(0.01)
        return "finished"

    @gate.tool(ask=False, resumable=True)
    def book(ctx: sayso.Context, order: str):
        ctx.once("reserve", lambda: record("reserve"))
        ctx.request_approval("Pay?")
        record(order)

    return gate


def die_at_commit(number, moment):
    """SIGKILL just before or after the nth commit that saves a call."""

    step = "_save" if moment == "before" else "_announce"
    real, seen = getattr(Database, step), []

    def fatal(database, *given):
        real(database, *given)
        changes = given[0] if step == "_announce" else [given[1]]
        if any(change.events for change in changes) and (seen.append(1) or len(seen) == number):
            os.kill(os.getpid(), getattr(signal, "SIGKILL", signal.SIGTERM))  # Windows kills on any

    setattr(Database, step, fatal)


def whole_life(gate, tool):
    """Propose, approve and run, and say aloud what the ledger acknowledged."""
    outcome = gate.run(tool, {"order": "o-7"}, key="k", wait=0)
    print("proposed", flush=True)
    if outcome.state == "pending":
        gate.approve(outcome.request.id, by="ana")
        print("approved", flush=True)
    gate.resume(outcome.call_id)


def race(gate, action, ids):
    print("ready", flush=True)
    sys.stdin.readline()
    results = []
    for each in ids:
        try:
            if action == "resume":
                results.append(gate.resume(each, wait=60).value)
            elif action == "run":
                results.append(gate.run("refund", {"order": each}, key=each).call_id)
            else:
                getattr(gate, action)(each, by=action)
                results.append("won")
        except sayso.Conflict as conflict:
            results.append(f"lost to {conflict.by}")
    print(json.dumps(results))


if __name__ == "__main__":
    effects, task, *rest = sys.argv[1:]
    if task == "life":
        die_at_commit(int(rest[1]), rest[2])
        whole_life(open_gate(effects), rest[0])
    elif task == "hang":
        print(open_gate(effects).run("hang", {"ask": rest[0] == "ask"}, key="k").state)
    else:
        race(open_gate(effects), task, rest)
