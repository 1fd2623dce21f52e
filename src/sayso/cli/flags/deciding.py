"""Listing and deciding requests."""

from . import AddCommand


def declare(add: AddCommand) -> None:
    listing = add("list", "requests:list_pending", "list the requests that wait for a person")
    listing.add_argument("--chat", help="only this chat")
    listing.add_argument(
        "--mine", action="store_true", help="only those that your approval would bring closer"
    )
    add("show", "requests:show", "show a request or a call in full").add_argument("id")

    approve = add("approve", "requests:approve", "approve a request, with edits if you like")
    approve.add_argument("id")
    approve.add_argument(
        "--set",
        action="append",
        default=[],
        metavar="NAME=VALUE",
        help="change an argument, keeping its type (NAME:=JSON for any JSON value)",
    )
    approve.add_argument("--payload", metavar="JSON", help="the answer that the tool asks for")
    deny = add("deny", "requests:deny", "deny a request")
    deny.add_argument("id")

    watch = add("watch", "watch.command:watch", "decide requests as they come, one key each")
    watch.add_argument("--chat", help="only this chat")
    watch.add_argument("--quiet", action="store_true", help="show no desktop notices")

    settle = add("settle", "requests:settle", "say whether a call with an unknown outcome ran")
    settle.add_argument("id")
    finding = settle.add_mutually_exclusive_group(required=True)
    finding.add_argument("--ran", action="store_true", help="it took effect")
    finding.add_argument(
        "--not-ran", "--not-run", dest="ran", action="store_false", help="it did not"
    )

    for command in (approve, deny, settle):
        command.add_argument("--reason", metavar="TEXT", help="why, for the record and the agent")
    for command in (listing, approve, deny, settle, watch):
        command.add_argument("--by", metavar="NAME", help="who you are (default: your account)")
