"""A call's public JSON shape. The rest of its record is Sayso's own business."""

import json
from typing import Any

from .messages import for_model
from .model import Call
from .summary import summarize


def summary_of(call: Call) -> str:
    return summarize(call.definition.summary, call.name, call.arguments)


def call_view(call: Call) -> dict[str, Any]:
    return {
        "id": call.id,
        "state": call.state,
        "version": call.version,
        "toolCallId": call.key,
        "chatId": call.chat_id,
        "agent": call.agent,
        "agentPath": call.agent_path,
        "user": call.user,
        "name": call.name,
        "server": call.server,
        "origin": call.origin,
        "arguments": call.arguments,
        "inputHash": call.input_hash,
        "summary": summary_of(call),
        "message": for_model(call),
        "reason": call.reason,
        "request": call.request,
        "decisions": call.decisions,
        "result": None if call.result is None else json.loads(call.result),
        "createdAt": call.created_at,
        "startedAt": call.started_at,
        "endedAt": call.ended_at,
    }
