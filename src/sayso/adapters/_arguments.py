"""Checking a framework tool's arguments, and converting them to the JSON that people see.

`SchemaBinder` is for a tool of which only the JSON Schema is known. `ValidatingBinder` uses the
framework's own validation. The function is then given exactly the values that this produced,
because validating them a second time could change them again.
"""

import copy
import dataclasses
from collections.abc import Callable, Iterator, Mapping
from decimal import Decimal
from typing import Any

from sayso._core.errors import InvalidInput, describe
from sayso._core.schemas import ArgumentCheck, Schema, check, is_usable, types_of
from sayso._core.values import Arguments, deep_copy, normalize, normalize_arguments, same
from sayso._gate.tools.signature import schema_nodes
from sayso._gate.tools.tool import Binder, Bound

Aliases = Mapping[str, list[str]]  # by a parameter's name, the names under which it is sent
Validate = Callable[[Arguments], tuple[Mapping[str, Any], Any]]


class SchemaBinder:
    """Checks arguments against a schema and fills in defaults, but converts nothing.

    A `closed` schema refuses unknown arguments. A framework drops those for a Python function, so
    without this a person could add a `dry_run` that the tool would never see.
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
        """Whether one value fits the schema. Even a default may not, as in `limit: int = None`."""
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
    """Stop requiring optional members. A strict-mode schema lists every member as required."""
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
    """Whether an argument holds a secret at any depth. Sayso then masks all of it."""
    return any(
        node.get("writeOnly") is True for node in schema_nodes(member, (root or {}).get("$defs"))
    )


class Validated(dict[str, Any]):
    """A function's arguments as JSON data, with what was sent and what the function gets."""

    def __init__(self, shown: Arguments, sent: Arguments, native: Any = None) -> None:
        super().__init__(deep_copy(shown))
        self.sent = sent
        self.native = native  # in the form in which the framework hands them to the function

    def __deepcopy__(self, memo: dict[int, Any]) -> "Validated":
        """Leave out `native`, so that a check can't change the objects that the tool will get."""
        return Validated(self, copy.deepcopy(self.sent))


class ValidatingBinder:
    """Binds arguments with the framework's own validation.

    `validate` returns the values twice: by parameter name, and in the framework's own form.
    """

    def __init__(self, described: Binder, validate: Validate, aliases: Aliases) -> None:
        self.schema = described.schema
        self._validate = validate
        self._aliases = aliases
        self._original: Arguments = {}

    def to_json(self, given: Any) -> Arguments:
        self._original = normalize_arguments(given)
        return self._original

    def bind(self, sent: Arguments) -> Bound:
        sent = with_edits_aliased(sent, self._original, self._aliases)
        try:
            values, native = self._validate(deep_copy(sent))
        except InvalidInput:
            raise
        except Exception as error:
            raise refusal_for(error) from None
        arguments = shown_arguments(values, sent)
        return Bound(Validated(arguments, sent, native), arguments)


def sent_form(args: dict[str, Any]) -> dict[str, Any]:
    return args.sent if isinstance(args, Validated) else args


def both_forms(args: dict[str, Any]) -> Iterator[dict[str, Any]]:
    """Yield the validated values, and then what was sent if validation changed or dropped any.

    A framework's own checks normally see what was sent, so they must still get to see it.
    """
    yield dict(args)
    sent = sent_form(args)
    if not all(name in args and same(args[name], value) for name, value in sent.items()):
        yield sent


def refusal_for(error: Exception) -> InvalidInput:
    """Describe a validation error without its values, which may be secret."""
    if type(error).__name__ != "ValidationError" or not hasattr(error, "errors"):
        return InvalidInput(f"invalid arguments: a validator failed: {describe(error)}")
    problems = (f"{'.'.join(map(str, e['loc']))}: {e['msg']}" for e in error.errors()[:5])
    return InvalidInput(f"invalid arguments: {'; '.join(problems)}")


def aliases_of(fields: Mapping[str, Any]) -> Aliases:
    """The other names under which each of these Pydantic fields can be sent."""
    aliases = {}
    for name, field in fields.items():
        alias = getattr(field, "validation_alias", None) or field.alias
        names = [each for each in getattr(alias, "choices", [alias]) if type(each) is str]
        if names and names != [name]:
            aliases[name] = names
    return aliases


def with_edits_aliased(sent: Arguments, original: Arguments, aliases: Aliases) -> Arguments:
    """Move each edited value to its alias, since people edit a parameter by its own name."""
    for name, others in aliases.items():
        if name in sent and not (name in original and same(original[name], sent[name])):
            rest = {key: value for key, value in sent.items() if key not in (name, *others)}
            sent = rest | {others[0]: sent[name]}
    return sent


def shown_arguments(values: Mapping[str, Any], sent: Arguments) -> Arguments:
    """The values as JSON data. One with no JSON form, such as a connection, is shown as sent."""
    shown = {}
    for name, value in values.items():
        try:
            shown[name] = normalize(_as_json(value), name)
        except (TypeError, ValueError, RuntimeError, InvalidInput):
            if name in sent:
                shown[name] = sent[name]
    return normalize_arguments(shown)


def members_of(value: Any) -> dict[str, Any] | None:
    """All the fields of a model or a dataclass, even those that its serializer leaves out."""
    kind = type(value)
    if fields := getattr(kind, "__pydantic_fields__", None):
        named = {each.alias or name: getattr(value, name) for name, each in fields.items()}
        return (getattr(value, "__pydantic_extra__", None) or {}) | named
    if dataclasses.is_dataclass(kind):
        return {each.name: getattr(value, each.name) for each in dataclasses.fields(kind)}
    if hasattr(kind, "__config__") and hasattr(kind, "__fields__"):  # a model of Pydantic 1
        return dict(value)
    return None


def _as_json(value: Any) -> Any:
    """Convert a value without custom serializers, which could round or hide part of it."""
    from pydantic_core import to_jsonable_python

    if value is None or type(value) in (str, int, float, bool):
        return value
    # The ledger masks the real value. Pydantic's asterisks would give every secret the same hash.
    if hasattr(value, "get_secret_value"):
        return _as_json(value.get_secret_value())
    if getattr(type(value), "__pydantic_root_model__", False):
        return _as_json(value.root)
    if (members := value if isinstance(value, Mapping) else members_of(value)) is not None:
        keys = to_jsonable_python(dict.fromkeys(members))
        return dict(zip(keys, map(_as_json, members.values()), strict=True))
    if isinstance(value, set | frozenset):
        return sorted(map(_as_json, value), key=repr)
    if isinstance(value, list | tuple):
        return list(map(_as_json, value))
    if isinstance(value, Iterator):
        raise TypeError("showing an iterator would use it up")
    if isinstance(value, Decimal) and Decimal(repr(float(value))) == value:
        return float(value)  # so that a rule can compare it
    if isinstance(value, bytes):
        return value.decode(errors="backslashreplace")
    return to_jsonable_python(value)
