"""Tools' definitions, in the forms that model providers and MCP take."""

from typing import Any, Literal, get_args

from sayso._core.errors import InvalidInput
from sayso._core.schemas import Schema
from sayso._core.values import deep_copy

Style = Literal["openai", "openai-responses", "anthropic", "mcp"]


def check_style(style: object) -> None:
    if style not in get_args(Style):
        raise InvalidInput(f"The style is one of {', '.join(get_args(Style))}, not {style!r}.")


def definition_of(style: Style, name: str, description: str, schema: Schema) -> dict[str, Any]:
    named = {"name": name, "description": description}
    match style:
        case "openai":
            return {"type": "function", "function": named | {"parameters": deep_copy(schema)}}
        case "openai-responses":  # which is strict by default, and then allows no optional argument
            return {"type": "function", **named, "parameters": deep_copy(schema), "strict": False}
        case "anthropic":
            return named | {"input_schema": deep_copy(schema)}
        case "mcp":
            return named | {"inputSchema": deep_copy(schema)}
