"""The Vercel AI SDK's UI messages and UI message stream, majors 6 and 7."""

import itertools
from collections.abc import Iterator
from typing import Any

from sayso._core.errors import InvalidInput
from sayso._core.model.call import State
from sayso._core.values import parse, same
from sayso._core.wording.for_model import denial_reason
from sayso._core.wording.for_user import with_why_again
from sayso._system.ids import new_id
from sayso.protocols._turns import history as parts
from sayso.protocols._turns.history import History, ToolUse
from sayso.protocols._validation import Json, choice, identifier, member, objects, present

HEADERS = {"x-vercel-ai-ui-message-stream": "v1"}

_ROLES = ("system", "user", "assistant")
_ENDED = ("output-available", "output-error", "output-denied")
_STATES = (
    "input-streaming",
    "input-available",
    "approval-requested",
    "approval-responded",
    *_ENDED,
)


def read(body: Json, major: int | None) -> tuple[History, "Stream"]:
    history = History([])
    messages = list(objects(member(body, "messages", list, ""), "messages"))
    if not messages:
        raise InvalidInput("messages is empty. Send at least the user's message.")
    for message, where in messages:
        role = choice(message, "role", _ROLES, where)
        listed = list(objects(member(message, "parts", list, where), f"{where}.parts"))
        if role == "user":
            history.add(_from_user(listed), where)
        elif role == "assistant":
            for each in _from_assistant(listed):
                history.add(each, where)
        # A client's system message is dropped: the instructions are the server's to give.
    # The reply may continue an assistant message, and can then update only the calls in that one.
    named = (each for each, _ in messages if each.get("id", "") == body.get("messageId"))
    target = next(named, messages[-1][0])
    if target["role"] != "assistant":
        return history, Stream(major, new_id(), [])
    return history, Stream(major, None, target["parts"])


def _is_tool(part: Json) -> bool:
    kind: str = part["type"]
    return kind == "dynamic-tool" or kind.startswith("tool-")


def _from_user(listed: list[tuple[Json, str]]) -> Json:
    content = []
    for part, where in listed:
        kind = member(part, "type", str, where)
        if kind == "text":
            content.append({"type": "text", "text": member(part, "text", str, where)})
        elif kind == "file":
            media_type, url = (member(part, name, str, where) for name in ("mediaType", "url"))
            name = member(part, "filename", str, where, optional=True)
            content.append(present(type="file", mediaType=media_type, data=url, filename=name))
    return {"role": "user", "content": content}


def _from_assistant(listed: list[tuple[Json, str]]) -> Iterator[Json]:
    content: list[Json] = []
    after: list[Json] = []
    for part, where in [*listed, ({"type": "step-start"}, "")]:
        kind = member(part, "type", str, where)
        if kind == "text":
            content.append({"type": "text", "text": member(part, "text", str, where)})
        elif _is_tool(part):
            _from_tool(part, where, content, after)
        elif kind in ("step-start", "steering-message"):
            if content:
                yield {"role": "assistant", "content": content}
                yield {"role": "tool", "content": after}
            content, after = [], []
            if kind == "steering-message":
                yield _from_user(list(objects(part.get("parts"), f"{where}.parts")))


def _from_tool(part: Json, where: str, content: list[Json], after: list[Json]) -> None:
    call_id = identifier(part, "toolCallId", where)
    is_dynamic = part["type"] == "dynamic-tool"
    named = part if is_dynamic else {"toolName": part["type"].removeprefix("tool-")}
    name, provider_run = identifier(named, "toolName", where), part.get("providerExecuted") is True
    state = choice(part, "state", _STATES, where)
    if state == "input-streaming":
        return
    call = parts.call_part(call_id, name, part.get("input"), provider_run=provider_run)
    content.append(call | present(providerOptions=part.get("callProviderMetadata")))

    inside, reason = f"{where}.approval", None
    approval = member(part, "approval", dict, where, optional=not state.startswith("approval-"))
    if approval is not None:
        approval_id = identifier(approval, "id", inside)
        reason = member(approval, "reason", str, inside, optional=True)
        content.append(parts.request_part(approval_id, call_id))
        if state == "approval-responded":
            approved = member(approval, "approved", bool, inside)
            after.append(parts.response_part(approval_id, approved, reason))
        elif state == "output-denied" and provider_run:
            after.append(parts.response_part(approval_id, False, reason))
            return

    if state == "output-available":
        output = parts.value_output(part.get("output"))
    elif state == "output-error":
        output = parts.error_output(member(part, "errorText", str, where))
    elif state == "output-denied":
        why = f" Their reason: {reason}" if reason else ""
        output = parts.denied_output(f"{name} did not run: a person denied it.{why}")
    else:
        return
    after.append(parts.result_part(call_id, name, output))


class Stream:
    """Streams one reply. It tracks the client's tool parts, so that it sends only what changes."""

    def __init__(self, major: int | None, message_id: str | None, held: list[Json]) -> None:
        shown = list(filter(_is_tool, held))
        last_step = itertools.takewhile(lambda part: part["type"] != "step-start", reversed(held))
        # A client lets the stream change the input of a call only in its last step.
        self._inputs = {
            each["toolCallId"]: each.get("input") for each in filter(_is_tool, last_step)
        }
        self._major = major
        self._message_id = message_id
        self._states: dict[str, str] = {part["toolCallId"]: part["state"] for part in shown}
        self._approvals = {part["toolCallId"]: part.get("approval") or {} for part in shown}
        self._text_id: str | None = None
        self._in_step = False
        self._ends_in_text = False  # the last step has text, and no calls

    def start(self) -> Iterator[Json]:
        yield present(type="start", messageId=self._message_id)

    def start_step(self) -> Iterator[Json]:
        yield from self._end_step()
        self._in_step, self._ends_in_text, self._inputs = True, False, {}
        yield {"type": "start-step"}

    def text(self, delta: str) -> Iterator[Json]:
        if self._text_id is None:
            self._text_id = new_id()
            yield {"type": "text-start", "id": self._text_id}
        self._ends_in_text = True
        yield {"type": "text-delta", "id": self._text_id, "delta": delta}

    def call(self, use: ToolUse) -> Iterator[Json]:
        yield from self._end_text()
        self._states[use.id], self._approvals[use.id] = "input-available", {}
        self._ends_in_text = False
        yield self._input(use, _as_object(use.part["input"]))

    def update(self, use: ToolUse) -> Iterator[Json]:
        state, call = self._states.get(use.id), use.call
        if state is None:
            return
        if call and call.request and call.state is State.PENDING:
            yield from self._correct(use, call.request.arguments)
            self._states[use.id] = "approval-requested"
            self._approvals[use.id] = {"id": call.request.id}
            question = with_why_again(call.request.message or call.request.reason, call.request)
            reason = use.refusal or question
            yield present(
                type="tool-approval-request",
                approvalId=call.request.id,
                toolCallId=use.id,
                reason=None if self._major == 6 else reason,
            )
        elif state not in _ENDED and use.ending:
            if call and call.original_arguments is not None:
                yield from self._correct(use, call.arguments)
            yield from self._end(use, use.ending)

    def finish(self, waiting: list[ToolUse]) -> Iterator[Json | str]:
        yield from self._end_step()
        states = {self._states.get(use.id) for use in waiting}
        if "approval-requested" not in states and (waiting or not self._ends_in_text):
            # Clients post again by themselves while the last step holds answered or finished
            # calls. So the last step becomes one with none.
            data = {"waitingFor": [use.id for use in waiting]}
            yield {"type": "start-step"}
            yield {"type": "data-sayso", "data": data}
            yield {"type": "finish-step"}
        yield {"type": "finish"}
        yield "[DONE]"

    def fail(self, text: str) -> Iterator[Json | str]:
        yield from self._end_step()
        yield {"type": "error", "errorText": text}
        yield "[DONE]"

    def _input(self, use: ToolUse, arguments: Any) -> Json:
        self._inputs[use.id] = arguments
        return present(
            type="tool-input-available",
            toolCallId=use.id,
            toolName=use.name,
            input=arguments,
            providerExecuted=use.is_provider_run or None,
            providerMetadata=use.part.get("providerOptions"),
        )

    def _correct(self, use: ToolUse, arguments: Json) -> Iterator[Json]:
        """Show the arguments as the ledger has them, such as after someone else's edit."""
        if use.id in self._inputs and not same(self._inputs[use.id], arguments):
            yield self._input(use, arguments)

    def _end(self, use: ToolUse, output: Json) -> Iterator[Json]:
        """Send a call's outcome. The client rejects one that disagrees with the call's approval."""
        approval, call = self._approvals[use.id], use.call
        is_refused = output["type"] == "execution-denied"
        # Only major 7 keeps a request's reason, and only it can be told of a decision.
        is_seven = self._major == 7 or (self._major is None and "requestReason" in approval)
        if approval and is_seven and approval.get("approved") is not (not is_refused):
            reason = denial_reason(call) if call and is_refused else None
            approval = present(approvalId=approval["id"], approved=not is_refused, reason=reason)
            yield {"type": "tool-approval-response"} | approval
        agrees = approval and (approval.get("approved") is not True or use.is_provider_run)
        if is_refused and agrees:
            state, chunk = "output-denied", Json()
        elif parts.is_failure(output):
            state, chunk = "output-error", {"errorText": parts.output_text(output)}
        else:
            state, chunk = "output-available", {"output": output.get("value")}
        self._states[use.id] = state
        yield {"type": f"tool-{state}", "toolCallId": use.id} | chunk

    def _end_text(self) -> Iterator[Json]:
        if self._text_id:
            yield {"type": "text-end", "id": self._text_id}
            self._text_id = None

    def _end_step(self) -> Iterator[Json]:
        yield from self._end_text()
        if self._in_step:
            self._in_step = False
            yield {"type": "finish-step"}


def _as_object(given: Any) -> Any:
    try:
        return parse(given or "{}", "arguments") if isinstance(given, str) else given
    except InvalidInput:
        return given
