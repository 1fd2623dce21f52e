"""grant, pause and reconsider."""

import sys
from argparse import Namespace
from contextlib import redirect_stdout
from decimal import Decimal
from typing import Any

from msgspec.structs import replace

from sayso._contract.records import Offer
from sayso._core.errors import InvalidInput
from sayso._core.rules.grants import Grant, Terms
from sayso._core.rules.pauses import describe_pause
from sayso._policy.amounts import in_words
from sayso._system.terminal import SHORT_ID, visible
from sayso._system.typed_values import read_number
from sayso.cli._display.output import clock, count, paint, print_json, print_table, time_left
from sayso.cli._display.pauses import lifting, print_pauses
from sayso.cli._display.prompts import confirm

from .requests import find, find_call_id, headline, open_ledger


def grant(options: Namespace) -> int:
    with open_ledger(options) as ledger:
        origin = find(ledger, options.id).id
        terms = _terms(options, ledger.grants.offer(origin, None, options.by).terms)
        offer = ledger.grants.offer(origin, terms, options.by)
        also = [request.id for request in offer.matching] if options.pending else []
        if not (options.json and options.yes):  # nobody confirms a grant unseen
            with redirect_stdout(sys.stderr if options.json else sys.stdout):
                _describe(offer, with_pending=options.pending)
        if not options.yes and not _confirmed():
            print("No grant was made, and nothing was approved.")
            return 1
        made = ledger.grants.create(origin, terms, options.by, also)
    if options.json:
        print_json(made)
    else:
        short = made.grant.id[:SHORT_ID]
        approved = f", and approved {count(len(made.approved), 'request')}" if made.approved else ""
        print(f"Made grant {short}{approved}. To end it: sayso grant revoke {short}")
    return 0


def _terms(options: Namespace, proposed: Terms) -> Terms:
    """Any flag about the arguments replaces all that was proposed about them."""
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
    return {name: read_number(f"{flag} {name}", number) for name, _, number in split}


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


def list_grants(options: Namespace) -> None:
    with open_ledger(options) as ledger:
        grants = ledger.grants.list(ended=options.all, limit=options.limit)
    if options.json:
        print_json(grants)
    elif not grants:
        print("There are no grants." if options.all else "There are no live grants.")
    else:
        print_table(
            ("ID", "LEFT", "USES", "BY", "REACH"),
            [(g.id[:SHORT_ID], _life(g), _uses(g), g.by, g.reach) for g in grants],
        )


def _life(grant: Grant) -> str:
    return time_left(grant.expires_at) if grant.state == "live" else grant.state


def _uses(grant: Grant) -> str:
    return f"{grant.uses}/{grant.max_uses}" if grant.max_uses else str(grant.uses)


def show_grant(options: Namespace) -> None:
    with open_ledger(options) as ledger:
        found = ledger.grants.get(options.id)
    if options.json:
        print_json(found)
        return
    grant = found.grant
    print(paint(grant.reach, "bold"))
    ender = f" by {grant.ended_by}" if grant.ended_by else ""
    standing = f"{_life(grant)} left" if grant.state == "live" else f"now {grant.state}{ender}"
    print(visible(f"Made by {grant.by} at {clock(grant.created_at)}; {standing}."))
    for name, most in grant.total.items():
        print(visible(f"{name}: {in_words(grant.spent[name])} of {in_words(most)} spent."))
    print(f"Uses: {_uses(grant)}")
    for use in found.uses:
        print(f"  {clock(use.at)}  call {use.call_id[:SHORT_ID]}")


def revoke(options: Namespace) -> None:
    with open_ledger(options) as ledger:
        grant = ledger.grants.revoke(options.id, options.by)
    if options.json:
        print_json(grant)
    else:
        print(f"Grant {grant.id[:SHORT_ID]} is {grant.state}, after {count(grant.uses, 'use')}.")


def pause(options: Namespace) -> None:
    with open_ledger(options) as ledger:
        made = ledger.pauses.begin(options.agent, options.tool, options.by, options.reason)
    if options.json:
        print_json(made)
    else:
        print(visible(f"Paused {describe_pause(made)}. Calls that have started go on."))
        print(visible(f"To lift it: {lifting(made)}"))


def lift(options: Namespace) -> None:
    with open_ledger(options) as ledger:
        lifted = ledger.pauses.lift(options.agent, options.tool, options.by, options.made_by)
        others = ledger.pauses.list()
    if options.json:
        print_json(lifted)
    else:
        print(visible(f"Lifted the pause on {describe_pause(lifted)}."))
        if others:
            print("Still paused:")
        print_pauses(others)


def list_pauses(options: Namespace) -> None:
    with open_ledger(options) as ledger:
        pauses = ledger.pauses.list()
    if options.json:
        print_json(pauses)
    elif pauses:
        print_pauses(pauses)
    else:
        print("Nothing is paused.")


def reconsider(options: Namespace) -> None:
    with open_ledger(options) as ledger:
        call_id = find_call_id(ledger, options.id)
        ledger.calls.reconsider(call_id, options.by)
    if options.json:
        print_json({"callId": call_id})
    else:
        print(f"The next call like {call_id[:SHORT_ID]} will be asked about.")
