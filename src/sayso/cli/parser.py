"""Every command and flag."""

import argparse
from collections.abc import Callable
from typing import Any, NoReturn

from .._core.durations import seconds
from .._core.errors import InvalidInput, suggest

Parser = argparse.ArgumentParser
AddCommand = Callable[..., Parser]

_CALL_STATES = (
    "pending approved running forwarded succeeded failed unknown denied blocked expired cancelled"
)


class _Parser(argparse.ArgumentParser):
    def __init__(self, **options: Any) -> None:
        super().__init__(allow_abbrev=False, **options)

    def error(self, message: str) -> NoReturn:
        self.exit(2, f"{self.prog}: {message}\nSee: {self.prog} --help\n")


class _Version(argparse.Action):
    def __call__(self, parser: Parser, *_: Any, **__: Any) -> None:
        from importlib.metadata import version

        print(f"sayso {version('sayso')}")
        parser.exit()


def parse_arguments(argv: list[str]) -> argparse.Namespace:
    parser = _Parser(
        prog="sayso",
        description="Hold an agent's risky tool call until a person approves, edits or denies it.",
        epilog="Start with: sayso demo. Any unique prefix of an id will do.",
    )
    parser.add_argument("--version", action=_Version, nargs=0, help="print the version")
    commands = parser.add_subparsers(title="commands", metavar="COMMAND")

    def add(
        name: str, handler: str, text: str, *, ledger: bool = True, json: bool = True
    ) -> Parser:
        command: Parser = commands.add_parser(
            name, help=text, description=f"{text[0].upper()}{text[1:]}."
        )
        command.set_defaults(handler=handler)
        if ledger:
            command.add_argument("--url", help="the ledger (default: $SAYSO_URL, else your own)")
        if json:
            command.add_argument("--json", action="store_true", help="print JSON")
        return command

    demo = add("demo", "demo:demo", "see a call held, decided and run", ledger=False, json=False)
    demo.add_argument("--web", action="store_true", help="in the inbox, with a scripted agent")
    demo.add_argument("--port", type=_port, default=0, metavar="N", help="for --web")
    for group in (_deciding, _gating, _auditing, _policy, _serving):
        group(add)
    if not argv:
        parser.print_help()
        parser.exit()
    if not argv[0].startswith("-") and argv[0] not in commands.choices:
        parser.error(f"there is no command {argv[0]!r}. {suggest(argv[0], commands.choices)}")
    options = parser.parse_args(argv)
    if "handler" not in options:
        parser.error("name a command.")
    if "command" in options:
        options.command = options.command[options.command[:1] == ["--"] :]
        if not options.command:
            parser.error(f"give the command to run: sayso {argv[0]} -- COMMAND ...")
    return options


def _deciding(add: AddCommand) -> None:
    listing = add("list", "deciding:list_pending", "list the requests that wait for a person")
    listing.add_argument("--chat", help="only this chat")
    add("show", "deciding:show", "show a request or a call in full").add_argument("id")

    approve = add("approve", "deciding:approve", "approve a request, with edits if you like")
    approve.add_argument("id")
    approve.add_argument(
        "--set",
        action="append",
        default=[],
        metavar="NAME=VALUE",
        help="change an argument, keeping its type (NAME:=JSON for any JSON value)",
    )
    approve.add_argument("--payload", metavar="JSON", help="the answer that the tool asks for")
    deny = add("deny", "deciding:deny", "deny a request")
    deny.add_argument("id")

    watch = add("watch", "watch:watch", "decide requests as they come, one key each")
    watch.add_argument("--chat", help="only this chat")

    settle = add("settle", "deciding:settle", "say whether a call with an unknown outcome ran")
    settle.add_argument("id")
    finding = settle.add_mutually_exclusive_group(required=True)
    finding.add_argument("--ran", action="store_true", help="it took effect")
    finding.add_argument(
        "--not-ran", "--not-run", dest="ran", action="store_false", help="it did not"
    )

    for command in (approve, deny, settle):
        command.add_argument("--reason", metavar="TEXT", help="why, for the record and the agent")
    for command in (approve, deny, settle, watch):
        command.add_argument("--by", metavar="NAME", help="who you are (default: your account)")


def _gating(add: AddCommand) -> None:
    run = add("run", "shell:run", "run a command once it is approved", json=False)
    run.set_defaults(error_status=125)
    run.add_argument("--wait", type=_wait, metavar="SECONDS", help="default: until it expires")
    mcp = add("mcp", "gateway:mcp", "gate the tools of a stdio MCP server", json=False)
    mcp.add_argument(
        "--wait",
        type=_wait,
        default=45.0,
        metavar="SECONDS",
        help='how long to hold a call before answering "pending" (default: 45)',
    )
    mcp.add_argument("--name", help="the server's name in rules (default: from the command)")
    mcp.add_argument(
        "--secret", action="append", default=[], metavar="NAME", help="mask this argument"
    )
    for command in (run, mcp):
        command.add_argument("--policy", metavar="FILE", help="default: $SAYSO_POLICY")
        command.add_argument("--agent", help="the agent's name (default: $SAYSO_AGENT)")
        command.add_argument("--user", help="on whose behalf the agent acts")
        command.add_argument("--token", help="for a server; $SAYSO_TOKEN keeps it out of `ps`")
        command.add_argument("--chat", help="the conversation or job")
        command.add_argument("command", nargs=argparse.REMAINDER, metavar="-- COMMAND ...")


def _auditing(add: AddCommand) -> None:
    log = add("log", "auditing:log", "list the latest calls")
    log.add_argument("--state", choices=_CALL_STATES.split(), metavar="STATE", help=_CALL_STATES)
    log.add_argument("--chat", help="only this chat")
    log.add_argument("-n", "--limit", type=_count, default=30, metavar="N", help="default: 30")
    add("receipt", "auditing:receipt", "print a call's signed receipt").add_argument("id")
    add("export", "auditing:export", "print all receipts and checkpoints as JSON Lines")
    add("key", "auditing:key", "print the public keys that verify receipts")
    verify = add("verify", "auditing:verify", "check the ledger, an export or a receipt")
    verify.add_argument(
        "file", nargs="?", help="an export or a receipt, or - (default: the ledger)"
    )
    verify.add_argument("--key", metavar="FILE", help="from `sayso key` (default: the ledger's)")


def _policy(add: AddCommand) -> None:
    policy = add("policy", "", "work with a policy file", ledger=False, json=False)
    actions = policy.add_subparsers(required=True, metavar="ACTION")
    check = actions.add_parser("check", help="find the mistakes in a policy file")
    check.set_defaults(handler="policy:check")
    check.add_argument("file", nargs="?", help="default: $SAYSO_POLICY, else your own")
    check.add_argument("--json", action="store_true", help="print JSON")


def _serving(add: AddCommand) -> None:
    serve = add("serve", "serving:serve", "serve the inbox and the HTTP API", json=False)
    serve.add_argument("--host", default="127.0.0.1", help="the address to listen on")
    serve.add_argument("--port", type=_port, default=7297, metavar="N", help="default: 7297")
    serve.add_argument("--policy", metavar="FILE", help="default: $SAYSO_POLICY")
    serve.add_argument("--public-url", metavar="URL", help="where people reach it through a proxy")
    serve.add_argument(
        "--allow-host", action="append", default=[], metavar="NAME", help="another name it has"
    )
    serve.add_argument(
        "--max-pending", type=_count, default=1000, metavar="N", help="per agent (default: 1000)"
    )

    token = add("token", "", "manage a server's credentials", ledger=False, json=False)
    actions = token.add_subparsers(required=True, metavar="ACTION")
    create = actions.add_parser("create", help="print a new token")
    link = actions.add_parser("link", help="print a one-time sign-in link")
    listing = actions.add_parser("list", help="list tokens, links and sessions")
    revoke = actions.add_parser("revoke", help="end one credential, or all that a name has")
    for action in (create, link):
        action.add_argument("name", metavar="NAME")
        action.add_argument("--expires", type=_life, metavar="TIME", help="such as 15m or 90d")
    create.add_argument("--role", required=True, choices=("agent", "approver", "admin"))
    link.add_argument("--role", default="approver", choices=("approver", "admin"))
    link.add_argument("--public-url", metavar="URL", help="where the inbox is")
    revoke.add_argument("name", metavar="NAME_OR_ID")
    handlers = {"create": create, "link": link, "list_all": listing, "revoke": revoke}
    for name, action in handlers.items():
        action.set_defaults(handler=f"tokens:{name}")
        action.add_argument("--url", help="the ledger, or a server with an admin's token")
        action.add_argument("--json", action="store_true", help="print JSON")


def _port(text: str) -> int:
    if not text.isdecimal() or int(text) > 65535:
        raise argparse.ArgumentTypeError(f"it must be a number up to 65535, not {text!r}.")
    return int(text)


def _life(text: str) -> float:
    if length := _wait(text):
        return length
    raise argparse.ArgumentTypeError("it must be longer than nothing.")


def _wait(text: str) -> float:
    try:
        return seconds(text, "it", zero=True)
    except InvalidInput as error:
        raise argparse.ArgumentTypeError(str(error)) from None


def _count(text: str) -> int:
    if not text.isdecimal() or not 0 < int(text) < 10**9:
        raise argparse.ArgumentTypeError(f"it must be a whole number from 1, not {text!r}.")
    return int(text)
