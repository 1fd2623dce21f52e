"""AG-UI: reading a run's messages and its answers to interrupts, and streaming its events.

A front end runs one of its own tools as soon as it learns of a call. So Sayso tells it only once
the call is approved. Until then, the call exists only in the ledger.
"""

import contextlib
from collections.abc import Iterator
from typing import Any

from sayso._core.errors import InvalidInput, NotFound
from sayso._core.lifecycle.transitions import WAITING
from sayso._core.model.call import Call, Request, RequestState, State
from sayso._core.values import parse
from sayso._core.wording.for_user import with_why_again
from sayso._system.ids import new_id
from sayso.protocols._turns import history as parts
from sayso.protocols._turns.chat import FRONT_END, Chat
from sayso.protocols._turns.history import History, Step, ToolUse
from sayso.protocols._turns.toolbox import runs_in_front_end
from sayso.protocols._validation import Json, choice, identifier, member, objects, present

_IGNORED = ("system", "developer", "activity", "reasoning")  # only the server instructs
_ROLES = ("user", "assistant", "tool", *_IGNORED)
_STATUSES = ("resolved", "cancelled")
_MOST_INTERRUPTS = 256
# AG-UI has no word for how a call ended or who ran it, so a result's message id carries them.
_RESULT_ID = "sayso-{runner}-{ending}-{call}"


def read(body: Json, chat: Chat) -> tuple[History, "Stream"]:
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
    calls: dict[str, ToolUse] = {}
    answered = set()
    for message, where in objects(messages, "messages"):
        role = choice(message, "role", _ROLES, where)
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
    """The id of the message that a withheld call belongs to, for when it is sent."""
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
    """The provider's data that an earlier stream asked the client to keep with a call."""
    with contextlib.suppress(InvalidInput):  # the value may come from another server
        return parse(member(call, "encryptedValue", str, ""), "encryptedValue")
    return None


def _add_result(
    history: History, message: Json, where: str, call_id: str, use: ToolUse | None
) -> None:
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
    """Read an entry of `resume`.

    The response is None for a cancel. It is empty for "resolved" with no payload, which is not an
    approval and only means to look at the ledger.
    """
    interrupt_id = identifier(entry, "interruptId", where)
    if choice(entry, "status", _STATUSES, where) == "cancelled":
        return interrupt_id, None
    payload, inside = member(entry, "payload", dict, where, optional=True), f"{where}.payload"
    if not payload:
        return interrupt_id, {}
    response = parts.response_part(
        interrupt_id,
        member(payload, "approved", bool, inside),
        member(payload, "reason", str, inside, optional=True),
    ) | present(
        editedInput=member(payload, "editedArgs", dict, inside, optional=True),
        revise=member(payload, "revise", bool, inside, optional=True),
    )
    if "payload" in payload:
        response["payload"] = payload["payload"]
    return interrupt_id, response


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
                use.saw_request = True  # the interrupt showed it


def _restore(history: History, call: Call) -> None:
    """Put back a call that the front end was not told of."""
    steps = history.steps(history.turn_start)
    if call.key is None or any(use.id == call.key for step in steps for use in step.uses):
        return
    if not steps:
        steps.append(Step({"role": "assistant", "content": []}))
        history.items += steps
    use = ToolUse(parts.call_part(call.key, call.name, call.inputs), is_provider_run=False)
    steps[-1].content.append(use)
    steps[-1].uses.append(use)


class Stream:
    """The events of one run."""

    def __init__(self, thread_id: str, run_id: str, answered: set[str], message_id: str) -> None:
        self._run = {"threadId": thread_id, "runId": run_id}
        self._answered = answered
        self._message_id = message_id
        self._in_text = False

    def start(self) -> Iterator[Json]:
        yield {"type": "RUN_STARTED"} | self._run

    def start_step(self) -> Iterator[Json]:
        yield from self._end_text()
        self._message_id = new_id()

    def text(self, delta: str) -> Iterator[Json]:
        if not self._in_text:
            self._in_text = True
            yield {"type": "TEXT_MESSAGE_START", "messageId": self._message_id, "role": "assistant"}
        yield {"type": "TEXT_MESSAGE_CONTENT", "messageId": self._message_id, "delta": delta}

    def call(self, use: ToolUse) -> Iterator[Json]:
        if not _is_for_front_end(use):
            yield from self._announce(use, use.part["input"])

    def update(self, use: ToolUse) -> Iterator[Json]:
        if _is_for_front_end(use):
            if use.call and use.is_handed_over:
                yield from self._announce(use, use.call.arguments)  # as approved, after any edit
            return
        if use.id in self._answered or not (output := use.ending):
            return
        ending = "error" if parts.is_failure(output) else "result"
        self._answered.add(use.id)
        yield {
            "type": "TOOL_CALL_RESULT",
            "messageId": _RESULT_ID.format(
                runner="provider" if use.is_provider_run else "local",
                ending="denied" if output["type"] == "execution-denied" else ending,
                call=use.id,
            ),
            "toolCallId": use.id,
            "content": parts.output_text(output),
            "role": "tool",
        }

    def finish(self, waiting: list[ToolUse]) -> Iterator[Json | str]:
        yield from self._end_text()
        interrupts = [
            _interrupt(use, use.call.request)
            for use in waiting
            if use.call and use.call.request and use.call.state is State.PENDING
        ]
        handed = [use.id for use in waiting if use.is_handed_over]
        if interrupts:
            outcome: Json = {"type": "interrupt", "interrupts": interrupts}
        else:
            outcome = present(type="success", pendingToolCallIds=handed or None)
        yield {"type": "RUN_FINISHED"} | self._run | {"outcome": outcome}

    def fail(self, text: str) -> Iterator[Json | str]:
        yield from self._end_text()
        yield {"type": "RUN_ERROR", "message": text}

    def _announce(self, use: ToolUse, given: Any) -> Iterator[Json]:
        yield from self._end_text()
        call = {"toolCallId": use.id}
        start = {"toolCallName": use.name, "parentMessageId": self._message_id}
        yield {"type": "TOOL_CALL_START"} | call | start
        yield {"type": "TOOL_CALL_ARGS", "delta": parts.as_text(given) or "{}"} | call
        yield {"type": "TOOL_CALL_END"} | call
        if options := use.part.get("providerOptions"):
            kept = {"entityId": use.id, "encryptedValue": parts.as_text(options)}
            yield {"type": "REASONING_ENCRYPTED_VALUE", "subtype": "tool-call"} | kept

    def _end_text(self) -> Iterator[Json]:
        if self._in_text:
            self._in_text = False
            yield {"type": "TEXT_MESSAGE_END", "messageId": self._message_id}


def _is_for_front_end(use: ToolUse) -> bool:
    return use.call is not None and runs_in_front_end(use.call)


def _interrupt(use: ToolUse, request: Request) -> Json:
    properties: Json = {
        "approved": {"type": "boolean"},
        "reason": {"type": "string"},
        "revise": {"type": "boolean"},
    }
    if request.editable:
        properties["editedArgs"] = {"type": "object"}
    if request.payload_schema is not None:
        properties["payload"] = request.payload_schema
    return present(
        id=request.id,
        reason="tool_call",
        message=with_why_again(request.message or request.summary, request),
        toolCallId=None if _is_for_front_end(use) else use.id,
        responseSchema={"type": "object", "properties": properties, "required": ["approved"]},
        expiresAt=request.expires_at.isoformat(),
        metadata=present(
            toolName=use.name,
            arguments=parts.as_text(request.arguments),
            metadata=request.metadata,
            refusal=use.refusal,
        ),
    )
