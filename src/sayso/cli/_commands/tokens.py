"""`sayso token`, with its subcommands create, link, list and revoke."""

import sys
from argparse import Namespace

from sayso._connect import is_server, ledger_url
from sayso._contract.ledger import Ledger
from sayso._contract.records import NewToken
from sayso._system.settings import public_url
from sayso._system.terminal import SHORT_ID
from sayso.cli._display.output import clock, of_tenant, report, report_list
from sayso.cli.command import Flag, group, time_span
from sayso.cli.ledger import ledger_command

NAME = Flag("name", metavar="NAME")
PUBLIC_URL = Flag(
    "--public-url", metavar="URL", help="where the inbox is (default: $SAYSO_PUBLIC_URL)"
)

group("token", "manage a server's credentials")


@ledger_command(
    "token create",
    "print a new token",
    NAME,
    time_span("--expires", "how long it lasts, like 90d (default: until it is revoked)"),
    Flag(
        "--role",
        required=True,
        choices=("agent", "approver", "admin"),
        help="an agent makes calls, an approver decides, and an admin also manages people",
    ),
)
def create(ledger: Ledger, options: Namespace) -> None:
    token = ledger.tokens.create(options.name, options.role, options.expires, "token")
    report(options, token, token.token)
    if sys.stderr.isatty() and not options.json:
        print("It is shown only this once. Use it as SAYSO_TOKEN.", file=sys.stderr)


@ledger_command(
    "token link",
    "print a one-time sign-in link that is safe to send",
    NAME,
    time_span("--expires", "how long it lasts, like 90d (default: 15m)"),
    Flag("--role", default="approver", choices=("approver", "admin"), help="default: approver"),
    PUBLIC_URL,
)
def link(ledger: Ledger, options: Namespace) -> None:
    token = ledger.tokens.create(options.name, options.role, options.expires, "link")
    print_link(options, token)


def _inbox_url(options: Namespace) -> str:
    ledger = ledger_url(options.url)
    own = ledger if is_server(ledger) else "http://127.0.0.1:7297"
    return str(options.public_url or public_url() or own).rstrip("/")


def print_link(options: Namespace, token: NewToken) -> None:
    """Print a link that is safe to send, because opening it does not use it up."""
    url = f"{_inbox_url(options)}/join?code={token.token}"
    report(options, {"id": token.id, "url": url, "expiresAt": token.expires_at}, url)


def sign_in_link(inbox: str, token: NewToken) -> str:
    """A link for the user's own browser. Opening it signs in at once."""
    return f"{inbox.rstrip('/')}/signin?code={token.token}"


@ledger_command("token list", "list tokens, links and sessions")
def list_all(ledger: Ledger, options: Namespace) -> None:
    tokens = ledger.tokens.list()
    rows = [
        (
            t.id[:SHORT_ID],
            t.kind,
            t.role,
            clock(t.expires_at) if t.expires_at else "never",
            of_tenant(t.name, t.tenant),
        )
        for t in tokens
    ]
    none = "There are no tokens. Make one with: sayso token create NAME --role agent"
    report_list(options, tokens, "ID  KIND  ROLE  EXPIRES  NAME", rows, none)


@ledger_command(
    "token revoke", "end one credential, or all that a name has", Flag("name", metavar="NAME_OR_ID")
)
def revoke(ledger: Ledger, options: Namespace) -> None:
    revoked = ledger.tokens.revoke(options.name)
    report(options, revoked, *(f"Revoked {t.kind} {t.id[:SHORT_ID]} of {t.name}." for t in revoked))
