"""A real MCP server. It appends what it does to the file named on its command line."""

import sys
from pathlib import Path

from mcp.server.mcpserver import MCPServer
from mcp.types import ToolAnnotations

server = MCPServer("bank")


@server.tool()
def refund(order: int) -> str:
    with Path(sys.argv[1]).open("a") as log:
        log.write(f"refund {order}\n")
    return f"refunded {order}"


@server.tool(annotations=ToolAnnotations(read_only_hint=True))
def balance() -> str:
    return "balance 12"


server.run()
