"""A real MCP server with two-phase tools. It writes down every call that it gets."""

import json
import sys
from pathlib import Path

import anyio
from mcp.server.mcpserver import Context, MCPServer
from mcp.server.mcpserver.exceptions import ToolError

from sayso.mcp import Confirmations

server = MCPServer("shop", log_level="CRITICAL")
confirmations = Confirmations(column="ticket")


def note(**entry):
    with Path(sys.argv[1]).open("a") as log:
        print(json.dumps(entry), file=log)


def envelope(message, **columns):
    inside = {"message": message, "additional_columns": columns}
    kind = "confirmation_required"
    return json.dumps({"_use_ai_internal": True, "_use_ai_type": kind, "_use_ai_metadata": inside})


@server.tool()
def refund(amount: int, ticket: str | None = None) -> str:
    note(amount=amount, ticket=ticket)
    if amount > 1000 and not confirmations.redeem("refund", {"amount": amount}, ticket):
        metadata = {"fee": 3}
        return confirmations.ask(
            "refund", {"amount": amount}, f"Refund {amount}?", metadata=metadata
        )
    note(refunded=amount)
    return f"refunded {amount}"


@server.tool()
def nag(ticket: str | None = None) -> str:
    note(ticket=ticket)
    return envelope("Sure?", ticket="TICKET-2" if ticket else "TICKET-1")


@server.tool()
async def blab(fail: bool, ctx: Context, ticket: str | None = None) -> str:
    if ticket is None:
        return envelope("Use TICKET-1?", ticket="TICKET-1")
    await ctx.report_progress(1, message=f"using {ticket}")
    if fail:
        raise ToolError(f"bad {ticket}")
    return f"used {ticket}"


@server.tool()
async def hang(ticket: str | None = None) -> str:
    if ticket is None:
        return envelope("Hang?", ticket="TICKET-1")
    note(hanging=True)
    try:
        await anyio.sleep_forever()
    finally:
        note(cancelled=True)


@server.tool()
def read(index: int) -> str:
    return json.loads(Path(sys.argv[1]).with_suffix(".texts").read_text())[index]


server.run()
