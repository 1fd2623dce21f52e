"""`sayso serve`, which runs the inbox and the HTTP API."""

import sys
from argparse import Namespace
from contextlib import suppress
from typing import TYPE_CHECKING
from urllib.parse import urlsplit

from sayso._contract.ledger import Ledger
from sayso._core.errors import Conflict, Forbidden, InvalidInput
from sayso._system import logs
from sayso._system.network import LOOPBACK_HOSTS
from sayso._system.settings import env, how_to_set, os_user, public_url
from sayso.cli._display.output import paint
from sayso.cli.command import Flag, Section, command, number, port, repeated

from .tokens import sign_in_link

if TYPE_CHECKING:
    from fastapi import FastAPI

    from sayso.server.oidc import OIDC

_OIDC_FLAGS = [
    Flag("--oidc-issuer", metavar="URL", help="the provider (default: $SAYSO_OIDC_ISSUER)"),
    Flag("--oidc-client-id", metavar="ID", help="default: $SAYSO_OIDC_CLIENT_ID"),
    *(
        repeated(
            f"--oidc-{role}-group",
            "GROUP",
            f"members sign in as {role}s without being added; may be repeated",
        )
        for role in ("approver", "admin")
    ),
    Flag("--oidc-name-claim", metavar="CLAIM", help="what names a person (default: email)"),
    Flag("--oidc-groups-claim", metavar="CLAIM", help="what lists their groups (default: groups)"),
    Flag("--oidc-tenant-claim", metavar="CLAIM", help="what names their tenant (default: none)"),
    Flag("--oidc-scopes", metavar="TEXT", help='default: "openid email profile"'),
]


@command(
    "serve",
    "serve the inbox and the HTTP API",
    Flag("--host", default="127.0.0.1", help="the address to listen on"),
    Flag("--port", type=port, default=7297, metavar="N", help="default: 7297"),
    Flag(
        "--policy",
        metavar="FILE",
        help="the rules (default: $SAYSO_POLICY, else your own policy.toml)",
    ),
    Flag(
        "--channels",
        metavar="FILE",
        help="where notices go (default: $SAYSO_CHANNELS, else your channels.toml)",
    ),
    Flag("--public-url", metavar="URL", help="where people reach it (default: $SAYSO_PUBLIC_URL)"),
    Flag("--agent", metavar="NAME", help="print SAYSO_URL and a new SAYSO_TOKEN for this agent"),
    repeated("--allow-host", "NAME", "another host name to answer to; may be repeated"),
    number(
        "--max-pending",
        default=1000,
        help="how many requests one agent may have waiting (default: 1000)",
    ),
    Section(
        "sign-in by OpenID Connect",
        "The client secret is read from $SAYSO_OIDC_CLIENT_SECRET.",
        _OIDC_FLAGS,
    ),
    json=False,
)
def serve(options: Namespace) -> None:
    # The server takes a second to import, which `sayso --help` should not pay.
    from sayso.server.app import build_app
    from sayso.server.running import address_of, listen, run

    if options.agent is not None and logs.is_json():
        raise InvalidInput("--agent would put a token in the logs. Use: sayso token create")
    app = build_app(
        options.url,
        policy=options.policy,
        channels=options.channels,
        public_url=options.public_url or public_url(),
        allowed_hosts=options.allow_host,
        max_pending=options.max_pending,
        oidc=_provider(options),
    )
    app.state.shared.ledger.audit.policy()  # loading it logs any rules that nobody could meet
    with listen(options.host, options.port) as listener:
        url, is_reachable = address_of(listener)
        app.state.shared.sender.link_to(url)
        if not logs.is_json():  # a sign-in link must not land in a log store
            _greet(app, url, is_reachable)
        if options.agent is not None:
            token = app.state.shared.ledger.tokens.create(options.agent, "agent", None, "token")
            print(f"\nWhere {options.agent} runs:")
            print(" ", how_to_set("SAYSO_URL", app.state.shared.public_url or url))
            print(" ", how_to_set("SAYSO_TOKEN", token.token), flush=True)
        run(app, listener)


def _provider(options: Namespace) -> "OIDC | None":
    from sayso.server.oidc import OIDC

    given = {
        field: value
        for field in ("issuer", "client_id", "name_claim", "groups_claim", "tenant_claim", "scopes")
        if (value := getattr(options, f"oidc_{field}") or env(f"SAYSO_OIDC_{field.upper()}"))
    }
    approvers, admins = (
        getattr(options, f"oidc_{role}_group") or _listed(f"SAYSO_OIDC_{role.upper()}_GROUPS")
        for role in ("approver", "admin")
    )
    if not (given or approvers or admins):
        return None
    if not {"issuer", "client_id"} <= given.keys():
        raise InvalidInput("Sign-in by OpenID Connect needs --oidc-issuer and --oidc-client-id.")
    secret = env("SAYSO_OIDC_CLIENT_SECRET")
    return OIDC(**given, client_secret=secret, approver_groups=approvers, admin_groups=admins)


def _listed(variable: str) -> list[str]:
    return [name for part in (env(variable) or "").split(",") if (name := part.strip())]


def _greet(app: "FastAPI", url: str, is_reachable: bool) -> None:
    print(f"Sayso is listening on {url}")
    if app.state.shared.public_url:
        url = app.state.shared.public_url.rstrip("/")
        is_reachable = urlsplit(url).hostname not in LOOPBACK_HOSTS
    if provider := app.state.shared.provider:
        print(f"People sign in through {provider.settings.issuer}")
        print(f"Its redirect URI must be {url}/signin/oidc/callback")
    # If the provider names the admins, don't print a link that would bypass it.
    if not (provider and provider.settings.admin_groups):
        with suppress(Conflict, Forbidden):  # this account was removed, or its name is taken
            _invite(app.state.shared.ledger, url, is_reachable=is_reachable)
    print("\nAnother link:     sayso token link NAME")
    print("A colleague:      sayso people invite NAME")
    print("An agent's token: sayso token create NAME --role agent", flush=True)


def _invite(ledger: Ledger, url: str, *, is_reachable: bool) -> None:
    def link() -> str:
        return sign_in_link(url, ledger.tokens.create(os_user(), "admin", None, "link"))

    print(f"\nSign in as {os_user()}, once, within 15 minutes:\n  {paint(link(), 'cyan')}")
    if is_reachable:
        import segno

        print("\nOr from your phone:")
        segno.make(link(), error="l").terminal(compact=sys.stdout.encoding.lower() == "utf-8")
        if url.startswith("http://"):
            caution = "This is plain HTTP. Outside a network you trust, use a TLS proxy."
            print(paint(caution, "yellow"))
