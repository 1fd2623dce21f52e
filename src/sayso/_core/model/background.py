"""What a call comes with besides its arguments: the application's context and the model's words."""

from typing import Any

from sayso._core.errors import InvalidInput
from sayso._core.record import Record
from sayso._core.values import normalize

MAX_CONTEXT = 64 * 1024  # bytes of JSON
MAX_SAID = 2000  # characters


class Background(Record, frozen=True, kw_only=True, omit_defaults=True):
    """`context` is the application's facts about a call. `modelSaid` is what the model wrote just
    before it, which nobody has checked. Both are fixed when the call is proposed.
    """

    context: dict[str, Any] = {}  # noqa: RUF012 (msgspec copies it)
    model_said: str | None = None


def check_context(value: object) -> dict[str, Any]:
    """A copy of a context. Raises `InvalidInput` unless it is a JSON object within the limit."""
    if not isinstance(value, dict):
        raise InvalidInput(f"context: must be a JSON object, not {type(value).__name__}.")
    context: dict[str, Any] = normalize(value, "context", MAX_CONTEXT)
    return context


def background_of(context: dict[str, Any] | None, model_said: str | None) -> Background | None:
    """A call's background, if it has any. Of a long text, the end is kept, as it is nearest."""
    said = (model_said or "").strip().encode(errors="replace").decode()
    if len(said) > MAX_SAID:
        said = "…" + said[1 - MAX_SAID :]
    return Background(context=context or {}, model_said=said or None) if context or said else None


def context_of(background: Background | None) -> dict[str, Any]:
    return background.context if background else {}
