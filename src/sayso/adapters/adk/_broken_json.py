"""Telling the model about broken argument JSON. ADK would drop the call and end the run."""

import uuid
from collections.abc import Sequence

from google.adk.events import Event
from google.adk.models.llm_response import LlmResponse
from google.adk.utils.content_utils import SKIP_THOUGHT_SIGNATURE_VALIDATOR
from google.genai import types

from sayso.adapters._bridge import MOST_REPAIRS

BROKEN = "malformed_function_call"


def stand_in_for_broken(response: LlmResponse, events: Sequence[Event], invocation: str) -> None:
    """Put a made-up call in place of the dropped one, so that an error can be its result."""
    if response.error_code != types.FinishReason.MALFORMED_FUNCTION_CALL or response.partial:
        return
    turns = [each.get_function_calls() for each in events if each.invocation_id == invocation]
    latest = [calls for calls in turns if calls][-MOST_REPAIRS:]
    if sum(calls[-1].name == BROKEN for calls in latest) == MOST_REPAIRS:
        return
    problem = {"problem": response.error_message or "not valid JSON"}
    call = types.FunctionCall(id=f"adk-{uuid.uuid4()}", name=BROKEN, args=problem)
    part = types.Part(function_call=call, thought_signature=SKIP_THOUGHT_SIGNATURE_VALIDATOR)
    parts = (response.content and response.content.parts) or []
    response.content = types.Content(role="model", parts=[*parts, part])
    response.error_code = response.error_message = None
    response.finish_reason = types.FinishReason.STOP
