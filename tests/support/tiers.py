"""Splits the suite in two. `--fast` runs the cases that need only Python, and `-m e2e` the rest.

A case is in the fast tier if its file is listed here, it runs on SQLite, and it has no `e2e` mark.
`--fast` imports no other test file, so it needs none of their packages.

A case marked `posix` or `windows` is left out on the other kind of system.
"""

import os
from pathlib import Path

import pytest

_TESTS = Path(__file__).parents[1]
_FAST = [
    _TESTS / name
    for name in (
        "behaviour",
        "cli/test_deciding.py",
        "cli/test_run.py",
        "client",
        "coding_agents/test_events.py",
        "core",
        "faults",
        "formats",
        "gate",
        "ledger/people/test_quorum.py",
        "ledger/people/test_visibility.py",
        "policy/test_matching.py",
        "policy/test_paths_at_the_claim.py",
        "policy/test_policy_file.py",
        "policy/test_powershell.py",
        "policy/test_windows_and_macos.py",
        "receipts",
        "server/api/test_access.py",
        "server/api/test_api.py",
        "store/test_sqlite.py",
        "system/test_typed_values.py",
    )
]


def pytest_addoption(parser):
    parser.addoption("--fast", action="store_true", help="only the tests that need only Python")


def pytest_ignore_collect(collection_path, config):
    leads_to_fast = any(path.is_relative_to(collection_path) for path in _FAST)
    if config.getoption("fast") and not (leads_to_fast or _is_listed(collection_path)):
        return True
    return None


@pytest.hookimpl(tryfirst=True)  # before `-m` reads the marks
def pytest_collection_modifyitems(config, items):
    foreign = "posix" if os.name == "nt" else "windows"
    items[:] = [item for item in items if not item.get_closest_marker(foreign)]
    for item in items:
        if not _is_listed(item.path) or _needs_more(item):
            item.add_marker("e2e")
    if config.getoption("fast"):
        items[:] = [item for item in items if not item.get_closest_marker("e2e")]


def _is_listed(path):
    return any(path.is_relative_to(listed) for listed in _FAST)


def _needs_more(item):
    values = item.callspec.params.values() if hasattr(item, "callspec") else ()
    kinds = {value for value in values if isinstance(value, str)}
    if "server" in kinds and item.path.parent.name == "behaviour":
        return True  # the same case also runs on a local ledger, in a third of the time
    return bool({"postgres", "server on postgres", "browser"} & {*kinds, *item.fixturenames})
