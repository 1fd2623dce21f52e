"""Calling a tool that may first answer "are you sure?".

An envelope's columns are the key to the second phase, so they stay in this process's memory. A
process that lacks them runs the first phase again, and goes on only if it is asked the very
question that was just approved. Either way, one yes sends one confirmed call.
"""

from collections import OrderedDict
from collections.abc import Awaitable, Callable
from typing import Any, NamedTuple

from sayso._core.model.call import Question
from sayso._core.redaction import scrub
from sayso._core.schemas import Schema
from sayso._core.values import Arguments, canonical
from sayso._gate.context import RunState
from sayso.mcp._wire import jsonrpc

from . import envelopes

_MOST_KEPT = 1000

Send = Callable[[Arguments], Awaitable[jsonrpc.Message]]


class _Asked(NamedTuple):
    question: Question
    input_hash: str
    columns: Arguments
    hidden: tuple[Any, ...]  # the columns' values, from every round so far


class Phases:
    def __init__(self) -> None:
        self._asked: OrderedDict[str, _Asked] = OrderedDict()  # by call

    async def call(
        self, send: Send, arguments: Arguments, state: RunState, schema: Schema | None
    ) -> jsonrpc.Message:
        """The server's final reply. If it asks instead, the tool is left with its question."""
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
                envelope = envelopes.read(reply.get("result"))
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
        return scrub(value, (each for asked in self._asked.values() for each in asked.hidden))

    def _keep(self, call_id: str, asked: _Asked) -> None:
        self._asked[call_id] = asked
        if len(self._asked) > _MOST_KEPT:  # a denied call never comes back for its own
            self._asked.popitem(last=False)


def _private(columns: Arguments, arguments: Arguments) -> tuple[Any, ...]:
    """A column that only repeats an argument is no secret, and blanking it would hide the call."""
    shown = {canonical(value) for value in arguments.values()}
    return tuple(value for value in columns.values() if canonical(value) not in shown)


def _without(reply: jsonrpc.Message, hidden: tuple[Any, ...]) -> jsonrpc.Message:
    """A server may repeat its arguments in a result or an error."""
    if not hidden:
        return reply
    return reply | {
        name: scrub(reply[name], hidden) for name in ("result", "error") if name in reply
    }
