"""A real MCP server. It appends what it does to the file named on its command line."""

import json
import socket
import sys
from pathlib import Path

import uvicorn
from mcp.server.mcpserver import MCPServer
from mcp.server.mcpserver.exceptions import ToolError
from mcp.types import ToolAnnotations

server = MCPServer("bank")


@server.tool()
def refund(order: int) -> str:
    if order < 0:
        raise ToolError("no such order")
    with Path(sys.argv[1]).open("a") as log:
        log.write(f"refund {order}\n")
    return f"refunded {order}"


@server.tool(annotations=ToolAnnotations(read_only_hint=True))
def balance() -> str:
    return "balance 12"


def behind_a_proxy(app):
    """The server acts on orders 504 and 200, but the proxy gives up or drops the connection."""

    async def proxy(scope, receive, send):
        if scope["type"] != "http" or scope["method"] != "POST":
            return await app(scope, receive, send)
        events = [await receive()]
        while events[-1].get("more_body"):
            events.append(await receive())
        message = json.loads(b"".join(event["body"] for event in events))
        order = message.get("params", {}).get("arguments", {}).get("order")

        async def again():
            return events.pop(0) if events else await receive()

        async def discard(event):
            pass

        if order not in (504, 200):
            return await app(scope, again, send)
        await app(scope, again, discard)
        kind = b"text/html" if order == 504 else b"application/json"
        await send(
            {"type": "http.response.start", "status": order, "headers": [(b"content-type", kind)]}
        )
        return await send({"type": "http.response.body", "body": b" ", "more_body": order == 200})

    return proxy


if sys.argv[2:] == ["http"]:
    listener = socket.create_server(("127.0.0.1", 0))
    print(f"http://127.0.0.1:{listener.getsockname()[1]}/mcp", flush=True)
    config = uvicorn.Config(
        behind_a_proxy(server.streamable_http_app()), timeout_graceful_shutdown=1
    )
    uvicorn.Server(config).run([listener])
else:
    server.run()
