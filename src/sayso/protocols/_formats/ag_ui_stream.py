"""AG-UI: the events of one run."""

from collections.abc import Iterator
from typing import Any

from sayso._core.model.call import Request, State
from sayso._system.ids import new_id
from sayso.protocols._turns import history as parts
from sayso.protocols._turns.history import Use
from sayso.protocols._turns.toolbox import runs_in_front_end
from sayso.protocols._validation import Json, present

# AG-UI has no word for how a call ended or who ran it, so a result's message id carries them.
_RESULT_ID = "sayso-{runner}-{ending}-{call}"


class Stream:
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

    def call(self, use: Use) -> Iterator[Json]:
        if not _is_for_front_end(use):
            yield from self._announce(use, use.part["input"])

    def update(self, use: Use) -> Iterator[Json]:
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

    def finish(self, waiting: list[Use]) -> Iterator[Json | str]:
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

    def _announce(self, use: Use, given: Any) -> Iterator[Json]:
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


def _is_for_front_end(use: Use) -> bool:
    return use.call is not None and runs_in_front_end(use.call)


def _interrupt(use: Use, request: Request) -> Json:
    properties: Json = {"approved": {"type": "boolean"}, "reason": {"type": "string"}}
    if request.editable:
        properties["editedArgs"] = {"type": "object"}
    if request.payload_schema is not None:
        properties["payload"] = request.payload_schema
    return present(
        id=request.id,
        reason="tool_call",
        message=request.message or request.summary,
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
