"""`sayso grant`, and its subcommands list, show and revoke."""

import sys
from argparse import Namespace
from contextlib import redirect_stdout
from decimal import Decimal
from typing import Any

from msgspec.structs import replace

from sayso._contract.ledger import Ledger
from sayso._contract.records import Offer
from sayso._core.errors import InvalidInput
from sayso._core.rules.grants import Grant, Terms
from sayso._policy.amounts import in_words
from sayso._system.terminal import SHORT_ID, visible
from sayso._system.typed_values import read_number
from sayso.cli._display.output import (
    clock,
    count,
    paint,
    print_json,
    report,
    report_list,
    time_left,
)
from sayso.cli._display.prompts import confirm
from sayso.cli.command import BY, ID, Flag, OneOf, number, repeated, switch, time_span
from sayso.cli.ledger import find, ledger_command

from .requests import headline


@ledger_command(
    "grant",
    "approve a request, and don't ask again about its like",
    Flag("id", help="a request, or a past call"),
    time_span("--expires", "default: 1h, at most 30d"),
    OneOf(
        number("--uses", help="how many calls (default: 10)"),
        switch("--unlimited", help="any number of calls"),
    ),
    Flag(
        "--scope", choices=("chat", "agent", "any"), help="this chat (default), agent, or any agent"
    ),
    repeated("--vary", "NAME", "this argument may be anything; '*' for all"),
    repeated("--at-most", "NAME=NUMBER", "this argument may be anything from 0 up to this"),
    repeated("--total", "NAME=NUMBER", "this argument may add up to this, over all uses"),
    Flag("--when", metavar="CEL", help="a condition; the arguments it names may vary"),
    switch("--pending", help="also approve the requests that wait"),
    switch("-y", "--yes", help="make it without confirming"),
    BY,
)
def grant(ledger: Ledger, options: Namespace) -> int:
    origin = find(ledger, options.id).id
    terms = _terms(options, ledger.grants.offer(origin, None, options.by).terms)
    offer = ledger.grants.offer(origin, terms, options.by)
    also = [request.id for request in offer.matching] if options.pending else []
    if not (options.json and options.yes):  # always show a grant before it is confirmed
        with redirect_stdout(sys.stderr if options.json else sys.stdout):
            _describe(offer, with_pending=options.pending)
    if not options.yes and not _confirmed():
        print("No grant was made, and nothing was approved.")
        return 1
    made = ledger.grants.create(origin, terms, options.by, also)
    short = made.grant.id[:SHORT_ID]
    approved = f", and approved {count(len(made.approved), 'request')}" if made.approved else ""
    report(options, made, f"Made grant {short}{approved}. To end it: sayso grant revoke {short}")
    return 0


def _terms(options: Namespace, proposed: Terms) -> Terms:
    """The proposed terms, changed by the flags.

    Any flag about arguments replaces all such terms.
    """
    given: dict[str, Any] = {name: getattr(options, name) for name in ("expires", "uses", "scope")}
    given = {name: value for name, value in given.items() if value is not None}
    if options.unlimited:
        given["uses"] = None
    if options.vary or options.at_most or options.total or options.when:
        given |= {
            "vary": tuple(options.vary),
            "at_most": _amounts(options.at_most, "--at-most"),
            "total": _amounts(options.total, "--total"),
            "when": options.when,
        }
    return replace(proposed, **given)


def _amounts(pairs: list[str], flag: str) -> dict[str, Decimal]:
    split = [pair.partition("=") for pair in pairs]
    if not all(equals for _, equals, _ in split):
        raise InvalidInput(f"{flag} takes NAME=NUMBER, such as amount=500.")
    return {name: read_number(f"{flag} {name}", text) for name, _, text in split}


def _describe(offer: Offer, *, with_pending: bool) -> None:
    if offer.approves:
        print(f"This approves request {offer.approves[:SHORT_ID]}, and makes a grant:")
    print(paint(offer.reach, "bold"))
    if offer.matching:
        many = count(len(offer.matching), "other pending request")
        print(f"It {'also approves' if with_pending else 'would, with --pending, approve'} {many}:")
        for request in offer.matching:
            print(visible(f"  {request.id[:SHORT_ID]}  {headline(request)}"))


def _confirmed() -> bool:
    if not sys.stdin.isatty():
        raise InvalidInput("There is no terminal to confirm the grant on. Add --yes.")
    return confirm("Make this grant?")


@ledger_command(
    "grant list",
    "list the live grants",
    switch("--all", help="ended ones too"),
    number("-n", "--limit", default=100, help="default: 100"),
)
def list_grants(ledger: Ledger, options: Namespace) -> None:
    grants = ledger.grants.list(ended=options.all, limit=options.limit)
    rows = [(g.id[:SHORT_ID], _life(g), _uses(g), g.by, g.reach) for g in grants]
    none = "There are no grants." if options.all else "There are no live grants."
    report_list(options, grants, "ID  LEFT  USES  BY  REACH", rows, none)


def _life(grant: Grant) -> str:
    return time_left(grant.expires_at) if grant.state == "live" else grant.state


def _uses(grant: Grant) -> str:
    return f"{grant.uses}/{grant.max_uses}" if grant.max_uses else str(grant.uses)


@ledger_command("grant show", "show a grant's reach and its uses", ID)
def show_grant(ledger: Ledger, options: Namespace) -> None:
    found = ledger.grants.get(options.id)
    if options.json:
        print_json(found)
        return
    grant = found.grant
    print(paint(grant.reach, "bold"))
    ender = f" by {grant.ended_by}" if grant.ended_by else ""
    status = f"{_life(grant)} left" if grant.state == "live" else f"now {grant.state}{ender}"
    print(visible(f"Made by {grant.by} at {clock(grant.created_at)}; {status}."))
    for name, most in grant.total.items():
        print(visible(f"{name}: {in_words(grant.spent[name])} of {in_words(most)} spent."))
    print(f"Uses: {_uses(grant)}")
    for use in found.uses:
        print(f"  {clock(use.at)}  call {use.call_id[:SHORT_ID]}")


@ledger_command("grant revoke", "end a grant", ID, BY)
def revoke(ledger: Ledger, options: Namespace) -> None:
    grant = ledger.grants.revoke(options.id, options.by)
    uses = count(grant.uses, "use")
    report(options, grant, f"Grant {grant.id[:SHORT_ID]} is {grant.state}, after {uses}.")
