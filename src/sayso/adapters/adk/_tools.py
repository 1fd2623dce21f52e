"""Reading an ADK tool's schema, functions, validation, callbacks and MCP server."""

import inspect
import weakref
from collections.abc import Mapping
from typing import Any

from google.adk.agents._callback_metadata import CallbackType
from google.adk.agents.readonly_context import ReadonlyContext
from google.adk.tools.base_tool import BaseTool
from google.adk.tools.function_tool import FunctionTool
from google.adk.tools.tool_context import ToolContext
from google.adk.utils._callback_pipeline import _run_callbacks, _stop_on_non_none

from sayso._core.errors import InvalidInput
from sayso._core.schemas import Schema
from sayso._core.values import Arguments
from sayso.adapters._arguments import SchemaBinder
from sayso.mcp._wire.jsonrpc import model_as_json

PLUGIN_NAME = "sayso"

_schemas: weakref.WeakKeyDictionary[BaseTool, Schema | None] = weakref.WeakKeyDictionary()


class Converted(dict[str, Any]):
    """Arguments that ADK has already converted, and need not convert again."""


def schema_of(tool: BaseTool) -> Schema | None:
    if tool not in _schemas:
        declaration, schema = tool._get_declaration(), None
        if declaration and declaration.parameters_json_schema:
            schema = declaration.parameters_json_schema
        elif declaration and declaration.parameters:
            schema = model_as_json(declaration.parameters.json_schema)
        elif declaration:
            schema = {"type": "object", "properties": {}}
        _schemas[tool] = schema
    return _schemas[tool]


def functions_of(tool: BaseTool) -> list[Any]:
    """The user's own code behind a tool."""
    own = [getattr(tool, "func", None), type(tool).run_async]
    return [each for each in own if each and not is_from_adk(each)]


def is_from_adk(function: Any) -> bool:
    return str(getattr(function, "__module__", "")).startswith("google.adk.")


def validate(
    tool: FunctionTool, described: SchemaBinder, sent: Arguments
) -> tuple[Mapping[str, Any], Converted]:
    """Convert the arguments as ADK would. Returns what people see, and what the tool gets."""
    values, problems = tool._preprocess_args_with_validation(sent)
    if not tool._spec.has_signature:
        return values, Converted(values)
    parameters = tool._spec.signature.parameters
    is_plain = type(tool).run_async is FunctionTool.run_async  # a subclass may add or keep more
    if is_plain:
        values = {name: value for name, value in values.items() if name in parameters}
    values = {name: value for name, value in values.items() if name not in tool._ignore_params}
    defaults = {n: p.default for n, p in parameters.items() if _has_plain_default(tool, p)}
    # By default ADK hands on the text "false" for a bool, which a rule and the function would
    # read in opposite ways. So a value of the wrong type goes through ADK's optional validation.
    hints = tool._spec.get_best_effort_type_hints()
    misfits = [
        (name, hints[name])
        for name, value in values.items()
        if name in hints
        and value is sent.get(name)
        and value is not defaults.get(name, inspect.Parameter.empty)
        and not described.fits(name, value)
    ]
    values, unconvertible = tool._validate_args(values, misfits)
    # ADK's own text quotes the values, which may be secret.
    if texts := [each.partition(", validation error")[0] for each in problems or unconvertible]:
        raise InvalidInput(f"invalid arguments: {'; '.join(texts)}")
    if is_plain:
        for name in tool._get_mandatory_args():
            if name not in values:
                raise InvalidInput(f"invalid arguments: {name} is required")
    return defaults | values, Converted(values)


def _has_plain_default(tool: FunctionTool, parameter: inspect.Parameter) -> bool:
    return parameter.default is not parameter.empty and parameter.name not in tool._ignore_params


async def tools_of_same_server(tool: BaseTool, context: ToolContext) -> dict[str, Any]:
    """The definitions of the agent's tools that come from the same MCP server as this one."""
    run = context._invocation_context
    list_tools = getattr(run.agent, "canonical_tools", None)
    tools = run.canonical_tools_cache or (list_tools and await list_tools(ReadonlyContext(run)))
    server = getattr(tool, "_mcp_session_manager", None)
    return {
        each.name: model_as_json(each.raw_mcp_tool)
        for each in [*(tools or ()), tool]
        if hasattr(each, "raw_mcp_tool") and getattr(each, "_mcp_session_manager", None) is server
    }


async def first_answer(
    tool: BaseTool, args: dict[str, Any], context: ToolContext, *, only_later: bool
) -> Any:
    """Run the app's `before_tool_callback`s, and return the first answer that replaces the tool's.

    The callbacks may change `args`. With `only_later`, the plugins before Sayso's are skipped,
    because they have already seen these arguments.
    """
    run = context._invocation_context
    plugins = run.plugin_manager.plugins
    ours = [plugin.name for plugin in plugins].index(PLUGIN_NAME)
    for plugin in [*([] if only_later else plugins[:ours]), *plugins[ours + 1 :]]:
        answer = await plugin.before_tool_callback(tool=tool, tool_args=args, tool_context=context)
        if answer is not None:
            return answer
    return await _run_callbacks(
        getattr(run.agent, "canonical_before_tool_callbacks", []),
        _stop_on_non_none,
        tool=tool,
        args=args,
        tool_context=context,
        callback_type=CallbackType.BEFORE_TOOL,
    )
