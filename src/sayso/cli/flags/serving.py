"""The server and its credentials."""

import argparse

from . import AddCommand, count, life, port

_WHERE = "where the inbox is (default: $SAYSO_PUBLIC_URL)"


def declare(add: AddCommand) -> None:
    serve = add("serve", "serve:serve", "serve the inbox and the HTTP API", json=False)
    serve.add_argument("--host", default="127.0.0.1", help="the address to listen on")
    serve.add_argument("--port", type=port, default=7297, metavar="N", help="default: 7297")
    serve.add_argument(
        "--policy",
        metavar="FILE",
        help="the rules (default: $SAYSO_POLICY, else your own policy.toml)",
    )
    serve.add_argument(
        "--channels",
        metavar="FILE",
        help="where notices go (default: $SAYSO_CHANNELS, else your channels.toml)",
    )
    serve.add_argument(
        "--public-url", metavar="URL", help="where people reach it (default: $SAYSO_PUBLIC_URL)"
    )
    serve.add_argument(
        "--allow-host",
        action="append",
        default=[],
        metavar="NAME",
        help="another host name to answer to; may be repeated",
    )
    serve.add_argument(
        "--max-pending",
        type=count,
        default=1000,
        metavar="N",
        help="how many requests one agent may have waiting (default: 1000)",
    )

    _provider_flags(serve)

    add("token", "", "manage a server's credentials")
    create = add("token create", "tokens:create", "print a new token")
    link = add("token link", "tokens:link", "print a one-time sign-in link that is safe to send")
    add("token list", "tokens:list_all", "list tokens, links and sessions")
    revoke = add("token revoke", "tokens:revoke", "end one credential, or all that a name has")
    for action, lasts in ((create, "until it is revoked"), (link, "15m")):
        action.add_argument("name", metavar="NAME")
        action.add_argument(
            "--expires",
            type=life,
            metavar="TIME",
            help=f"how long it lasts, like 90d (default: {lasts})",
        )
    create.add_argument(
        "--role",
        required=True,
        choices=("agent", "approver", "admin"),
        help="an agent makes calls, an approver decides, and an admin also manages people",
    )
    link.add_argument(
        "--role", default="approver", choices=("approver", "admin"), help="default: approver"
    )
    link.add_argument("--public-url", metavar="URL", help=_WHERE)
    revoke.add_argument("name", metavar="NAME_OR_ID")
    _people_commands(add)


def _provider_flags(serve: argparse.ArgumentParser) -> None:
    flag = serve.add_argument_group(
        "sign-in by OpenID Connect", "The client secret is read from $SAYSO_OIDC_CLIENT_SECRET."
    ).add_argument
    flag("--oidc-issuer", metavar="URL", help="the provider (default: $SAYSO_OIDC_ISSUER)")
    flag("--oidc-client-id", metavar="ID", help="default: $SAYSO_OIDC_CLIENT_ID")
    for role in ("approver", "admin"):
        text = f"members sign in as {role}s without being added; may be repeated"
        flag(f"--oidc-{role}-group", action="append", metavar="GROUP", help=text)
    flag("--oidc-name-claim", metavar="CLAIM", help="what names a person (default: email)")
    flag("--oidc-groups-claim", metavar="CLAIM", help="what lists their groups (default: groups)")
    flag("--oidc-scopes", metavar="TEXT", help='default: "openid email profile"')


def _people_commands(add: AddCommand) -> None:
    add("people", "", "manage who may decide, and their groups")
    add("people list", "people:list_all", "list people")
    add("people groups", "people:list_groups", "list groups and their members")
    show = add("people show", "people:show", "show one person, with their passkeys")
    new = add("people add", "people:add", "add someone, or bring them back")
    invite = add("people invite", "people:invite", "add someone, and print a link to join with")
    change = add("people set", "people:change", "change someone's role, groups or addresses")
    remove = add("people remove", "people:remove", "end someone's access and unused approvals")
    for action in (show, new, invite, change, remove):
        action.add_argument("name", metavar="NAME")
    for action in (new, invite, change):
        flag = action.add_argument
        flag("--role", choices=("approver", "admin"), help="a new person is an approver")
        flag("--group", action="append", default=[], help="a group to join; may be repeated")
        flag("--email", metavar="ADDRESS", help='their mail address, or "" for none')
        flag("--slack", metavar="ID", help='their Slack member ID, or "" for none')
    change.add_argument(
        "--leave", action="append", default=[], metavar="GROUP", help="a group to leave"
    )
    invite.add_argument("--expires", type=life, metavar="TIME", help="default: 7d")
    invite.add_argument("--public-url", metavar="URL", help=_WHERE)
    remove.add_argument("--passkey", metavar="ID", help="remove only this passkey of theirs")
