"""The server and its credentials."""

from . import AddCommand, count, life, port


def declare(add: AddCommand) -> None:
    serve = add("serve", "serving:serve", "serve the inbox and the HTTP API", json=False)
    serve.add_argument("--host", default="127.0.0.1", help="the address to listen on")
    serve.add_argument("--port", type=port, default=7297, metavar="N", help="default: 7297")
    serve.add_argument("--policy", metavar="FILE", help="default: $SAYSO_POLICY")
    serve.add_argument("--public-url", metavar="URL", help="where people reach it through a proxy")
    serve.add_argument(
        "--allow-host", action="append", default=[], metavar="NAME", help="another name it has"
    )
    serve.add_argument(
        "--max-pending", type=count, default=1000, metavar="N", help="per agent (default: 1000)"
    )

    add("token", "", "manage a server's credentials")
    create = add("token create", "tokens:create", "print a new token")
    link = add("token link", "tokens:link", "print a one-time sign-in link")
    add("token list", "tokens:list_all", "list tokens, links and sessions")
    revoke = add("token revoke", "tokens:revoke", "end one credential, or all that a name has")
    for action in (create, link):
        action.add_argument("name", metavar="NAME")
        action.add_argument("--expires", type=life, metavar="TIME", help="such as 15m or 90d")
    create.add_argument("--role", required=True, choices=("agent", "approver", "admin"))
    link.add_argument("--role", default="approver", choices=("approver", "admin"))
    link.add_argument("--public-url", metavar="URL", help="where the inbox is")
    revoke.add_argument("name", metavar="NAME_OR_ID")
