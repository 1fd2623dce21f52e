"""doctor: is the policy sound, is the ledger healthy, and what is gated on this machine?"""

import functools
import platform
from argparse import Namespace
from collections.abc import Callable, Iterator
from contextlib import closing
from datetime import datetime
from importlib.metadata import version
from urllib.parse import urlsplit

import msgspec

from sayso._coding_agents.install import hook_status, server_status
from sayso._connect import connect, existing_url, is_server, ledger_url, transport_of
from sayso._core.errors import Error, NotFound
from sayso._ledger.database import Ledger
from sayso._ledger.maintenance import doctor as checkup
from sayso._ledger.maintenance.doctor import Check, failed, ok, warning
from sayso._notifications.config import load_channels
from sayso._notifications.status import complaints
from sayso._policy.file.source import PolicySource, misplaced_paths
from sayso._store import open_store
from sayso._store.sqlite import file as ledger_file
from sayso._system.network import LOOPBACK_HOSTS
from sayso.cli._display.output import count, paint, print_json

_STYLES = {"ok": "green", "warning": "yellow", "failed": "red"}


def doctor(options: Namespace) -> int:
    """Exits with 1 if a check failed. A warning alone does not."""
    checks = [
        ok("sayso", f"{version('sayso')} on Python {platform.python_version()}"),
        *_guarded("policy", lambda: _policy(options.policy)),
        *_guarded("ledger", lambda: _ledger(ledger_url(options.url))),
        *_guarded("hooks", hook_status.checks),
        *_guarded("mcp", server_status.checks),
    ]
    failures = sum(check.status == "failed" for check in checks)
    if options.json:
        print_json({"ok": not failures, "checks": checks})
        return int(failures > 0)
    for check in checks:
        first, *rest = check.message.split("\n")
        status = paint(check.status.ljust(7), _STYLES[check.status])
        print(f"{status}  {check.name:<8}  {paint(first, None)}")
        for line in rest:
            print(" " * 19 + paint(line, None))
    if failures:
        print("\n" + paint(f"{count(failures, 'check')} failed.", "red"))
    return int(failures > 0)


def _guarded(name: str, checks: Callable[[], Iterator[Check]]) -> Iterator[Check]:
    """Sayso's errors already name the cause and the fix, and one must not hide the next."""
    try:
        yield from checks()
    except Error as error:
        yield failed(name, str(error))


def _policy(file: str | None) -> Iterator[Check]:
    source = PolicySource(file, quiet=True)
    policy = source.current()
    if policy.version is None:
        yield ok(
            "policy", "none here, so a call is held unless its tool or a server says otherwise"
        )
    elif source.path.stat().st_mode & 0o002:
        yield failed("policy", f"Any account can rewrite it. Run: chmod 644 {source.path}")
    elif flaws := policy.flaws():
        yield failed("policy", "\n".join(flaws))
    elif misplaced := list(misplaced_paths(policy)):
        yield warning("policy", "\n".join(misplaced))
    else:
        yield ok("policy", f"{count(len(policy.rules), 'rule')} in {source.path}")


def _ledger(url: str) -> Iterator[Check]:
    if is_server(url):
        yield from _guarded("server", lambda: _server(url))
        return
    try:
        store = open_store(existing_url(url))  # or the ledger's key would be made on this machine
    except NotFound as error:
        yield warning("ledger", f"{error} The first call makes it.")
        return
    is_file = url.startswith("sqlite:///")
    if is_file:
        yield from _guarded("ledger", lambda: checkup.check_file(ledger_file.path_of(url)))
    try:
        ledger = Ledger(store)
    except Error as error:
        yield failed("key", str(error))
        return
    parts = {
        **({} if is_file else {"ledger": checkup.check_postgres}),
        "key": checkup.check_key,
        "receipts": checkup.check_receipts,
        "calls": checkup.check_calls,
        "backup": checkup.check_backups,
        "notices": _notices,
    }
    with closing(ledger):
        for name, part in parts.items():
            yield from _guarded(name, functools.partial(part, ledger))


def _notices(ledger: Ledger) -> Iterator[Check]:
    channels = load_channels()
    with ledger.store.read() as reading:
        wrong = complaints(reading)
    for name, complaint in wrong.items():
        yield warning("notices", f"{name}: {complaint}")
    if channels and not wrong:
        names = ", ".join(channel.name for channel in channels)
        yield ok("notices", f"sent by {names}. To try: sayso notify test")


def _server(url: str) -> Iterator[Check]:
    with closing(connect(url, judges=False)) as ledger:
        transport = transport_of(ledger)
        ready = msgspec.json.decode(transport.send("GET", "/ready", patience=0))
        yield ok("server", "ready")
        yield checkup.check_clock(datetime.fromisoformat(ready["time"]))
        session = msgspec.json.decode(transport.send("GET", "/session", limit=1))
        yield ok("token", f"{session['name']}, with the role {session['role']}")
        if session["version"] != version("sayso"):
            yield warning("version", f"The server runs {session['version']}. Use the same here.")
    host = urlsplit(url).hostname
    if url.startswith("http://") and host not in LOOPBACK_HOSTS:
        yield warning("tls", "The token travels as plain text. Put a TLS proxy in front.")
