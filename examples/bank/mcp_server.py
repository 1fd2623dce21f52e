"""An MCP server whose transfer asks for a confirmation of its own above $1,000."""

import sys

from accounts import ASK_ABOVE, Account
from mcp.server.mcpserver import MCPServer
from mcp.server.mcpserver.exceptions import ToolError

from sayso.mcp import Confirmations

server = MCPServer("bank", log_level="WARNING")
account = Account(sys.argv[1])
confirmations = Confirmations()


@server.tool()
def mcp_transfer(amount: float, to: str, confirmation: str | None = None) -> str:
    """Send dollars through the bank's MCP server. Leave `confirmation` out."""
    arguments = {"amount": amount, "to": to}
    if amount > ASK_ABOVE and not confirmations.redeem("mcp_transfer", arguments, confirmation):
        after = account.statement()["balance"] - amount
        message, metadata = f"Send ${amount:,.2f} to {to}?", {"balance after": f"${after:,.2f}"}
        return confirmations.ask("mcp_transfer", arguments, message, metadata=metadata)
    try:
        return account.send(amount, to, "MCP")
    except ValueError as error:
        raise ToolError(str(error)) from None


server.run()
