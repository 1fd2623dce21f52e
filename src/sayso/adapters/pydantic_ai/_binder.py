"""The arguments of a Pydantic AI call, as people see them and as the tool gets them."""

import inspect
import typing
from typing import Any

from pydantic.fields import FieldInfo
from pydantic_ai import RunContext
from pydantic_ai.toolsets import ToolsetTool
from pydantic_core import to_jsonable_python

from sayso._core.values import Arguments, canonical, normalize_arguments, same
from sayso._gate.tools.tool import Bound
from sayso.adapters._arguments import (
    Aliases,
    aliases_of,
    members_of,
    refusal_for,
    shown_arguments,
    with_edits_aliased,
)
from sayso.adapters._catalog import FrameworkTool


class ToolBinder:
    """Binds one call's arguments.

    The framework has already validated what the model sent, so only an edit is validated here.
    """

    def __init__(
        self,
        tool: ToolsetTool[Any],
        ctx: RunContext[Any],
        described: FrameworkTool,
        sent: Any,
        values: dict[str, Any],
        *,
        is_mcp: bool,
    ) -> None:
        self.schema, self._described = described.binder.schema, described.binder
        self._is_mcp = is_mcp
        self._tool, self._ctx, self._aliases = tool, ctx, described.aliases
        self._sent, self._values = sent, values

    def to_json(self, given: Any) -> Arguments:
        return normalize_arguments(given)

    def bind(self, sent: Arguments) -> Bound:
        values = self._values if same(sent, self._sent) else self._validated(sent)
        # The framework leaves this check to the MCP server, which would make it only after the
        # approval.
        if self._is_mcp:
            self._described.bind(normalize_arguments(values))
        return Bound(values, shown_arguments(self._members(values), sent))

    def _members(self, values: dict[str, Any]) -> dict[str, Any]:
        """The values to show. For a tool whose only parameter is a model, that model's fields."""
        properties = (self.schema or {}).get("properties", {})
        if len(values) != 1 or not properties or values.keys() & properties.keys():
            return values
        (only,) = values.values()
        return only if isinstance(only, dict) else members_of(only) or values

    def _validated(self, sent: Arguments) -> dict[str, Any]:
        validator, context = self._tool.args_validator, self._ctx.validation_context
        text = canonical(with_edits_aliased(sent, self._sent, self._aliases))
        try:
            values: dict[str, Any] = validator.validate_json(text, context=context)
        except Exception as error:
            raise refusal_for(error) from None
        return values


def function_of(tool: Any) -> Any:
    """The user's function behind a tool, or None if it is not a function tool."""
    while tool is not None and not hasattr(tool, "call_func"):
        tool = getattr(tool, "source_tool", None)
    return getattr(getattr(getattr(tool, "call_func", None), "__self__", None), "function", None)


def aliases_in(function: Any) -> Aliases:
    try:
        hints = typing.get_type_hints(function, include_extras=True)
        parameters = inspect.signature(function).parameters
    except (NameError, TypeError, ValueError):  # its arguments then keep the schema's names
        return {}
    fields = {
        name: mark
        for name, each in parameters.items()
        for mark in (*getattr(hints.get(name), "__metadata__", ()), each.default)
        if isinstance(mark, FieldInfo) and mark.validation_alias
    }
    return aliases_of(fields)


def as_json(value: Any) -> Any:
    return to_jsonable_python(value, serialize_unknown=True, bytes_mode="base64")
