"""Showing an edited call to the middleware that saw it only as the model made it."""

from collections.abc import Sequence
from typing import Any

from langchain.agents.middleware import AgentMiddleware
from langgraph.prebuilt.tool_node import ToolCallRequest

from sayso.adapters._edits import Passed, Verdict, astop, stop


def recheck(middleware: Sequence[Any], request: ToolCallRequest) -> Verdict:
    for wrap in _hooks(middleware, "wrap_tool_call"):
        try:
            return _text_of(wrap(request, stop))
        except Passed as passed:
            request = passed.given
    return request.tool_call["args"]


async def arecheck(middleware: Sequence[Any], request: ToolCallRequest) -> Verdict:
    for wrap in _hooks(middleware, "awrap_tool_call"):
        try:
            return _text_of(await wrap(request, astop))
        except Passed as passed:
            request = passed.given
    return request.tool_call["args"]


def _hooks(middleware: Sequence[Any], name: str) -> list[Any]:
    default = getattr(AgentMiddleware, name)
    return [getattr(each, name) for each in middleware if getattr(type(each), name) is not default]


def _text_of(reply: Any) -> str:
    return str(getattr(reply, "text", "middleware answered in place of the tool"))
