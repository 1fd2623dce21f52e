"""The MCP gateway."""

import argparse

from . import AddCommand, agent_flags, duration


def declare(add: AddCommand) -> None:
    mcp = add("mcp", "gateway:mcp", "gate the tools of a stdio MCP server", json=False)
    mcp.add_argument(
        "--wait",
        type=duration,
        default=45.0,
        metavar="SECONDS",
        help='how long to hold a call before answering "pending" (default: 45)',
    )
    mcp.add_argument("--name", help="the server's name in rules (default: from the command)")
    mcp.add_argument(
        "--secret", action="append", default=[], metavar="NAME", help="mask this argument"
    )
    agent_flags(mcp)
    mcp.add_argument("command", nargs=argparse.REMAINDER, metavar="-- COMMAND ...")
