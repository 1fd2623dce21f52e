"""AG-UI: reading a run's messages and its answers to interrupts.

A front end runs its own tools as soon as it hears of a call. So it hears of one only when the call
is approved and handed to it; until then, the call is in the ledger alone.
"""

import contextlib
from collections.abc import Iterator
from typing import Any

from sayso._core.errors import InvalidInput, NotFound
from sayso._core.lifecycle.transitions import WAITING
from sayso._core.model.call import Call, Request, RequestState
from sayso._core.values import parse
from sayso._system.ids import new_id
from sayso.protocols._turns import history as parts
from sayso.protocols._turns.chat import FRONT_END, Chat
from sayso.protocols._turns.history import History, Step, Use
from sayso.protocols._turns.toolbox import runs_in_front_end
from sayso.protocols._validation import Json, identifier, member, objects, present, refuse_choice

from .ag_ui_stream import Stream

_IGNORED = ("system", "developer", "activity", "reasoning")  # instructions are the server's
_ROLES = ("user", "assistant", "tool", *_IGNORED)
_STATUSES = ("resolved", "cancelled")
_MOST_INTERRUPTS = 256


def read(body: Json, chat: Chat) -> tuple[History, Stream]:
    run_id = identifier(body, "runId", "")
    history, answered = _history_of(member(body, "messages", list, ""))
    entries = member(body, "resume", list, "", optional=True) or []
    answers = [_answer(entry, where) for entry, where in objects(entries, "resume")]
    if len(answers) > _MOST_INTERRUPTS:
        raise InvalidInput(f"resume has over {_MOST_INTERRUPTS} entries.")
    for interrupt_id, response in answers:
        with contextlib.suppress(NotFound):  # forged, or another chat's
            _apply(chat, history, chat.request(interrupt_id), response)
    if any(response is not None for _, response in answers):
        for call in filter(runs_in_front_end, chat.calls(*WAITING)):
            _restore(history, call)
    return history, Stream(chat.id, run_id, answered, _last_reply_id(body["messages"]))


def _history_of(messages: list[Any]) -> tuple[History, set[str]]:
    history = History([])
    calls: dict[str, Use] = {}
    answered = set()
    for message, where in objects(messages, "messages"):
        role = message.get("role")
        if role not in _ROLES:
            refuse_choice(message, "role", where, _ROLES)
        if role == "user":
            history.add({"role": "user", "content": _from_user(message, where)}, where)
        elif role == "assistant":
            if content := list(_from_assistant(message, where)):
                history.add({"role": "assistant", "content": content}, where)
                calls |= {use.id: use for use in history.steps(-1)[0].uses}
        elif role == "tool":
            call_id = identifier(message, "toolCallId", where)
            answered.add(call_id)
            _add_result(history, message, where, call_id, calls.get(call_id))
    return history, answered


def _last_reply_id(messages: list[Json]) -> str:
    """Where a call that was withheld belongs, once it is handed over."""
    last = next((each for each in reversed(messages) if each["role"] in ("user", "assistant")), {})
    return str(last["id"]) if last.get("role") == "assistant" and "id" in last else new_id()


def _from_user(message: Json, where: str) -> Any:
    content = message.get("content")
    if isinstance(content, str):
        return content
    converted = []
    for part, place in objects(content, f"{where}.content"):
        if member(part, "type", str, place) == "text":
            converted.append({"type": "text", "text": member(part, "text", str, place)})
            continue
        source, inside = member(part, "source", dict, place), f"{place}.source"
        media_type = member(source, "mimeType", str, inside, optional=True) or f"{part['type']}/*"
        data = member(source, "value", str, inside)
        if source.get("type") == "data":
            data = f"data:{media_type};base64,{data}"
        converted.append({"type": "file", "mediaType": media_type, "data": data})
    return converted


def _from_assistant(message: Json, where: str) -> Iterator[Json]:
    if text := member(message, "content", str, where, optional=True):
        yield {"type": "text", "text": text}
    calls = member(message, "toolCalls", list, where, optional=True) or []
    for call, place in objects(calls, f"{where}.toolCalls"):
        function, inside = member(call, "function", dict, place), f"{place}.function"
        yield parts.call_part(
            identifier(call, "id", place),
            identifier(function, "name", inside),
            member(function, "arguments", str, inside),
        ) | present(providerOptions=_provider_options(call))


def _provider_options(call: Json) -> Any:
    """What the stream gave the client to keep for the model's provider."""
    with contextlib.suppress(InvalidInput):  # another server's value
        return parse(member(call, "encryptedValue", str, ""), "encryptedValue")
    return None


def _add_result(history: History, message: Json, where: str, call_id: str, use: Use | None) -> None:
    content, message_id = message.get("content"), str(message.get("id"))
    if not isinstance(content, list):
        member(message, "content", str, where)
    error = member(message, "error", str, where, optional=True)
    is_ours = message_id.startswith("sayso-") and message_id.count("-") >= 3
    _, runner, ending = message_id.split("-")[:3] if is_ours else ("", "", "")
    if use and runner == "provider":
        use.is_provider_run = True
        if ending == "denied":
            use.responses[call_id] = parts.response_part(call_id, False, parts.as_text(content))
            return
    if ending == "denied":
        output = parts.denied_output(parts.as_text(content))
    elif error or ending == "error":
        output = parts.error_output(error or parts.as_text(content))
    else:
        output = parts.value_output(content)
    result = parts.result_part(call_id, use.name if use else "", output)
    history.add({"role": "tool", "content": [result]}, where)


def _answer(entry: Json, where: str) -> tuple[str, Json | None]:
    """None for a cancel. "Resolved" alone is no approval: it says to look at the ledger."""
    interrupt_id = identifier(entry, "interruptId", where)
    if entry.get("status") not in _STATUSES:
        refuse_choice(entry, "status", where, _STATUSES)
    if entry["status"] == "cancelled":
        return interrupt_id, None
    payload, inside = member(entry, "payload", dict, where, optional=True), f"{where}.payload"
    if not payload:
        return interrupt_id, {}
    response = parts.response_part(
        interrupt_id,
        member(payload, "approved", bool, inside),
        member(payload, "reason", str, inside, optional=True),
    ) | present(editedInput=member(payload, "editedArgs", dict, inside, optional=True))
    return interrupt_id, response | {
        name: payload[name] for name in ("payload",) if name in payload
    }


def _apply(chat: Chat, history: History, request: Request, response: Json | None) -> None:
    if response is None:
        if request.state is RequestState.PENDING:
            chat.ledger.calls.cancel(request.call_id, "the user dismissed it")
        return
    if (request.origin, request.server) == ("browser", FRONT_END):
        _restore(history, chat.call(request.call_id))
    for step in history.steps(history.turn_start)[-1:]:
        for use in step.uses:
            if use.id == request.tool_call_id and response:
                use.requests.setdefault(request.id, parts.request_part(request.id, use.id))
                use.responses.setdefault(request.id, response)
                use.is_shown_apart = True  # in the interrupt


def _restore(history: History, call: Call) -> None:
    """Put back a call that the front end was not told of."""
    steps = history.steps(history.turn_start)
    if call.key is None or any(use.id == call.key for step in steps for use in step.uses):
        return
    if not steps:
        steps.append(Step({"role": "assistant", "content": []}))
        history.items += steps
    use = Use(parts.call_part(call.key, call.name, call.inputs), is_provider_run=False)
    steps[-1].content.append(use)
    steps[-1].uses.append(use)
