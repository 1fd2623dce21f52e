"""Grants and the stop switch."""

from . import AddCommand, count, life


def declare(add: AddCommand) -> None:
    grant = add("grant", "grants:grant", "approve a request, and don't ask again about its like")
    grant.add_argument("id", help="a request, or a past call")
    grant.add_argument("--expires", type=life, metavar="TIME", help="default: 1h, at most 30d")
    limit = grant.add_mutually_exclusive_group()
    limit.add_argument("--uses", type=count, metavar="N", help="how many calls (default: 10)")
    limit.add_argument("--unlimited", action="store_true", help="any number of calls")
    grant.add_argument(
        "--scope", choices=("chat", "agent", "any"), help="this chat (default), agent, or any agent"
    )
    for flag, metavar, text in (
        ("--vary", "NAME", "this argument may be anything; '*' for all"),
        ("--at-most", "NAME=NUMBER", "this argument may be anything from 0 up to this"),
        ("--total", "NAME=NUMBER", "this argument may add up to this, over all uses"),
    ):
        grant.add_argument(flag, action="append", default=[], metavar=metavar, help=text)
    grant.add_argument("--when", metavar="CEL", help="a condition; the arguments it names may vary")
    grant.add_argument("--pending", action="store_true", help="also approve the requests that wait")
    grant.add_argument("-y", "--yes", action="store_true", help="make it without confirming")

    listing = add("grant list", "grants:list_grants", "list the live grants")
    listing.add_argument("--all", action="store_true", help="ended ones too")
    listing.add_argument("-n", "--limit", type=count, default=100, metavar="N", help="default: 100")
    add("grant show", "grants:show_grant", "show a grant's reach and its uses").add_argument("id")
    revoke = add("grant revoke", "grants:revoke", "end a grant")
    revoke.add_argument("id")

    pause = add("pause", "grants:pause", "keep calls from starting, approved ones too")
    pause.add_argument("--reason", metavar="TEXT", help="why, for the record and the agent")
    add("pause list", "grants:list_pauses", "list the pauses in force")
    lift = add("pause lift", "grants:lift", "lift a pause")
    lift.add_argument("--made-by", metavar="NAME", help="whose pause (default: your own)")
    for command in (pause, lift):
        command.add_argument("--agent", metavar="GLOB", help="only this agent")
        command.add_argument("--tool", metavar="GLOB", help="only this tool")

    reconsider = add("reconsider", "grants:reconsider", "let an often denied call ask again")
    reconsider.add_argument("id")
    for command in (grant, revoke, pause, lift, reconsider):
        command.add_argument("--by", metavar="NAME", help="who you are (default: your account)")
