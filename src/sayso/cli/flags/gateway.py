"""The MCP gateway."""

import argparse
import re

from . import AddCommand, agent_flags, duration, port


def declare(add: AddCommand) -> None:
    mcp = add("mcp", "mcp:mcp", "gate the tools of an MCP server", json=False)
    mcp.set_defaults(command_is_optional=True)
    mcp.add_argument(
        "--wait",
        type=duration,
        default=45.0,
        metavar="SECONDS",
        help='how long to hold a call before answering "pending" (default: 45)',
    )
    mcp.add_argument(
        "--name", help="the server's name in rules (default: from its command or host)"
    )
    mcp.add_argument(
        "--secret", action="append", default=[], metavar="NAME", help="mask this argument"
    )
    mcp.add_argument(
        "--answer-in-client",
        action="store_true",
        help="also ask in the client's own dialog; only for a client that shows it to a person",
    )
    remote = mcp.add_mutually_exclusive_group()
    remote.add_argument(
        "--upstream", metavar="URL", help="a Streamable HTTP server, in place of a command"
    )
    remote.add_argument(
        "--upstream-env",
        metavar="VARIABLE",
        help="the same, with the URL from the environment: for one that holds a credential",
    )
    mcp.add_argument(
        "--header",
        action="append",
        default=[],
        metavar="'NAME: VALUE'",
        help="send this header to --upstream",
    )
    mcp.add_argument(
        "--header-env",
        action="append",
        default=[],
        metavar="NAME=VARIABLE",
        help="the same, with its value from the environment: for credentials",
    )
    mcp.add_argument(
        "--listen",
        type=_address,
        metavar="[HOST:]PORT",
        help="serve Streamable HTTP instead of stdio, to clients that send $SAYSO_MCP_TOKEN "
        "(default host: 127.0.0.1)",
    )
    mcp.add_argument(
        "--allow-origin",
        type=_origin,
        action="append",
        default=[],
        metavar="ORIGIN",
        help="let pages of this origin call --listen",
    )
    agent_flags(mcp)
    mcp.add_argument("--token-file", metavar="FILE", help="read --token from this file")
    mcp.add_argument("command", nargs=argparse.REMAINDER, metavar="-- COMMAND ...")


def _address(text: str) -> tuple[str, int]:
    host, _, number = text.rpartition(":")
    return host.strip("[]") or "127.0.0.1", port(number)


def _origin(text: str) -> str:
    if not re.fullmatch(r"[A-Za-z][\w+.-]*://[\w.:\[\]-]+/?", text):
        raise argparse.ArgumentTypeError(f"it must be like https://app.example.com, not {text!r}.")
    return text.rstrip("/").lower()
