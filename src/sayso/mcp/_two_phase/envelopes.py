"""The `_use_ai_internal` envelope, with which an MCP tool asks for a confirmation."""

import json
import re
from collections.abc import Iterator
from typing import Any, NamedTuple

from sayso._core.errors import InvalidInput
from sayso._core.values import Arguments, check_text, normalize, normalize_arguments, parse

_MARK = "_use_ai_internal"
_MARK_BYTES = _MARK.encode()
_TYPE = "confirmation_required"
_OPENS_WITH_MARK = re.compile(rf'\s*\{{\s*"{_MARK}"\s*:\s*true\b')


class Envelope(NamedTuple):
    message: str
    metadata: Any
    columns: Arguments


class UnusableEnvelope(Exception):
    """Its message never quotes the envelope, which may hold a token."""


def write(envelope: Envelope) -> str:
    inside = {"message": envelope.message, "additional_columns": envelope.columns}
    if envelope.metadata is not None:
        inside["metadata"] = envelope.metadata
    return json.dumps({_MARK: True, "_use_ai_type": _TYPE, "_use_ai_metadata": inside})


def may_be_marked(line: bytes) -> bool:
    """A quick look at a message's text, where JSON could also spell the mark with escapes."""
    return _MARK_BYTES in line or b"\\u00" in line


def is_marked(result: Any) -> bool:
    return any(True for _ in _marked(result))


def read(result: Any) -> Envelope | None:
    """The envelope in a tool's result, or None if the result is ordinary data."""
    for found in _marked(result):
        try:
            return _checked(parse(found, "it") if isinstance(found, str) else found)
        except InvalidInput:
            raise UnusableEnvelope(
                "the server's request for a confirmation is malformed, so it was withheld"
            ) from None
    return None


def _checked(envelope: dict[str, Any]) -> Envelope:
    if envelope.get("_use_ai_type") != _TYPE:
        raise UnusableEnvelope(
            f"the server sent an internal message of a type other than {_TYPE}, so it was withheld"
        )
    inside = normalize_arguments(envelope.get("_use_ai_metadata"))
    message, columns = (
        check_text(inside.get("message"), "message"),
        inside.get("additional_columns"),
    )
    if not message:
        raise InvalidInput("it has no message")
    return Envelope(
        message,
        normalize(inside.get("metadata"), "metadata"),
        {} if columns is None else normalize_arguments(columns),
    )


def _marked(result: Any) -> Iterator[str | dict[str, Any]]:
    """It belongs in the first text block. One anywhere else would leak, so it counts too."""
    if not isinstance(result, dict):
        return
    content = result.get("content")
    for block in content if isinstance(content, list) else ():
        text = block.get("text") if isinstance(block, dict) else None
        if isinstance(text, str) and _MARK in text and _is_marked_text(text):
            yield text
    structured = result.get("structuredContent")
    if isinstance(structured, dict) and structured.get(_MARK) is True:
        yield structured


def _is_marked_text(text: str) -> bool:
    if _OPENS_WITH_MARK.match(text):  # even if it is cut short
        return True
    try:
        value = json.loads(text)
    except (ValueError, RecursionError):
        return False
    return isinstance(value, dict) and value.get(_MARK) is True
