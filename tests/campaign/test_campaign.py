"""A short campaign passes, and fails when a promise is broken on purpose."""

import ast
import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path

import pytest

from tests.support import ROOT
from tests.support.node import node_modules

UNAPPROVED = "nothing ran unapproved"
ALTERED = "nothing ran with other arguments"
TWICE = "nothing ran twice"
LOST = "nothing acknowledged was lost"
RECEIPTS = "every receipt verifies"
CROSSED = "nothing crossed tenants"
PARKED = "each parked run went on once"
UNDO = "each undo kept newer work"
MIGRATION = "each migration was whole"
TOO_LITTLE = "enough happened"


def campaign(*flags, status):
    """Gives each database's report."""
    node_modules(ROOT / "clients/typescript")
    with tempfile.TemporaryDirectory() as folder:
        Path(folder).chmod(0o711)  # PostgreSQL may run as another user
        ran = subprocess.run(
            [sys.executable, "-m", "campaign", "--json", *map(str, flags)],
            cwd=ROOT,
            env=os.environ | {"TMPDIR": folder},
            capture_output=True,
            text=True,
        )
    assert ran.returncode == status, ran.stdout + ran.stderr
    return json.loads(ran.stdout)


def broken(report):
    return {promise for promise, found in report["violations"].items() if found}


def sabotaged(bugs, ways, calls=120):
    flags = ("--calls", calls, "--faults", 0, "--sabotage", *bugs, "--ways", *ways)
    report = campaign("--on", "sqlite", *flags, status=1)["sqlite"]
    assert report["violations"]["nothing crashed or hung"] == []
    return report


@pytest.mark.timeout(600)
def test_the_promises_hold_under_every_kind_of_fault():
    reports = campaign("--calls", 600, "--faults", 24, status=0)
    assert {name: broken(each) for name, each in reports.items()} == {
        "sqlite": set(),
        "postgres": set(),
    }


@pytest.mark.parametrize(
    ("sabotage", "promise"),
    [
        ("take-no-for-yes", UNAPPROVED),
        ("ignore-edits", ALTERED),
        ("forget-keys", TWICE),
        ("lose-decisions", LOST),
        ("sign-the-wrong-chain", RECEIPTS),
    ],
)
def test_a_broken_promise_is_named(sabotage, promise):
    assert promise in broken(sabotaged([sabotage], ways=[]))


# To save time, several share a run. Each has words that none of the others in it can cause.
@pytest.mark.timeout(600)
@pytest.mark.parametrize(
    ("ways", "signs"),
    [
        (
            ["parking", "hooks", "gateway", "migration"],
            {
                "go-on-twice": (PARKED, "went on again"),
                "stretch-always": (UNAPPROVED, "AGENTS.md: it was written with no approval"),
                "undo-newer-work": (UNDO, "in c.txt, and not 'by hand"),
                "resend-over-mcp": (TWICE, "ran 2 times"),
                "commit-each-step": (MIGRATION, "half migrated"),
                "skip-in-bulk": (LOST, "is not in the ledger"),
            },
        ),
        (
            ["tenants", "parking", "typescript"],
            {
                "ignore-tenants": (CROSSED, "was shown to"),
                "lose-parked-runs": (PARKED, "never went on"),
                "forget-keys-in-typescript": (TWICE, "its key ran again"),
                "take-send-back-for-yes": (UNAPPROVED, "denied or sent back"),
            },
        ),
        ([], {"share-keys": (CROSSED, "was taken for a call of")}),
    ],
    ids=["hooks-and-others", "tenants-and-others", "keys"],
)
def test_a_break_of_each_way_is_named(ways, signs):
    violations = sabotaged(signs, ways, calls=200)["violations"]
    for sabotage, (promise, words) in signs.items():
        assert words in "\n".join(violations[promise]), sabotage


def test_a_run_in_which_little_happened_fails():
    report = campaign("--on", "sqlite", "--calls", 10**6, "--timeout", 0, status=1)["sqlite"]
    assert broken(report) == {TOO_LITTLE}
    gaps = "\n".join(report["violations"][TOO_LITTLE])
    for gap in ("of 1,000,000 calls", "only 0 of 40 faults", "never hit: full disk", "by grant"):
        assert gap in gaps


def test_the_checker_shares_no_code_with_what_it_checks():
    imported = set()
    for file in (ROOT / "campaign/checker").glob("*.py"):
        for node in ast.walk(ast.parse(file.read_text())):
            if isinstance(node, ast.Import):
                imported |= {alias.name.partition(".")[0] for alias in node.names}
            elif isinstance(node, ast.ImportFrom) and node.level != 1:
                imported.add("." * node.level + (node.module or "").partition(".")[0])
    assert imported - sys.stdlib_module_names == {"cryptography", "psycopg"}
