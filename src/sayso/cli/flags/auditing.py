"""The log, receipts and their verification."""

import argparse

from . import AddCommand, count

_CALL_STATES = (
    "pending approved running forwarded succeeded failed unknown denied blocked expired cancelled"
)
_TIME = "a date or time (UTC unless it names a zone), or an age such as 90d"


def declare(add: AddCommand) -> None:
    log = add("log", "audit:log", "list the latest calls")
    log.add_argument("--state", choices=_CALL_STATES.split(), metavar="STATE", help=_CALL_STATES)
    log.add_argument("--chat", help="only this chat")
    _limit(log)
    add("receipt", "audit:receipt", "print a call's signed receipt").add_argument("id")

    changes = add("changes", "audit:changes", "list changes to policy and access, and refusals")
    changes.add_argument("--kind", help="only this kind, such as token_created or refused")
    _limit(changes)
    _period(changes)

    export = add("export", "audit:export", "print receipts and changes for an auditor")
    _period(export)
    export.add_argument(
        "--format",
        choices=("jsonl", "csv"),
        default="jsonl",
        help="JSON Lines can be verified, and CSV is for a spreadsheet (default: jsonl)",
    )
    export.add_argument(
        "--sheet",
        choices=("calls", "changes"),
        default="calls",
        help="what the rows of a CSV are (default: calls)",
    )

    verify = add("verify", "verify:verify", "check receipts, and show who agreed to what")
    verify.add_argument(
        "file", nargs="?", help="an export or a receipt, or - (default: the ledger)"
    )
    verify.add_argument("--key", metavar="FILE", help="from `sayso key` (default: the ledger's)")
    shown = verify.add_mutually_exclusive_group()
    shown.add_argument("--call", metavar="ID", help="check all, and show this call")
    shown.add_argument("--all", action="store_true", help="show all decided calls, not only 20")

    add("key", "audit:key", "print the public keys that verify receipts, as a JWKS")
    add("key rotate", "audit:rotate", "sign with a new key; old receipts still verify")

    erase = add("erase", "audit:erase", "erase old arguments and results, and keep the receipts")
    erase.add_argument(
        "--before", required=True, metavar="TIME", help=f"calls that ended before this: {_TIME}"
    )
    erase.add_argument("--dry-run", action="store_true", help="only count them")
    erase.add_argument(
        "--force", action="store_true", help="also calls whose receipts fail, and go on failing"
    )


def _limit(command: argparse.ArgumentParser) -> None:
    text = "how many of the latest (default: 30)"
    command.add_argument("-n", "--limit", type=count, default=30, metavar="N", help=text)


def _period(command: argparse.ArgumentParser) -> None:
    command.add_argument("--since", metavar="TIME", help=_TIME)
    command.add_argument("--until", metavar="TIME", help="up to, but not including, this time")
