"""The log, receipts and their verification."""

from . import AddCommand, count

_CALL_STATES = (
    "pending approved running forwarded succeeded failed unknown denied blocked expired cancelled"
)


def declare(add: AddCommand) -> None:
    log = add("log", "auditing:log", "list the latest calls")
    log.add_argument("--state", choices=_CALL_STATES.split(), metavar="STATE", help=_CALL_STATES)
    log.add_argument("--chat", help="only this chat")
    log.add_argument("-n", "--limit", type=count, default=30, metavar="N", help="default: 30")
    add("receipt", "auditing:receipt", "print a call's signed receipt").add_argument("id")
    add("export", "auditing:export", "print all receipts and checkpoints as JSON Lines")
    add("key", "auditing:key", "print the public keys that verify receipts")
    verify = add("verify", "auditing:verify", "check the ledger, an export or a receipt")
    verify.add_argument(
        "file", nargs="?", help="an export or a receipt, or - (default: the ledger)"
    )
    verify.add_argument("--key", metavar="FILE", help="from `sayso key` (default: the ledger's)")
