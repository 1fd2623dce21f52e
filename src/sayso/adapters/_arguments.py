"""Arguments for a tool of which only the JSON Schema is known, and the schema that people see."""

from typing import Any

from sayso._core.errors import InvalidInput
from sayso._core.schemas import ArgumentCheck, Schema, check, is_usable, types_of
from sayso._core.values import Arguments, deep_copy, normalize, normalize_arguments
from sayso._gate.tools.signature import schema_nodes
from sayso._gate.tools.tool import Bound

from ._validation import Aliases


class SchemaBinder:
    """Checks the schema and fills in defaults, but converts nothing.

    A Python function's schema is `closed`. Frameworks drop an argument that it does not have, so
    a person must not edit in a `dry_run` that the tool will never see.
    """

    def __init__(self, schema: Schema | None, *, closed: bool, aliases: Aliases) -> None:
        self.schema = _checkable(schema, closed)
        if self.schema and aliases:
            _use_own_names(self.schema, aliases)
        self._check = ArgumentCheck(self.schema)
        properties = (self.schema or {}).get("properties", {})
        described = {name: each for name, each in properties.items() if isinstance(each, dict)}
        is_open = (self.schema or {}).get("additionalProperties") is not False
        self.names = None if is_open else list(properties)
        self.secret = tuple(
            name for name, each in described.items() if _is_secret(each, self.schema)
        )
        self._defaults = {
            name: each["default"]
            for name, each in described.items()
            if "default" in each and name not in self.secret and self.fits(name, each["default"])
        }

    def to_json(self, given: Any) -> Arguments:
        return normalize_arguments(given)

    def bind(self, sent: Arguments) -> Bound:
        arguments = self._defaults | sent if self._defaults.keys() - sent.keys() else sent
        self._check(arguments)
        return Bound(deep_copy(arguments), arguments)

    def fits(self, name: str, value: Any) -> bool:
        """Not even a default need fit: `limit: int = None` is common."""
        try:
            check((self.schema or {}) | {"required": []}, {name: value}, name)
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


def _use_own_names(schema: Schema, aliases: Aliases) -> None:
    own = {other: name for name, others in aliases.items() for other in others}
    schema["properties"] = {own.get(n, n): each for n, each in schema.get("properties", {}).items()}
    schema["required"] = [own.get(name, name) for name in schema.get("required", ())]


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


def _is_secret(member: Schema, root: Schema | None) -> bool:
    """An argument that holds a secret at any depth is masked whole, as for `gate.tool`."""
    return any(
        node.get("writeOnly") is True for node in schema_nodes(member, (root or {}).get("$defs"))
    )
