"""Assembling a streamed Chat Completions reply, allowing for how compatible endpoints differ."""

import json
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

from sayso.protocols._turns import history as parts
from sayso.protocols._validation import Json, present

# What a provider wants back in the next request, and where a `tool-call` part keeps it.
_NAMESPACE = "openaiCompatible"
_OF_MESSAGE = ("reasoning_content", "reasoning_details")  # DeepSeek's, and OpenRouter's
_OF_CALL = "extra_content"  # holds Gemini's thought signature
# Google documents this value for calls whose own signature is not at hand.
_NO_SIGNATURE = {"google": {"thought_signature": "skip_thought_signature_validator"}}


class UnfinishedReply(Exception):
    """The model's reply stopped early, so none of its calls may run. The message is for users."""

    def __init__(self, cause: str | None) -> None:
        causes = {
            "length": "it reached the length limit",
            "max_output_tokens": "it reached the length limit",
            "content_filter": "the provider's content filter stopped it",
        }
        why = causes.get(cause or "", "the provider stopped before the end")
        super().__init__(f"The assistant's reply was cut off: {why}.")


@dataclass
class _Call:
    index: int | None
    id: str = ""
    name: str = ""
    arguments: str = ""
    extra: Json = field(default_factory=dict)


class Reply:
    def __init__(self) -> None:
        self._calls: list[_Call] = []
        self._reasoning: Json = {}
        self._finish_reason: str | None = None

    def take(self, choice: Any) -> str:
        """Add one chunk, and return its text. Azure sends some with no `delta`."""
        self._finish_reason = choice.finish_reason or self._finish_reason
        if not (delta := choice.delta):
            return ""
        for name in _OF_MESSAGE:
            if isinstance(more := getattr(delta, name, None), str | list):
                self._reasoning[name] = self._reasoning.get(name, more[:0]) + more
        for piece in delta.tool_calls or ():
            name, arguments = (getattr(piece.function, k, "") or "" for k in ("name", "arguments"))
            call = self._call_of(piece, name, arguments)
            call.id, call.name = call.id or piece.id or "", call.name or name
            call.arguments += arguments
            call.extra |= getattr(piece, _OF_CALL, None) or {}
        return (delta.content or "") + (delta.refusal or "")

    def calls(self) -> Iterator[Json]:
        if self._finish_reason in ("length", "content_filter", "error"):
            raise UnfinishedReply(self._finish_reason)
        # Some endpoints never give a reason. Empty arguments may then be a dropped connection.
        if not self._finish_reason and not all(_is_json(call.arguments) for call in self._calls):
            raise UnfinishedReply(None)
        for number, call in enumerate(self._calls):
            part = parts.call_part(call.id or f"call_{number}", call.name, call.arguments)
            kept = (self._reasoning if number == 0 else {}) | present(
                extra_content=call.extra or None
            )
            yield part | {"providerOptions": {_NAMESPACE: kept}} if kept else part

    def _call_of(self, piece: Any, name: str, arguments: str) -> _Call:
        """The call that a chunk belongs to. Gemini gives no `index`, or the same one for all."""
        same_index = [call for call in self._calls if piece.index in (None, call.index)]
        same_id = [call for call in same_index if piece.id and call.id == piece.id]
        for call in (same_id or same_index)[-1:]:
            has_other_id = piece.id and call.id and not same_id
            starts_again = arguments and _is_json(call.arguments)
            if not (name and call.name and (has_other_id or starts_again or name != call.name)):
                return call
        self._calls.append(_Call(piece.index))
        return self._calls[-1]


def restore_reasoning(message: Json, calls: list[Json], model: str) -> None:
    """Give an outgoing assistant message what its provider sent with these `tool-call` parts."""
    for part, call in zip(calls, message.get("tool_calls", ()), strict=True):
        options = part.get("providerOptions")
        kept = options.get(_NAMESPACE) if isinstance(options, dict) else None
        if isinstance(kept, dict):  # it came through the client, so only these names are taken
            message |= {name: kept[name] for name in _OF_MESSAGE if name in kept}
            call |= present(extra_content=kept.get(_OF_CALL))
    # Some steps in a history may have no reasoning, and these providers refuse a request without
    # it.
    if "deepseek" in model.lower():
        message.setdefault("reasoning_content", "")
    if "gemini" in model.lower() and calls and "reasoning_details" not in message:
        message["tool_calls"][0].setdefault(_OF_CALL, _NO_SIGNATURE)


def _is_json(text: str) -> bool:
    try:
        json.loads(text)
    except (ValueError, RecursionError):
        return False
    return True
