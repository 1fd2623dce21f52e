"""A call's public JSON shape. The rest of its record is Sayso's own business."""

import json
from datetime import datetime
from typing import Any

from msgspec.structs import replace

from sayso._core.model.call import Call, Origin, Pause, Request, State
from sayso._core.model.decision import Decision
from sayso._core.record import Record
from sayso._core.values import Arguments
from sayso._core.wording.for_model import for_model
from sayso._core.wording.summary import summarize


class CallView(Record, frozen=True, kw_only=True):
    """One intended execution of a tool. `message` is the text to give the model."""

    id: str
    state: State
    version: int
    tool_call_id: str | None
    chat_id: str | None
    agent: str
    agent_path: tuple[str, ...]
    user: str | None
    name: str
    server: str | None
    origin: Origin
    submitted: bool
    waiting_for_worker: bool
    pause: Pause | None
    arguments: Arguments
    input_hash: str
    summary: str
    message: str
    reason: str | None
    request: Request | None
    decisions: tuple[Decision, ...]
    run_id: str | None
    result: Any
    created_at: datetime
    started_at: datetime | None
    ended_at: datetime | None


def summary_of(call: Call) -> str:
    return summarize(call.definition.summary, call.name, call.arguments)


def as_decided(request: Request, call: Call) -> Request:
    """For a card: a request that was approved with an edit shows the edit, not what was asked."""
    is_latest = call.request is not None and call.request.id == request.id
    if not is_latest or request.state == "pending" or request.input_hash == call.input_hash:
        return request
    return replace(
        request,
        arguments=call.arguments,
        previous_arguments=request.arguments,
        summary=summary_of(call),
        details=None,  # the preview was of the call as it was asked
        previous_details=None,
    )


def call_view(call: Call) -> CallView:
    derived: dict[str, Any] = {
        "tool_call_id": call.key,
        "summary": summary_of(call),
        "message": for_model(call),
        "result": None if call.result is None else json.loads(call.result),
    }
    copied = {
        name: getattr(call, name) for name in CallView.__struct_fields__ if name not in derived
    }
    return CallView(**copied, **derived)
