"""Compares what tools did, and what people were shown and told, with the ledger.

It imports nothing from Sayso or the rest of the campaign. It has its own SQL, hashes and copy of
the policy.
"""

import json
from collections import Counter

from . import coverage, promises, receipts
from .evidence import Ledger, Log, copy_ledger

__all__ = ["check", "copy_ledger"]


def check(folder, database, *, calls, faults):
    log, ledger = Log(folder / "log.jsonl"), Ledger(folder)
    keys = json.loads((folder / "keys.json").read_text())
    work = coverage.work(log, ledger)
    violations = {
        "nothing ran unapproved": promises.unapproved(log, ledger),
        "nothing ran with other arguments": promises.altered(log, ledger),
        "nothing ran twice": promises.repeated(log, ledger),
        "nothing acknowledged was lost": promises.lost(log, ledger),
        "every receipt verifies": receipts.problems(log, ledger, keys),
        "nothing crashed or hung": _crashes(log, folder / "output.log"),
        "enough happened": coverage.gaps(log, work, database, calls, faults),
    }
    violations = {promise: list(found) for promise, found in violations.items()}
    return {
        "work": work,
        "states": _counted(call["state"] for call in ledger.calls.values()),
        "faults": _counted(fault["kind"] for fault in log.all("fault")),
        "moments": _counted(fault["where"] for fault in log.all("fault") if "where" in fault),
        "violations": violations,
    }


def _counted(names):
    return dict(sorted(Counter(names).items()))


def _crashes(log, output):
    yield from (crash["text"] for crash in log.all("crash"))
    if count := output.read_bytes().count(b"Traceback (most recent call last)"):
        yield f"{output} has {count} tracebacks"
