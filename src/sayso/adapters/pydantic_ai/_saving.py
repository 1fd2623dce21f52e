"""Turning a paused run into a state for `gate.park`, and back."""

import json
from typing import Any

import pydantic
from pydantic_ai import AgentRunResult, DeferredToolRequests
from pydantic_ai.messages import ModelMessagesTypeAdapter

from sayso._core.errors import InvalidInput

from ._capability import resume_results

_REQUESTS = pydantic.TypeAdapter(DeferredToolRequests)


def saved_run(result: AgentRunResult[Any]) -> dict[str, Any]:
    """A paused run as JSON data, to give to `gate.park`."""
    if not isinstance(result.output, DeferredToolRequests):
        raise InvalidInput("This run has not paused: its output is not DeferredToolRequests.")
    return {
        "conversation_id": result.conversation_id,
        "user_id": result._state.user_id,  # noqa: SLF001 (a result has no public way to its user)
        "messages": ModelMessagesTypeAdapter.dump_python(result.all_messages(), mode="json"),
        "requests": _REQUESTS.dump_python(result.output, mode="json"),
    }


def resume_arguments(saved: dict[str, Any]) -> dict[str, Any]:
    """The arguments that go on with a `saved_run`: `agent.run(**resume_arguments(saved))`."""
    return {
        "conversation_id": saved["conversation_id"],
        "user_id": saved["user_id"],
        "message_history": ModelMessagesTypeAdapter.validate_json(json.dumps(saved["messages"])),
        "deferred_tool_results": resume_results(_REQUESTS.validate_python(saved["requests"])),
    }
