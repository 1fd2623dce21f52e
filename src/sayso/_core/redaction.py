"""Blanking secret values wherever a tool or a guard repeats them."""

import json
from collections.abc import Iterable, Iterator
from typing import Any

# A shorter secret occurs in ordinary text by chance, and blanking it there would reveal it.
_SHORTEST = 4
BLANK = "[secret]"


def scrub(value: Any, secrets: Iterable[Any]) -> Any:
    """A copy of a JSON value with the secrets blanked, whether they appear plain or escaped."""
    needles = {form for secret in secrets for form in _forms(secret)}
    return _blank(value, sorted(needles, key=lambda text: (-len(text), text))) if needles else value


def _forms(secret: Any) -> Iterator[str]:
    if isinstance(secret, dict | list):
        for member in secret.values() if isinstance(secret, dict) else secret:
            yield from _forms(member)
    elif type(secret) in (str, int, float) and len(text := str(secret)) >= _SHORTEST:
        yield from (text, repr(text)[1:-1], json.dumps(text)[1:-1])


def _blank(value: Any, needles: list[str]) -> Any:
    if isinstance(value, str):
        for needle in needles:
            # Skip the blanks that are already there, so that scrubbing twice changes nothing.
            kept = value.split(BLANK) if needle in BLANK else [value]
            value = BLANK.join(part.replace(needle, BLANK) for part in kept)
        return value
    if isinstance(value, dict):
        return {_blank(key, needles): _blank(item, needles) for key, item in value.items()}
    if isinstance(value, list):
        return [_blank(item, needles) for item in value]
    return BLANK if type(value) in (int, float) and str(value) in needles else value
