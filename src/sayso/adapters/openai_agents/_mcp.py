"""Reading the tool lists and the errors of local MCP servers."""

import functools
from collections.abc import Sequence
from contextvars import ContextVar
from typing import Any

from agents.mcp._compat import result_is_error

from sayso._core.errors import InvalidInput
from sayso.mcp._wire.jsonrpc import model_as_json

# The SDK hands on a tool's error as ordinary output, so the errors of a call are noted here.
errors: ContextVar[list[str]] = ContextVar("sayso_mcp_errors")


def watch(server: Any) -> None:
    """Make a server note its tools' errors in `errors`. Refuses one that retries calls."""
    if getattr(server, "max_retry_attempts", 0):
        raise InvalidInput(
            f"The MCP server {server.name!r} would send a call again when its reply is lost, so "
            "one approval could run twice. Remove its max_retry_attempts."
        )
    if vars(server).get("_sayso_watched"):
        return
    call_tool = server.call_tool

    @functools.wraps(call_tool)
    async def noting_errors(*args: Any, **kwargs: Any) -> Any:
        result = await call_tool(*args, **kwargs)
        if result_is_error(result):
            errors.get([]).append(" ".join(getattr(each, "text", "") for each in result.content))
        return result

    vars(server).update(call_tool=noting_errors, _sayso_watched=True)


def listing_of(server: str, tools: Sequence[Any]) -> dict[str, Any]:
    """The definitions of one server's tools, among these, that have annotations."""
    entries = {}
    for tool in tools:
        mcp = getattr(tool, "_mcp_tool_binding", None)
        if mcp and mcp[0] == server and (hints := tool._mcp_annotations):
            entries[mcp[1]] = {
                "description": tool.description,
                "inputSchema": tool.params_json_schema,
                "annotations": model_as_json(hints),
            }
    return entries
