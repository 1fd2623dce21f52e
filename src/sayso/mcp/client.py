"""Putting the tools of a connected MCP client on a gate."""

import asyncio
import dataclasses
from collections.abc import Callable, Iterable
from typing import TYPE_CHECKING, Any

from .._core.errors import InvalidInput, OutcomeUnknown
from .._core.values import Arguments, label
from .._gate.context import AsyncContext
from .._gate.functions import _ask
from .._gate.guards import ToolCall
from .._gate.tool import Tool
from . import wire
from .calls import ServerError, text_of
from .catalog import listed_tool
from .two_phase import Phases

if TYPE_CHECKING:
    from .._gate.gate import Gate

_MOST_PAGES = 1000
_NO_ANSWER = (wire.CONNECTION_CLOSED, -32001)  # the client's own codes: closed, timed out


async def add_tools(
    gate: "Gate",
    client: Any,
    *,
    server: str,
    ask: bool | str | Callable[[ToolCall], Any] | None = None,
    secret: Iterable[str] = (),
) -> list[str]:
    """Gate every tool of a connected `mcp.Client`, and return their names.

    Call them with `gate.arun`. `server` is the name that policies and people see. With
    `ask=False`, only the policy and the server's own confirmations ask.
    """
    connection = _Connection(client, label(server, "server"))
    names = (secret,) if isinstance(secret, str) else tuple(sorted(secret))
    tools = [connection.tool(entry, names) for entry in await connection.entries()]
    for tool in tools:
        known = gate._tools.get(tool.name)
        if known and (known.origin, known.server) != ("mcp", server):
            raise InvalidInput(f"This gate has another tool called {tool.name!r}. Rename one.")
    for tool in tools:
        gate._tools[tool.name] = tool if ask is None else dataclasses.replace(tool, ask=_ask(ask))
    return [tool.name for tool in tools]


class _Connection:
    def __init__(self, client: Any, server: str) -> None:
        self._client = client
        self._server = server
        self._loop = asyncio.get_running_loop()
        self._phases = Phases()

    async def entries(self) -> list[dict[str, Any]]:
        page = await self._client.list_tools()
        entries = [_as_json(tool) for tool in page.tools]
        for _ in range(_MOST_PAGES):
            if not page.next_cursor:
                break
            page = await self._client.list_tools(cursor=page.next_cursor)
            entries += map(_as_json, page.tools)
        return entries

    def tool(self, entry: dict[str, Any], secret: tuple[str, ...]) -> Tool:
        name = label(entry["name"], "A tool's name")

        async def body(arguments: Arguments, context: AsyncContext) -> Any:
            reply = await self._phases.call(
                lambda sent: self._send(name, sent), arguments, context, tool.binder.schema
            )
            result = reply.get("result")
            if result is None or result.get("isError"):
                raise ServerError(text_of(reply))
            blocks = result["content"]
            is_text = blocks and all(block["type"] == "text" for block in blocks)
            return "\n".join(block["text"] for block in blocks) if is_text else result

        listed = listed_tool(name, entry, body, self._server, secret)
        tool = dataclasses.replace(listed, keeps_unheld_results=True)
        return tool

    async def _send(self, name: str, arguments: Arguments) -> wire.Message:
        try:
            calling = self._client.call_tool(name, arguments)
            if asyncio.get_running_loop() is not self._loop:  # a sync caller, on another thread
                calling = asyncio.wrap_future(asyncio.run_coroutine_threadsafe(calling, self._loop))
            return {"result": _as_json(await calling)}
        except Exception as error:
            code = getattr(error, "code", None)
            if isinstance(code, int) and code not in _NO_ANSWER:
                return {"error": {"message": str(error)}}
            # Only its kind: the client's own message may quote an envelope.
            reason = f"the MCP server gave no usable answer ({type(error).__name__})"
        raise OutcomeUnknown(reason)


def _as_json(model: Any) -> dict[str, Any]:
    data: dict[str, Any] = model.model_dump(mode="json", by_alias=True, exclude_none=True)
    return data
