"""Turning what a person types into a value of the right type."""

from typing import Any

from .._core.errors import InvalidInput
from .._core.model import Request
from .._core.schemas import Schema, types_of
from .._core.values import Arguments, parse


def read_edits(request: Request, assignments: list[str]) -> Arguments:
    edits: Arguments = {}
    for assignment in assignments:
        target, equals, text = assignment.partition("=")
        name = target.removesuffix(":")
        if not equals or not name:
            raise InvalidInput(f"--set takes NAME=VALUE, as in amount=900, not {assignment!r}.")
        if name in edits:
            raise InvalidInput(f"--set names {name!r} twice. Give it once.")
        if name == target:
            edits[name] = read_member(name, text, request.arguments, request.input_schema)
        else:
            edits[name] = parse(text, name)
    return edits


def read_member(name: str, text: str, current: Arguments, schema: Schema | None) -> Any:
    """Text stays text where a string stood or is wanted, so `007` and `true` can be names."""
    root = schema or {}
    properties = root.get("properties")
    types = types_of(properties.get(name) if isinstance(properties, dict) else None, root)
    if text == "null" and "null" in types:
        return None
    if isinstance(current.get(name), str) or (current.get(name) is None and "string" in types):
        return text
    try:
        return parse(text, name)
    except InvalidInput:
        meant_as_json = text.lstrip().startswith(("{", "[", '"', "NaN", "Infinity", "-Infinity"))
        if meant_as_json or text.lstrip("-")[:1].isdigit():
            raise
        return text  # the schema will say what it wants instead
