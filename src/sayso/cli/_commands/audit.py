"""log, changes, receipt, export, key and erase."""

import json
import sys
from argparse import Namespace
from collections.abc import Iterator
from contextlib import closing

from sayso._connect import connect_database, existing_url, is_server
from sayso._contract.records import LoggedChange
from sayso._contract.views import call_view
from sayso._core.errors import InvalidInput
from sayso._core.model.call import Call, State
from sayso._core.values import canonical
from sayso._core.wording.summary import summary_of
from sayso._ledger import signers
from sayso._ledger.audit import retention
from sayso._ledger.local import LocalLedger
from sayso._receipts.csv import csv_lines
from sayso._receipts.jws import TrustedKeys
from sayso._receipts.period import Period, moment
from sayso._receipts.verify.export import verify_receipt
from sayso._system.settings import os_user
from sayso._system.terminal import SHORT_ID
from sayso.cli._display.cards import call_card
from sayso.cli._display.output import clock, count, paint, print_json, print_table
from sayso.cli._display.progress import Progress

from .requests import find_call_id, open_ledger
from .verify import counted, print_findings

_TOO_LONG_TO_LIST = ("handover", "text", "publicKey")  # --json has them


def log(options: Namespace) -> None:
    state = State(options.state) if options.state else None

    with open_ledger(options) as ledger:
        calls = ledger.calls.list(state=state, chat=options.chat, limit=options.limit)[::-1]
    if options.json:
        print_json([call_view(call) for call in calls])
    elif calls:
        print_table(("TIME", "ID", "STATE", "BY", "CALL"), [_log_row(call) for call in calls])
    else:
        print("There are no such calls." if state or options.chat else "There are no calls yet.")


def _log_row(call: Call) -> tuple[str, ...]:
    people = ", ".join(dict.fromkeys(decision.by for decision in call.decisions)) or "-"
    return (clock(call.created_at), call.id[:SHORT_ID], call.state, people, summary_of(call))


def receipt(options: Namespace) -> None:
    """A file or a pipe always gets JSON, since only that can be verified."""
    with open_ledger(options) as ledger:
        call_id = find_call_id(ledger, options.id)
        signed = ledger.calls.receipt(call_id)
        if options.json or not sys.stdout.isatty():
            print_json(signed)
            return
        print(*call_card(ledger.calls.get(call_id), signed["events"]), sep="\n")
        findings = verify_receipt(signed, TrustedKeys(ledger.public_keys()))
    print()
    print_findings(findings)
    print(paint(f"To keep it: sayso receipt {call_id[:SHORT_ID]} > receipt.json", "dim"))


def changes(options: Namespace) -> None:
    period = Period.parse(options.since, options.until)

    with open_ledger(options) as ledger:
        found = ledger.audit.changes(options.kind, period, options.limit)[::-1]
    if options.json:
        print_json(found)
    elif found:
        rows = [(clock(each.at), each.by or "-", each.kind, _details(each)) for each in found]
        print_table(("TIME", "BY", "KIND", "DETAILS"), rows)
    else:
        print("There are no such changes.")


def _details(change: LoggedChange) -> str:
    return ", ".join(
        f"{name}={value if isinstance(value, str) else canonical(value)}"
        for name, value in change.data.items()
        if value not in (None, []) and name not in _TOO_LONG_TO_LIST
    )


def export(options: Namespace) -> None:
    period = Period.parse(options.since, options.until)
    if options.sheet != "calls" and options.format != "csv":
        raise InvalidInput("--sheet goes with --format csv. JSON Lines hold calls and changes.")
    existing_url(options.url)
    progress = Progress("Exporting", shown=not sys.stdout.isatty())
    with open_ledger(options) as ledger, progress:
        lines: Iterator[bytes] = counted(ledger.audit.export(period), progress)
        if options.format == "csv":
            lines = csv_lines(map(json.loads, lines), options.sheet)
        sys.stdout.buffer.writelines(lines)


def key(options: Namespace) -> None:
    with open_ledger(options) as ledger:
        print_json(ledger.public_keys())


def rotate(options: Namespace) -> None:
    with open_database(database_url(options.url, "key rotate")) as ledger:
        keys = ledger.database.keys
        with ledger.database.write() as writing:
            new = signers.rotate(writing, keys, os_user())
    if options.json:
        print_json(new)
        return
    print(paint(f"Receipts are now signed by key {new['kid']}.", "green"))
    print(paint(f"1. Back up {keys.path}, and copy it to each machine that has its own.", None))
    print("   Running processes take it up by themselves.")
    print("2. Give your auditor the public keys, old and new: sayso key > keys.json")


def erase(options: Namespace) -> int:
    before = moment(options.before, "--before")
    url = database_url(options.url, "erase")
    with open_database(url) as ledger, Progress("Erasing") as progress:
        if before > ledger.now():
            raise InvalidInput("--before is in the future. To erase all that has ended, give 0s.")
        progress.total = len(ledger.audit.history())
        erased = retention.erase(
            ledger.database,
            before,
            os_user(),
            dry_run=options.dry_run,
            force=options.force,
            advance=progress.advance,
        )
    if options.json:
        print_json(erased)
        return int(erased.unverified > 0)
    did = "Would erase" if options.dry_run else "Erased"
    calls = count(erased.calls, "call")
    print(f"{did} the arguments and results of {calls} that ended before {clock(before)}.")
    if erased.still_open:
        print(f"Kept {count(erased.still_open, 'older call')} still open or unknown.")
    if erased.unverified:
        kept = f"Kept {count(erased.unverified, 'call')} whose receipt fails. Run: sayso verify"
        print(paint(f"{kept} (--force erases those that can be read)", "red"))
    return int(erased.unverified > 0)


def database_url(url: str | None, command: str) -> str:
    """For a command that needs the database itself, and must not make a new one."""
    location = existing_url(url)
    if is_server(location):
        raise InvalidInput(
            f"`sayso {command}` works on the database, not through a server. Run it where the "
            "server runs, with the server's SAYSO_URL."
        )
    return location


def open_database(url: str) -> closing[LocalLedger]:
    """`url` is one that `database_url` gave."""
    return closing(connect_database(url))
