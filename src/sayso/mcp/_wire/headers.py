"""The HTTP headers that repeat parts of a stateless request. Sayso relies only on the body."""

import base64
import re
from collections.abc import Iterator, Mapping
from typing import Any

from . import jsonrpc
from .jsonrpc import Packet

SESSION = "mcp-session-id"
VERSION = "mcp-protocol-version"
TOKEN = re.compile(r"[!#$%&'*+.^_`|~0-9A-Za-z-]+")

_NAMED_BY = {"tools/call": "name", "prompts/get": "name", "resources/read": "uri"} | dict.fromkeys(
    ("tasks/get", "tasks/update", "tasks/cancel"), "taskId"
)
_ENCODED = re.compile(r"=\?base64\?(.*)\?=")


def for_request(request: Packet, schema: Any) -> dict[str, str]:
    """Build the headers from the body, so that they are still right after an edit."""
    return {name: _encode(text) for name, text in _mirrored(request, schema) if text is not None}


def mismatch(request: Packet, schema: Any, given: Mapping[str, str]) -> str | None:
    """The name of the first header that disagrees with the body, if any."""
    for name, text in _mirrored(request, schema):
        if name == "mcp-name" and text is None:
            continue
        if (name in given) != (text is not None) or (
            name in given and _decode(given[name]) != text
        ):
            return name
    return None


def _mirrored(request: Packet, schema: Any) -> Iterator[tuple[str, str | None]]:
    yield VERSION, _as_text(request.at("params", "_meta", jsonrpc.VERSION))
    yield "mcp-method", request.method
    if member := _NAMED_BY.get(request.method):
        yield "mcp-name", _as_text(request.at("params", member))
    yield from _parameters(schema, request.at("params", "arguments"))


def _parameters(schema: Any, value: Any) -> Iterator[tuple[str, str | None]]:
    properties = jsonrpc.dig(schema, "properties")
    for name, member in properties.items() if isinstance(properties, dict) else ():
        header = jsonrpc.dig(member, "x-mcp-header")
        if isinstance(header, str) and TOKEN.fullmatch(header):
            yield f"mcp-param-{header.lower()}", _as_text(jsonrpc.dig(value, name))
        yield from _parameters(member, jsonrpc.dig(value, name))


def _as_text(value: Any) -> str | None:
    if isinstance(value, bool):
        return str(value).lower()
    if isinstance(value, float) and value.is_integer():
        return str(int(value))
    return str(value) if isinstance(value, str | int | float) else None


def _encode(text: str) -> str:
    is_plain = text.isascii() and text.isprintable() and text == text.strip()
    if is_plain and not _ENCODED.fullmatch(text):
        return text
    return f"=?base64?{base64.b64encode(text.encode(errors='replace')).decode()}?="


def _decode(value: str) -> str | None:
    if not (encoded := _ENCODED.fullmatch(value)):
        return value
    try:
        return base64.b64decode(encoded[1], validate=True).decode()
    except ValueError:
        return None
