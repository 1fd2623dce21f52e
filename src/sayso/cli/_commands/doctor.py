"""`sayso doctor`: is the policy sound, is the ledger healthy, and what is gated on this machine?"""

import platform
import stat
from argparse import Namespace
from collections.abc import Iterator
from contextlib import closing
from datetime import datetime
from importlib.metadata import version
from urllib.parse import urlsplit

import msgspec

from sayso._client.ledger import RemoteLedger
from sayso._coding_agents.install import hook_status, server_status
from sayso._connect import connect, existing_url, is_server, ledger_url
from sayso._core.errors import NotFound
from sayso._ledger.access import Actor
from sayso._ledger.database import Database
from sayso._ledger.local import LocalLedger
from sayso._ledger.maintenance.doctor import (
    Check,
    check_clock,
    check_database,
    failed,
    guarded,
    ok,
    warning,
)
from sayso._notifications.config import load_channels
from sayso._notifications.service import Notifications
from sayso._policy.file.source import PolicySource, misplaced_paths
from sayso._system.files import anyone_may
from sayso._system.network import LOOPBACK_HOSTS
from sayso._undo import copies
from sayso.cli._display.output import count, paint, print_json
from sayso.cli.command import Flag, command

_STYLES = {"ok": "green", "warning": "yellow", "failed": "red"}


@command(
    "doctor",
    "check the set-up and what is gated, and say what to mend",
    Flag("--policy", metavar="FILE", help="the policy to check (default: $SAYSO_POLICY)"),
)
def doctor(options: Namespace) -> int:
    """Run every check. The exit status is 1 if one failed, but not for a warning."""
    checks = [
        ok("sayso", f"{version('sayso')} on Python {platform.python_version()}"),
        *guarded("policy", lambda: _policy(options.policy)),
        *guarded("ledger", lambda: _ledger(ledger_url(options.url))),
        *guarded("hooks", hook_status.checks),
        *guarded("undo", _undo),
        *guarded("mcp", server_status.checks),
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


def _policy(file: str | None) -> Iterator[Check]:
    source = PolicySource(file, quiet=True)
    policy = source.current()
    if policy.version is None:
        yield ok(
            "policy", "none here, so a call is held unless its tool or a server says otherwise"
        )
    elif anyone_may(source.path, stat.S_IWOTH):
        yield failed("policy", f"Any account can rewrite it. Run: chmod 644 {source.path}")
    elif flaws := policy.flaws():
        yield failed("policy", "\n".join(flaws))
    elif misplaced := list(misplaced_paths(policy)):
        yield warning("policy", "\n".join(misplaced))
    else:
        yield ok("policy", f"{count(len(policy.rules), 'rule')} in {source.path}")


def _ledger(url: str) -> Iterator[Check]:
    if is_server(url):
        yield from guarded("server", lambda: _server(url))
        return
    try:
        existing_url(url)  # opening a missing ledger would create it, and its key
    except NotFound as error:
        yield warning("ledger", f"{error} The first call makes it.")
        return
    yield from check_database(url, notices=_notices)


def _undo() -> Iterator[Check]:
    if sizes := copies.sizes():
        yield ok("undo", f"copies for {len(sizes):,} edits, {sum(sizes) / 1e6:,.1f} MB")


def _notices(database: Database) -> Iterator[Check]:
    channels = load_channels()
    wrong = Notifications(LocalLedger(database, Actor())).complaints()
    for name, complaint in wrong.items():
        yield warning("notices", f"{name}: {complaint}")
    if channels and not wrong:
        names = ", ".join(channel.name for channel in channels)
        yield ok("notices", f"sent by {names}. To try: sayso notify test")


def _server(url: str) -> Iterator[Check]:
    with closing(connect(url, judges=False)) as ledger:
        assert isinstance(ledger, RemoteLedger)
        transport = ledger.transport
        ready = msgspec.json.decode(transport.send("GET", "/ready", retry_for=0))
        yield ok("server", "ready")
        yield check_clock(datetime.fromisoformat(ready["time"]))
        session = msgspec.json.decode(transport.send("GET", "/session", limit=1))
        yield ok("token", f"{session['name']}, with the role {session['role']}")
        if session["version"] != version("sayso"):
            yield warning("version", f"The server runs {session['version']}. Use the same here.")
    host = urlsplit(url).hostname
    if url.startswith("http://") and host not in LOOPBACK_HOSTS:
        yield warning("tls", "The token travels as plain text. Put a TLS proxy in front.")
