"""ADK's confirmation events: how a held call is shown in them, and what a reply means."""

import re
import uuid
from collections.abc import Iterable, Sequence
from typing import Any

from google.adk.events import Event
from google.adk.models.llm_request import LlmRequest
from google.adk.models.llm_response import LlmResponse
from google.adk.tools.base_tool import BaseTool
from google.adk.tools.tool_confirmation import ToolConfirmation
from google.genai import types
from msgspec import UNSET

from sayso._core.errors import InvalidInput
from sayso._core.model.call import Request
from sayso._core.model.commands import Approve, Deny, SendBack, Vote

CONFIRMATION = "adk_request_confirmation"

_RESUME = "Sayso: go on from the ledger"
_REQUEST = re.compile(r"\(Sayso request (\w+)\)\Z")


def resume_message(events: Iterable[Event]) -> types.Content:
    """Return the `new_message` that resumes a paused run. It approves nothing.

    `events` are those of the session, or of the run that paused. Each held call goes back to the
    gate, and pauses again if it still has no answer.
    """
    waiting: dict[str | None, None] = {}
    for event in events:
        if event.author == "user" and not event.get_function_responses():
            waiting.clear()  # the conversation moved on
        for call in event.get_function_calls():
            if call.name != CONFIRMATION:
                continue
            if _REQUEST.search((call.args or {}).get("toolConfirmation", {}).get("hint", "")):
                waiting[call.id] = None
        for response in event.get_function_responses():
            waiting.pop(response.id, None)
    if not waiting:
        raise InvalidInput("No call is paused in these events, so there is nothing to resume.")
    reply = {"confirmed": False, "hint": _RESUME}
    replies = (types.FunctionResponse(id=i, name=CONFIRMATION, response=reply) for i in waiting)
    return types.Content(role="user", parts=[types.Part(function_response=r) for r in replies])


def hint_for(request: Request, problem: str | None) -> str:
    lines = (problem, request.message or f"Approve {request.summary}?", *request.changes)
    return f"{' '.join(filter(None, lines))} (Sayso request {request.id})"


def request_answered(events: Sequence[Event], call_id: str, reply: ToolConfirmation) -> str | None:
    """The id of the request that the client was shown. Its reply can't count for a newer one."""
    if reply.hint == _RESUME:
        return None
    for event in reversed(events):
        if event.author != "user" and call_id in event.actions.requested_tool_confirmations:
            found = _REQUEST.search(event.actions.requested_tool_confirmations[call_id].hint)
            return found[1] if found else None
    return None


def vote_of(reply: ToolConfirmation, request: Request, sent: dict[str, Any], by: str) -> Vote:
    payload = reply.payload
    if not reply.confirmed:
        given = payload if isinstance(payload, dict) and payload != sent else {}
        reason, kind = given.get("reason"), SendBack if given.get("revise") is True else Deny
        return kind(by=by, reason=reason if isinstance(reason, str) else None)
    if request.payload_schema is not None:
        return Approve(by=by, payload=UNSET if payload is None else payload)
    if not isinstance(payload, dict):
        return Approve(by=by, payload=payload)
    # ADK's web UI offers the arguments for editing, and sends them all back as the payload.
    edit = {name: value for name, value in payload.items() if (name, value) not in sent.items()}
    return Approve(by=by, arguments=edit or None)


def ask_again(events: Sequence[Event], agent: str, request: LlmRequest) -> LlmResponse | None:
    """A made-up model response that pauses a resumed run again, if a call is still held.

    ADK drops a confirmation that a tool requests during a resume, so Sayso has to send it.
    """
    last = next((each for each in reversed(events) if each.author in (agent, "user")), None)
    if last is None or last.author == "user":
        return None
    parts = []
    for call_id, confirmation in last.actions.requested_tool_confirmations.items():
        if _REQUEST.search(confirmation.hint) and (made := origin_of(events, call_id)):
            arguments = {
                "originalFunctionCall": made[1].model_dump(exclude_none=True, by_alias=True),
                "toolConfirmation": confirmation.model_dump(exclude_none=True, by_alias=True),
            }
            call = types.FunctionCall(id=f"adk-{uuid.uuid4()}", name=CONFIRMATION, args=arguments)
            parts.append(types.Part(function_call=call))
    if not parts:
        return None
    request.tools_dict[CONFIRMATION] = AwaitedReply(
        name=CONFIRMATION, description="", is_long_running=True
    )
    return LlmResponse(content=types.Content(role="model", parts=parts))


def origin_of(events: Sequence[Event], call_id: str) -> tuple[Event, types.FunctionCall] | None:
    """The event in which the model made this call, and the call itself."""
    for event in reversed(events):
        for call in event.get_function_calls():
            if call.id == call_id and call.name != CONFIRMATION:
                return event, call
    return None


class AwaitedReply(BaseTool):
    async def run_async(self, **_: Any) -> None:
        return None  # a long-running tool returns None to wait for the client
