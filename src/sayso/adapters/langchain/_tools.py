"""Validating a LangChain tool's arguments, and running the tool without validating them again."""

import functools
from collections.abc import Mapping
from contextvars import ContextVar
from typing import Any

from langchain_core.tools import BaseTool, ToolException
from langchain_core.utils.pydantic import get_fields
from langgraph.errors import GraphBubbleUp
from langgraph.prebuilt.tool_node import ToolCallRequest, ToolNode

from sayso._core.errors import OutcomeUnknown
from sayso._core.schemas import Schema
from sayso._core.values import Arguments
from sayso._system.lost_replies import raise_if_lost
from sayso.adapters._arguments import aliases_of

_MCP_PACKAGES = ("langchain.mcp", "langchain_mcp_adapters")
_STATE_SLOTS = ("__dict__", "__pydantic_fields_set__", "__pydantic_extra__", "__pydantic_private__")

# The validated values for the tool that is about to run. The tool removes them as it starts.
approved_values: ContextVar[list[dict[str, Any]]] = ContextVar("sayso_approved_values")


def functions_of(tool: BaseTool | None) -> list[Any]:
    if tool is None or is_mcp(tool):
        return []
    given = [getattr(tool, name, None) for name in ("func", "coroutine")]
    methods = [getattr(type(tool), name) for name in ("_run", "_arun")]
    own = [each for each in methods if not each.__module__.startswith("langchain_core.")]
    return [*filter(None, given), *own]


def is_mcp(tool: BaseTool) -> bool:
    module = getattr(getattr(tool, "coroutine", None), "__module__", None) or ""
    return module.startswith(_MCP_PACKAGES)


class Signature:
    """A tool's schema and validation, which are the same for all its calls."""

    def __init__(self, tool: BaseTool, messages_key: str) -> None:
        self.tool = tool
        self.schema, self.is_closed = _schema_of(tool)
        self.validates = isinstance(tool.args_schema, type)
        self._fields = get_fields(tool.args_schema) if self.validates else {}  # type: ignore[arg-type]
        self.aliases = aliases_of(self._fields)
        self._node = ToolNode([tool], messages_key=messages_key)
        injected = self._node._injected_args[tool.name]
        self._injected = {*injected.all_injected_keys, *tool._injected_args_keys, injected.runtime}

    def validate(self, request: ToolCallRequest, sent: Arguments) -> tuple[Mapping[str, Any], Any]:
        """Validate as the tool would. What the graph injects, such as its state, is not shown."""
        call = self._node._inject_tool_args({**request.tool_call, "args": sent}, request.runtime)
        values: Any = self.tool._parse_input(call["args"], call["id"]) if self._fields else {}
        return {name: each for name, each in values.items() if name not in self._injected}, values


def _schema_of(tool: BaseTool) -> tuple[Schema, bool]:
    model: Any = tool.tool_call_schema
    if isinstance(model, dict):
        return model, False
    described = (getattr(model, "model_json_schema", None) or model.schema)()
    takes_any = tool.args_schema is None or "kwargs" in described.get("properties", {})
    return {} if takes_any else described, not takes_any


def without_validation(tool: BaseTool) -> BaseTool:
    """A copy that shares the tool's state, but takes `approved_values` as they are."""
    twin: BaseTool = object.__new__(_skipping_validation(type(tool)))
    for slot in _STATE_SLOTS:
        object.__setattr__(twin, slot, getattr(tool, slot))
    return twin


@functools.lru_cache(maxsize=256)
def _skipping_validation(kind: Any) -> Any:
    def parse_input(self: Any, tool_input: Any, tool_call_id: str | None) -> Any:
        if waiting := approved_values.get(None):
            return waiting.pop()
        return kind._parse_input(self, tool_input, tool_call_id)  # the tool calls itself

    members = {"_parse_input": parse_input, "__module__": kind.__module__}
    return type(kind)(kind.__name__, (kind,), members)


def noting_lost_replies(tool: Any, lost: list[OutcomeUnknown]) -> BaseTool:
    """A copy of an MCP tool that adds to `lost` when a call gets no reply.

    LangChain would report that as an ordinary error.
    """

    @functools.wraps(tool.coroutine)
    async def call(*args: Any, **kwargs: Any) -> Any:
        try:
            return await tool.coroutine(*args, **kwargs)
        except GraphBubbleUp:
            raise
        except Exception as error:
            is_tool_error = isinstance(error, ToolException) and error.__cause__ is None
            try:
                if not is_tool_error:
                    raise_if_lost(error)
            except OutcomeUnknown as unknown:
                lost.append(unknown)
            raise

    noting: BaseTool = tool.model_copy(update={"coroutine": call})
    return noting
