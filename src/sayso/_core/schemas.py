"""Checking edits, payloads and arguments against JSON Schemas, without fetching anything."""

import functools
import itertools
import json
from collections.abc import Collection, Iterator
from typing import TYPE_CHECKING, Any

from msgspec import UNSET

from .errors import InvalidInput, suggest
from .model.call import Request
from .values import Arguments, canonical, normalize, truncate

if TYPE_CHECKING:
    from jsonschema_rs import ValidationError, Validator

MAX_PAYLOAD = 64 * 1024

Schema = dict[str, Any]

_JSON_TYPES = {bool: "boolean", int: "integer", float: "number", str: "string", list: "array"}
_IN_WORDS = {
    bool: "true or false",
    int: "a whole number",
    float: "a number",
    str: "text",
    list: "a list",
    dict: "an object",
    type(None): "null",
}
_UNCONSTRAINING_KEYWORDS = {"$schema", "type", "title", "description", "properties", "required"}


class UnusableSchema(InvalidInput):
    """The schema is invalid, as opposed to the value that was checked."""


def check(schema: Schema, value: Any, what: str) -> None:
    """Raise `InvalidInput`, starting with `what`, if the value does not fit the schema."""
    _raise_any(what, _problems(schema, value, formats=False))


class ArgumentCheck:
    """Like `check`, but keeps its validator, as a large schema is slow to look up in the cache."""

    def __init__(self, schema: Schema | None) -> None:
        self._schema = schema
        self._validator: Validator | None = None

    def __call__(self, arguments: Arguments) -> None:
        if self._schema is not None:
            self._validator = self._validator or _validator(canonical(self._schema), False)
            if not self._validator.is_valid(arguments):
                check(self._schema, arguments, "invalid arguments")


def _problems(schema: Schema, value: Any, *, formats: bool) -> Iterator[tuple[object, str]]:
    """Each way in which the value breaks the schema, with the top-level key that it is under."""
    for error in _validator(canonical(schema), formats).iter_errors(value):
        yield next(iter(error.instance_path), None), _explain(error)[1]


def _explain(error: "ValidationError") -> tuple[str, str]:
    """Where in a value the error is, and its message with that place."""
    where = ".".join(map(str, error.instance_path))
    return where, truncate(f"{where}: {error.message}" if where else error.message, 300)


def broken_rules(schema: Schema, root: Schema, value: Any) -> Iterator[tuple[str, str, str]]:
    """Where a value breaks one part of a larger schema, with the keyword and the message.

    A part that can't stand alone yields nothing, and is left to the check of the whole.
    """
    whole = {key: root[key] for key in ("$defs", "definitions") if key in root} | schema
    if '"#"' in canonical(whole) or not is_usable(whole):
        return
    for error in _validator(canonical(whole), True).iter_errors(value):
        where, text = _explain(error)
        yield where, str(error.schema_path[-1]) if error.schema_path else "", text


def _raise_any(what: str, problems: Iterator[tuple[object, str]]) -> None:
    if texts := [text for _, text in itertools.islice(problems, 5)]:
        raise InvalidInput(f"{what}: {'; '.join(texts)}.")


def is_usable(schema: Schema) -> bool:
    try:
        _validator(canonical(schema), False)
    except UnusableSchema:
        return False
    return True


def check_either(schema: Schema, sent: Arguments, arguments: Arguments) -> None:
    """Raise for arguments that break the schema both as sent and as the tool converted them.

    Either form alone may break it, because a tool can convert a value to a type that its schema
    does not accept.
    """
    as_sent = {member for member, _ in _problems(schema, sent, formats=False)}
    found = _problems(schema, arguments, formats=False)
    _raise_any("invalid arguments", (each for each in found if each[0] in as_sent))


def check_edit(
    request: Request, before: Arguments, arguments: Arguments, edited: Collection[str]
) -> None:
    """Raise unless the arguments named in `edited` may be changed to these values."""
    if not request.editable:
        why = "its tool has already started" if request.message else "its executor takes no edits"
        raise InvalidInput(f"Request {request.id} can't be edited: {why}. Approve or deny it.")
    schema = request.input_schema or {}
    properties = schema.get("properties")
    known = {*request.arguments, *(properties if isinstance(properties, dict) else ())}
    if schema.get("additionalProperties", False) is False:
        for name in edited:
            if name not in known:
                raise InvalidInput(
                    f"{request.name} has no argument {truncate(name, 60)!r}. {suggest(name, known)}"
                )
    if not properties and schema.keys() <= _UNCONSTRAINING_KEYWORDS:
        for name in before.keys() & edited:
            _check_same_shape(before[name], arguments[name], name)
    # Problems that unedited arguments already had are not the approver's fault.
    excused = {each for each in _problems(schema, before, formats=True) if each[0] not in edited}
    found = _problems(schema, arguments, formats=True)
    _raise_any("That edit does not fit the tool's schema", (p for p in found if p not in excused))


def _check_same_shape(old: Any, new: Any, where: str) -> None:
    """Raise if an edit changes a value's type or fields.

    With no schema, the agent's own values are the only evidence of what the tool accepts.
    """
    if not _is_like(old, new):
        raise InvalidInput(
            f"{truncate(where, 100)} must stay {_IN_WORDS[type(old)]}, "
            "since this tool gives no schema."
        )
    if isinstance(old, dict):
        for name in sorted(old.keys() ^ new.keys()):
            raise InvalidInput(
                f"{truncate(where, 100)} can't {'lose' if name in old else 'gain'} the field "
                f"{truncate(name, 60)!r}, since this tool gives no schema."
            )
        for name, value in old.items():
            _check_same_shape(value, new[name], f"{where}.{name}")
    elif isinstance(old, list) and old:
        models = {_outline(each): each for each in old}
        for index, item in enumerate(new):
            similar = (each for each in models.values() if _is_like(each, item))
            model = models[key] if (key := _outline(item)) in models else next(similar, old[0])
            _check_same_shape(model, item, f"{where}[{index}]")


def _is_like(old: Any, new: Any) -> bool:
    return type(old) is type(new) or (type(old), type(new)) == (float, int)


def _outline(value: Any) -> object:
    """A value's structure: equal for values that have the same fields and types throughout."""
    if isinstance(value, dict):
        return frozenset((name, _outline(member)) for name, member in value.items())
    return (list, frozenset(map(_outline, value))) if isinstance(value, list) else type(value)


def answer_payload(request: Request, given: Any) -> Any:
    """The payload that an approval carries: the one given, or else the tool's default."""
    if request.payload_schema is None:
        if given is not UNSET and given is not None:
            raise InvalidInput(
                f"Request {request.id} asks for no payload. To change arguments, edit them."
            )
        return None
    if given is UNSET:
        given = request.payload if request.has_default else {}
    payload = normalize(given, "payload", MAX_PAYLOAD)
    check(request.payload_schema, payload, "The payload is not of the shape that the tool asks for")
    return payload


def types_of(schema: Any, root: Schema) -> set[str]:
    """The JSON types that a schema names."""
    named = (option.get("type") for option in options_of(schema, root))
    listed = (each for entry in named for each in (entry if isinstance(entry, list) else [entry]))
    return {each for each in listed if isinstance(each, str)}


def choices_of(schema: Any, root: Schema) -> list[Any]:
    """The values that a schema allows, if it lists them all."""
    choices: list[Any] = []
    for option in options_of(schema, root):
        if isinstance(option.get("enum"), list) or "const" in option:
            choices += option["enum"] if isinstance(option.get("enum"), list) else [option["const"]]
        elif option.get("type", "null") != "null":
            return []
    return choices


def options_of(schema: Any, root: Schema, depth: int = 4) -> Iterator[Schema]:
    """A schema, and the schemas in its `anyOf`, `oneOf` and local `$ref`."""
    if not isinstance(schema, dict) or not depth:
        return
    yield schema
    behind = [
        each for key in ("anyOf", "oneOf") if type(schema.get(key)) is list for each in schema[key]
    ]
    if isinstance(reference := schema.get("$ref"), str):
        target: Any = root
        for step in reference.split("/")[1:]:
            target = target.get(step) if isinstance(target, dict) else None
        behind.append(target)
    for option in behind[: 4 * depth]:
        yield from options_of(option, root, depth - 1)


def shape_of(default: Any) -> Schema:
    """The schema of values that look like this one."""
    if isinstance(default, dict):
        if not default:
            return {"type": "object"}
        return {
            "type": "object",
            "properties": {name: shape_of(value) for name, value in default.items()},
            "required": list(default),
            "additionalProperties": False,
        }
    return {} if default is None else {"type": _JSON_TYPES[type(default)]}


@functools.lru_cache(maxsize=256)
def _validator(schema_text: str, formats: bool) -> "Validator":
    import jsonschema_rs

    options: dict[str, Any] = {
        "offline": True,
        "mask": "the value",  # errors must not repeat a value, which may be secret
        "validate_formats": formats,
        # Tools take these in more forms than RFC 3339 does, and check them at the claim.
        "formats": dict.fromkeys(("date-time", "time", "duration"), lambda _: True),
    }
    # Prefer the linear-time regex engine. Lookaround needs the backtracking one, with a limit.
    engines = (jsonschema_rs.RegexOptions(), jsonschema_rs.FancyRegexOptions(backtrack_limit=10**5))
    for engine in engines:
        try:
            return jsonschema_rs.validator_for(
                json.loads(schema_text), pattern_options=engine, **options
            )
        except (ValueError, jsonschema_rs.ReferencingError) as error:
            problem = str(error).partition("\n")[0]
    raise UnusableSchema(f"The tool's schema can't be used: {truncate(problem, 300)}")
