"""Refusing keys that differ from a known key only in letter case.

Some servers, such as those that use Go's JSON decoder, read "Path" as "path". A rule or a preview
would not, so such a key could get a call past them.
"""

from collections.abc import Collection, Iterable
from typing import Any

from sayso._core.errors import InvalidInput
from sayso._core.values import Arguments, truncate
from sayso._gate.tools.tool import Bound, JSONBinder


def misspelt(keys: Iterable[str], names: Collection[str]) -> str | None:
    """Advice about the first key that a server might mistake for one of `names`, if any."""
    for key in keys:
        if key not in names:
            folded = key.partition("\0")[0].casefold()
            if name := next((name for name in names if name.casefold() == folded), None):
                return f"write the key {truncate(repr(key), 60)} as {name!r}."
    return None


class SpellingBinder(JSONBinder):
    """Also refuses an argument that is another spelling of one in the schema."""

    def bind(self, sent: Arguments) -> Bound:
        listed = (self.schema or {}).get("properties") or ()
        # Most calls give plain values under listed names, and need no walk of the schema.
        if any(name not in listed or type(value) in (dict, list) for name, value in sent.items()):
            _check(sent, [self.schema], self.schema)
        return super().bind(sent)


def _check(value: Any, schemas: list[Any], root: Any) -> None:
    if not isinstance(value, dict | list) or not (parts := _parts(schemas, root)):
        return
    if isinstance(value, list):
        for item in value:
            _check(item, [part.get("items") for part in parts], root)
        return
    listed = [part["properties"] for part in parts if isinstance(part.get("properties"), dict)]
    if advice := misspelt(value, {name for each in listed for name in each}):
        raise InvalidInput(f"invalid arguments: {advice}")
    others = [part.get("additionalProperties") for part in parts]
    for key, member in value.items():
        _check(member, [each[key] for each in listed if key in each] or others, root)


def _parts(schemas: list[Any], root: Any) -> list[dict[str, Any]]:
    """These schemas, with all that they combine or refer to."""
    found: dict[int, dict[str, Any]] = {}
    waiting = list(schemas)
    while waiting:
        part = waiting.pop()
        if not isinstance(part, dict) or id(part) in found:
            continue
        found[id(part)] = part
        for keyword in ("allOf", "anyOf", "oneOf"):
            waiting += part[keyword] if isinstance(part.get(keyword), list) else ()
        if isinstance(reference := part.get("$ref"), str) and reference.startswith("#"):
            target = root
            for step in reference.split("/")[1:]:
                target = target.get(step) if isinstance(target, dict) else None
            waiting.append(target)
    return list(found.values())
