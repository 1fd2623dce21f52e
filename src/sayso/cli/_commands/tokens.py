"""token create, link, list and revoke."""

import sys
from argparse import Namespace

from sayso._connect import is_server, ledger_url
from sayso._contract.records import NewToken
from sayso._system.settings import public_url
from sayso._system.terminal import SHORT_ID, visible
from sayso.cli._display.output import clock, print_json, print_table

from .requests import open_ledger


def create(options: Namespace) -> None:
    with open_ledger(options) as ledger:
        token = ledger.tokens.create(options.name, options.role, options.expires, "token")
    if options.json:
        print_json(token)
        return
    print(token.token)
    if sys.stderr.isatty():
        print("It is shown only this once. Use it as SAYSO_TOKEN.", file=sys.stderr)


def link(options: Namespace) -> None:
    with open_ledger(options) as ledger:
        token = ledger.tokens.create(options.name, options.role, options.expires, "link")
    print_link(options, token)


def _inbox_url(options: Namespace) -> str:
    ledger = ledger_url(options.url)
    own = ledger if is_server(ledger) else "http://127.0.0.1:7297"
    return str(options.public_url or public_url() or own).rstrip("/")


def print_link(options: Namespace, token: NewToken) -> None:
    """A link that can be sent: opening it uses nothing up."""
    url = f"{_inbox_url(options)}/join?code={token.token}"
    if options.json:
        print_json({"id": token.id, "url": url, "expiresAt": token.expires_at})
    else:
        print(visible(url))


def sign_in_link(inbox: str, token: NewToken) -> str:
    """A link for one's own browser: opening it signs in."""
    return f"{inbox.rstrip('/')}/signin?code={token.token}"


def list_all(options: Namespace) -> None:
    with open_ledger(options) as ledger:
        tokens = ledger.tokens.list()
    if options.json:
        print_json(tokens)
    elif tokens:
        rows = [
            (
                t.id[:SHORT_ID],
                t.kind,
                t.role,
                clock(t.expires_at) if t.expires_at else "never",
                t.name,
            )
            for t in tokens
        ]
        print_table(("ID", "KIND", "ROLE", "EXPIRES", "NAME"), rows)
    else:
        print("There are no tokens. Make one with: sayso token create NAME --role agent")


def revoke(options: Namespace) -> None:
    with open_ledger(options) as ledger:
        revoked = ledger.tokens.revoke(options.name)
    if options.json:
        print_json(revoked)
        return
    for token in revoked:
        print(visible(f"Revoked {token.kind} {token.id[:SHORT_ID]} of {token.name}."))
