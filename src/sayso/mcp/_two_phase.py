"""Calling a two-phase tool, which may answer with a question in place of its result.

The question comes in a `_use_ai_internal` envelope. The envelope's `columns` are extra arguments
that unlock the second phase, so they are kept only in this process's memory. A process that lacks
them runs the first phase again, and continues only if the tool asks the same question that was
approved. Either way, one approval sends one confirmed call.
"""

import json
import re
from collections import OrderedDict
from collections.abc import Awaitable, Callable, Iterator
from typing import Any, NamedTuple

from sayso._core.errors import InvalidInput
from sayso._core.model.call import Question
from sayso._core.redaction import scrub
from sayso._core.schemas import Schema
from sayso._core.values import (
    Arguments,
    canonical,
    check_text,
    normalize,
    normalize_arguments,
    parse,
)
from sayso._gate.context import RunState
from sayso.mcp._wire import jsonrpc

_MARK = "_use_ai_internal"
_MARK_BYTES = _MARK.encode()
_TYPE = "confirmation_required"
_OPENS_WITH_MARK = re.compile(rf'\s*\{{\s*"{_MARK}"\s*:\s*true\b')
_MOST_KEPT = 1000

Send = Callable[[Arguments], Awaitable[jsonrpc.Message]]


class Envelope(NamedTuple):
    message: str
    metadata: Any
    columns: Arguments


class UnusableEnvelope(Exception):
    """An envelope that can't be read. The message never quotes it, as it may hold a token."""


def write_envelope(envelope: Envelope) -> str:
    inside = {"message": envelope.message, "additional_columns": envelope.columns}
    if envelope.metadata is not None:
        inside["metadata"] = envelope.metadata
    return json.dumps({_MARK: True, "_use_ai_type": _TYPE, "_use_ai_metadata": inside})


def may_be_marked(line: bytes) -> bool:
    """A quick test of whether a message could hold an envelope, perhaps spelt with escapes."""
    return _MARK_BYTES in line or b"\\u00" in line


def is_marked(result: Any) -> bool:
    return any(True for _ in _marked(result))


def _read_envelope(result: Any) -> Envelope | None:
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
    if not (message := check_text(inside.get("message"), "message")):
        raise InvalidInput("it has no message")
    columns = inside.get("additional_columns")
    return Envelope(
        message,
        normalize(inside.get("metadata"), "metadata"),
        {} if columns is None else normalize_arguments(columns),
    )


def _marked(result: Any) -> Iterator[str | dict[str, Any]]:
    """Yield each envelope in a result.

    An envelope belongs in the first text block, but one anywhere else would leak its token too.
    """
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


class _Asked(NamedTuple):
    question: Question
    input_hash: str
    columns: Arguments
    hidden: tuple[Any, ...]  # the columns' values, from every round so far


class TwoPhaseCalls:
    """Makes calls, and remembers the columns of those that wait for a confirmation."""

    def __init__(self) -> None:
        self._asked: OrderedDict[str, _Asked] = OrderedDict()  # by call

    async def call(
        self, send: Send, arguments: Arguments, state: RunState, schema: Schema | None
    ) -> jsonrpc.Message:
        """Return the server's final reply. If the server asks, exit the tool with its question."""
        call = state.call
        asked = self._asked.get(call.id)
        hidden = asked.hidden if asked else ()
        is_confirmed = (
            asked is not None
            and asked.input_hash == call.input_hash
            and state.was_just_approved(asked.question)
        )
        try:
            while True:
                reply = await send(
                    arguments | asked.columns if asked and is_confirmed else arguments
                )
                envelope = _read_envelope(reply.get("result"))
                if envelope is None:
                    return _without(reply, hidden)
                hidden += _private(envelope.columns, arguments)
                question = Question(
                    message=scrub(envelope.message, hidden),
                    metadata=scrub(envelope.metadata, hidden),
                    editable=True,
                    input_schema=schema,
                )
                asked = _Asked(question, call.input_hash, envelope.columns, hidden)
                self._keep(call.id, asked)
                if is_confirmed or not state.was_just_approved(question):
                    state.leave(question)
                is_confirmed = True
        finally:
            if not state.leaving:
                self._asked.pop(call.id, None)

    def scrub(self, value: Any) -> Any:
        """Blank the columns of all waiting calls wherever they appear in `value`."""
        return scrub(value, (each for asked in self._asked.values() for each in asked.hidden))

    def _keep(self, call_id: str, asked: _Asked) -> None:
        self._asked[call_id] = asked
        if len(self._asked) > _MOST_KEPT:  # a denied call never returns to remove its entry
            self._asked.popitem(last=False)


def _private(columns: Arguments, arguments: Arguments) -> tuple[Any, ...]:
    """The column values to hide. One that only repeats an argument is not a secret."""
    shown = {canonical(value) for value in arguments.values()}
    return tuple(value for value in columns.values() if canonical(value) not in shown)


def _without(reply: jsonrpc.Message, hidden: tuple[Any, ...]) -> jsonrpc.Message:
    """Blank the hidden values in a reply, since a server may repeat its arguments there."""
    if not hidden:
        return reply
    return reply | {
        name: scrub(reply[name], hidden) for name in ("result", "error") if name in reply
    }
