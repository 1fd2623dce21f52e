"""Compares what tools did, and what people were shown and told, with the ledger.

It imports nothing from Sayso or the rest of the campaign. It has its own SQL, hashes and copy of
the policy.
"""

import json
from collections import Counter

from . import coverage, promises, receipts
from .evidence import Ledger, Log


def check(folder, url, *, calls, faults):
    log, ledger = Log(folder / "log.jsonl"), Ledger(url)
    keys = json.loads((folder / "keys.json").read_text())
    work = coverage.work(log, ledger)
    violations = {
        "nothing ran unapproved": promises.unapproved(log, ledger),
        "nothing ran with other arguments": promises.altered(log, ledger),
        "nothing ran twice": promises.repeated(log, ledger),
        "nothing acknowledged was lost": promises.lost(log, ledger),
        "every receipt verifies": receipts.problems(log, ledger, keys),
        "nothing crashed or hung": _crashes(log, folder / "output.log"),
        "enough happened": coverage.gaps(log, work, url, calls, faults),
    }
    violations = {promise: list(found) for promise, found in violations.items()}
    _save_accounts(folder, ledger, violations)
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


def _save_accounts(folder, ledger, violations):
    """The ledger goes with its disk, so keep what it says of each call that is named."""
    named = {text.partition(":")[0] for found in violations.values() for text in found}
    accounts = {call: ledger.events[call] for call in named & ledger.calls.keys()}
    (folder / "accounts.json").write_text(json.dumps(accounts, indent=1))
