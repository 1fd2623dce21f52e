"""Arguments for a tool that a framework validates again from JSON."""

from typing import Any

from .._core.errors import InvalidInput
from .._core.schemas import ArgumentCheck, Schema, check, is_usable, types_of
from .._core.values import Arguments, detached, normalize, normalize_arguments
from .._gate.tool import Bound


class SchemaBinder:
    """Checks the schema and fills in defaults, but converts nothing: the framework does, once.

    A Python function's schema is `closed`. Frameworks drop an argument that it does not have, and
    a person must not approve a `dry_run` that the tool will never see.
    """

    def __init__(self, schema: Schema | None, *, closed: bool = False) -> None:
        self.schema = _checkable(schema, closed)
        self._check = ArgumentCheck(self.schema)
        properties = (self.schema or {}).get("properties", {})
        described = {name: each for name, each in properties.items() if isinstance(each, dict)}
        is_open = (self.schema or {}).get("additionalProperties") is not False
        self.names = None if is_open else list(properties)
        self.secret = tuple(name for name, each in described.items() if _is_secret(each))
        self._defaults = {
            name: each["default"]
            for name, each in described.items()
            if "default" in each and name not in self.secret and self._fits(name, each["default"])
        }

    def to_json(self, given: Any) -> Arguments:
        return normalize_arguments(given)

    def bind(self, sent: Arguments) -> Bound:
        arguments = self._defaults | sent if self._defaults.keys() - sent.keys() else sent
        self._check(arguments)
        return Bound(detached(arguments), arguments)

    def _fits(self, name: str, default: Any) -> bool:
        """`limit: int = None` is a common default that its own schema refuses."""
        assert self.schema
        try:
            check(self.schema | {"required": []}, {name: default}, name)
        except InvalidInput:
            return False
        return True


def _checkable(given: Schema | None, closed: bool) -> Schema | None:
    try:
        schema = normalize(given, "schema")
    except InvalidInput:
        return None
    if not isinstance(schema, dict) or not is_usable(schema):
        return None
    if closed:
        schema.setdefault("additionalProperties", False)
    _relax(schema, schema)
    return schema


def _relax(node: Any, root: Schema) -> None:
    """A strict-mode schema requires every member, even those that the tool can do without."""
    if isinstance(node, dict):
        properties, required = node.get("properties"), node.get("required")
        if isinstance(properties, dict) and isinstance(required, list):
            node["required"] = [n for n in required if not _is_optional(properties.get(n), root)]
        node = list(node.values())
    if isinstance(node, list):
        for each in node:
            _relax(each, root)


def _is_optional(member: Any, root: Schema) -> bool:
    return isinstance(member, dict) and ("default" in member or "null" in types_of(member, root))


def _is_secret(member: Schema) -> bool:
    options = (member, *member.get("anyOf", ()))
    return any(isinstance(each, dict) and each.get("writeOnly") for each in options)
