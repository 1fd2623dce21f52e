"""Compares what tools did, and what people were shown and told, with the ledger.

It imports nothing from Sayso or the rest of the campaign. It has its own SQL, hashes and copy of
the policy.
"""

import json
from collections import Counter
from itertools import chain

from . import coverage, hooks, migrations, parking, promises, receipts, tenants
from .evidence import Ledger, Log, copy_ledger
from .gateway import attribute_effects, wrong_replies
from .migrations import survey

__all__ = ["check", "copy_ledger", "survey"]


def check(folder, database, ways, *, calls, faults):
    log, ledger = Log(folder / "log.jsonl"), Ledger(folder)
    keys = json.loads((folder / "keys.json").read_text())
    attribute_effects(log, ledger)
    work = coverage.work(log, ledger, ways)
    violations = {
        "nothing ran unapproved": chain(
            promises.unapproved(log, ledger), hooks.unapproved(log, ledger)
        ),
        "nothing ran with other arguments": promises.altered(log, ledger),
        "nothing ran twice": chain(promises.repeated(log, ledger), hooks.repeated(ledger)),
        "nothing acknowledged was lost": chain(
            promises.lost(log, ledger), hooks.lost(log, ledger), wrong_replies(log)
        ),
        "nothing crossed tenants": tenants.crossings(log, ledger),
        "each parked run went on once": parking.problems(log),
        "each undo kept newer work": hooks.wrong_undos(log),
        "each migration was whole": migrations.problems(log),
        "every receipt verifies": receipts.problems(log, ledger, keys),
        "nothing crashed or hung": _crashes(log, folder / "output.log"),
        "enough happened": coverage.gaps(log, work, database, ways, calls, faults),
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
