"""Putting the tools of a connected MCP client on a gate."""

import asyncio
import dataclasses
from collections.abc import Awaitable, Callable, Coroutine, Iterable
from typing import Any

from sayso._core.errors import InvalidInput
from sayso._core.values import Arguments, check_name
from sayso._gate.context import RunState
from sayso._gate.gate import Gate, runtime_of
from sayso._gate.tools.functions import check_ask
from sayso._gate.tools.guards import Guard, ToolCall
from sayso._gate.tools.tool import Tool
from sayso._system.lost_replies import raise_if_lost

from ._gateway.catalog import Pages, listed_tool, read_only_list
from ._gateway.read_only import ReadOnlyList
from ._gateway.replies import ServerError
from ._two_phase import TwoPhaseCalls
from ._wire import jsonrpc
from ._wire.jsonrpc import model_as_json, text_of


async def add_tools(
    gate: Gate,
    client: Any,
    *,
    server: str,
    ask: bool | str | Callable[[ToolCall], Any] | None = None,
    secret: Iterable[str] = (),
) -> list[str]:
    """Put every tool of a connected `mcp.Client` on a gate, and return their names.

    Call the tools with `gate.arun`. `server` is the name that policies and people see, and `secret`
    names the arguments to mask. With `ask=False`, a call asks only if the policy or the server's
    own confirmation says so.
    """
    names = (secret,) if isinstance(secret, str) else tuple(sorted(secret))
    tools = runtime_of(gate).tools
    connection = _Connection(tools, client, check_name(server, "server"), check_ask(ask), names)
    entries = await connection.entries()
    for name in entries:
        known = tools.get(name)
        if known and (known.origin, known.server) != ("mcp", server):
            raise InvalidInput(f"This gate has another tool called {name!r}. Rename one.")
    connection.register_all(entries)
    return list(entries)


class _Connection:
    """One client's tools on a gate."""

    def __init__(
        self, tools: dict[str, Tool], client: Any, server: str, ask: Any, secret: tuple[str, ...]
    ) -> None:
        self._tools = tools
        self._client = client
        self._server = server
        self._ask = ask
        self._secret = secret
        self._loop = asyncio.get_running_loop()
        self._two_phase_calls = TwoPhaseCalls()

    async def entries(self) -> dict[str, dict[str, Any]]:
        entries: dict[str, dict[str, Any]] = {}
        pages = Pages()
        while True:
            try:
                page = await self._on_its_loop(
                    self._client.list_tools(cursor=pages.cursor, cache_mode="refresh")
                )
            except Exception as error:
                if pages.may_be_past_the_end and hasattr(error, "code"):
                    return entries
                raise
            entries |= {
                check_name(tool.name, "A tool's name"): model_as_json(tool) for tool in page.tools
            }
            if not pages.turn(page.next_cursor):
                return entries

    def register_all(self, entries: dict[str, dict[str, Any]]) -> None:
        read_only = read_only_list(entries, self._server)
        for name, entry in entries.items():
            self._register(name, entry, read_only)

    def _register(self, name: str, entry: dict[str, Any], read_only: ReadOnlyList) -> None:
        async def listed_unchanged(_: ToolCall) -> str | None:
            entries = await self.entries()
            now = entries.get(name)
            if now == entry:
                return None
            if now is None:
                return "the MCP server no longer lists this tool"
            self._register(name, now, read_only_list(entries, self._server))
            return "the MCP server has changed this tool's definition. Call it again."

        async def body(arguments: Arguments, state: RunState) -> Any:
            reply = await self._two_phase_calls.call(
                lambda sent: self._send(name, sent), arguments, state, tool.binder.schema
            )
            result = reply.get("result")
            if result is None or result.get("isError"):
                raise ServerError(text_of(reply))
            blocks = result["content"]
            is_text = blocks and all(block["type"] == "text" for block in blocks)
            return "\n".join(block["text"] for block in blocks) if is_text else result

        listed = listed_tool(name, entry, body, self._server, self._secret, read_only)
        self._tools[name] = tool = dataclasses.replace(
            listed,
            ask=self._ask,
            guards=(Guard(listed_unchanged, version="1", before_asking=False),),
            keeps_unheld_results=True,
        )

    def _on_its_loop(self, work: Coroutine[Any, Any, Any]) -> Awaitable[Any]:
        if asyncio.get_running_loop() is self._loop:
            return work
        # The caller is sync, so this is another thread with another event loop.
        return asyncio.wrap_future(asyncio.run_coroutine_threadsafe(work, self._loop))

    async def _send(self, name: str, arguments: Arguments) -> jsonrpc.Message:
        try:
            result = await self._on_its_loop(self._client.call_tool(name, arguments))
            return {"result": model_as_json(result)}
        except Exception as error:
            raise_if_lost(error)
            return {"error": {"message": str(error)}}
