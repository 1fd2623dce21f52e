"""The commands that read and erase the record: log, changes, receipt, export, key and erase."""

import json
import sys
from argparse import Namespace
from collections.abc import Iterator

from sayso._connect import existing_url
from sayso._contract.ledger import Ledger
from sayso._contract.records import LoggedChange
from sayso._contract.views import call_view
from sayso._core.errors import InvalidInput
from sayso._core.model.call import Call, State
from sayso._core.values import canonical
from sayso._core.wording.summary import summary_of
from sayso._ledger import signers
from sayso._ledger.audit import retention
from sayso._receipts.csv import csv_lines
from sayso._receipts.jws import TrustedKeys
from sayso._receipts.keys import generate
from sayso._receipts.period import Period, moment
from sayso._receipts.verify.export import verify_receipt
from sayso._system.settings import os_user
from sayso._system.terminal import SHORT_ID
from sayso.cli._display.cards import call_card
from sayso.cli._display.output import clock, count, paint, print_json, report_list
from sayso.cli._display.progress import Progress
from sayso.cli.command import ID, ONLY_CHAT, TENANT, Flag, command, number, switch
from sayso.cli.ledger import database_url, find_call_id, ledger_command, open_database, open_ledger

from .verify import counted, print_findings

_TOO_LONG_TO_LIST = ("handover", "text", "publicKey")  # --json has them
_STATES = (
    "pending approved running forwarded succeeded failed unknown denied blocked expired cancelled"
)
_TIME = "a date or time (UTC unless it names a zone), or an age such as 90d"
_LIMIT = number("-n", "--limit", default=30, help="how many of the latest (default: 30)")
_PERIOD = (
    Flag("--since", metavar="TIME", help=_TIME),
    Flag("--until", metavar="TIME", help="up to, but not including, this time"),
)


@ledger_command(
    "log",
    "list the latest calls",
    Flag("--state", choices=_STATES.split(), metavar="STATE", help=_STATES),
    ONLY_CHAT,
    _LIMIT,
)
def log(ledger: Ledger, options: Namespace) -> None:
    state = State(options.state) if options.state else None
    calls = ledger.calls.list(state=state, chat=options.chat, limit=options.limit)[::-1]
    views, rows = [call_view(call) for call in calls], [_log_row(call) for call in calls]
    none = "There are no such calls." if state or options.chat else "There are no calls yet."
    report_list(options, views, "TIME  ID  STATE  BY  CALL", rows, none)


def _log_row(call: Call) -> tuple[str, ...]:
    people = ", ".join(dict.fromkeys(decision.by for decision in call.decisions)) or "-"
    return (clock(call.created_at), call.id[:SHORT_ID], call.state, people, summary_of(call))


@ledger_command("receipt", "print a call's signed receipt", ID)
def receipt(ledger: Ledger, options: Namespace) -> None:
    """Print a receipt. A file or a pipe always gets JSON, since only that can be verified."""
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


@command(
    "changes",
    "list changes to policy and access, and refusals",
    Flag("--kind", help="only this kind, such as token_created or refused"),
    _LIMIT,
    *_PERIOD,
    TENANT,
)
def changes(options: Namespace) -> None:
    period = Period.parse(options.since, options.until)
    with open_ledger(options) as ledger:
        found = ledger.audit.changes(options.kind, period, options.limit)[::-1]
    rows = [(clock(each.at), each.by or "-", each.kind, _details(each)) for each in found]
    report_list(options, found, "TIME  BY  KIND  DETAILS", rows, "There are no such changes.")


def _details(change: LoggedChange) -> str:
    return ", ".join(
        f"{name}={value if isinstance(value, str) else canonical(value)}"
        for name, value in change.data.items()
        if value not in (None, []) and name not in _TOO_LONG_TO_LIST
    )


@command(
    "export",
    "print receipts and changes for an auditor",
    *_PERIOD,
    TENANT,
    Flag(
        "--format",
        choices=("jsonl", "csv"),
        default="jsonl",
        help="JSON Lines can be verified, and CSV is for a spreadsheet (default: jsonl)",
    ),
    Flag(
        "--sheet",
        choices=("calls", "changes"),
        default="calls",
        help="what the rows of a CSV are (default: calls)",
    ),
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


@ledger_command("key", "print the public keys that verify receipts, as a JWKS")
def key(ledger: Ledger, options: Namespace) -> None:
    print_json(ledger.public_keys())


@command("key generate", "print a new key for SAYSO_KEY; keep it secret", json=False)
def generate_key(options: Namespace) -> None:
    print(generate())


@command("key rotate", "sign with a new key; old receipts still verify")
def rotate(options: Namespace) -> None:
    with open_database(database_url(options.url, "key rotate")) as ledger:
        keys = ledger.database.keys
        with ledger.database.write() as writing:
            new = signers.rotate(writing, keys, os_user())
    if keys.path is None:
        print(keys.as_text())  # alone on standard output, so that it can be piped into a store
        print(
            "This is the new SAYSO_KEY, and its only copy. Store it, and restart each process with "
            "it. Until then, they sign with the old key.",
            file=sys.stderr,
        )
        return
    if options.json:
        print_json(new)
        return
    print(paint(f"Receipts are now signed by key {new['kid']}.", "green"))
    print(paint(f"1. Back up {keys.path}, and copy it to each machine that has its own.", None))
    print("   Running processes take it up by themselves.")
    print("2. Give your auditor the public keys, old and new: sayso key > keys.json")


@command(
    "erase",
    "erase old arguments and results, and keep the receipts",
    Flag("--before", required=True, metavar="TIME", help=f"calls that ended before this: {_TIME}"),
    TENANT,
    switch("--dry-run", help="only count them"),
    switch("--force", help="also calls whose receipts fail, and go on failing"),
)
def erase(options: Namespace) -> int:
    before = moment(options.before, "--before")
    url = database_url(options.url, "erase")
    with open_database(url) as whole, Progress("Erasing") as progress:
        ledger = whole.within(options.tenant)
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
