"""Checking JSON from a client. Each error names the path of the faulty value."""

from collections.abc import Iterator
from typing import Any

from sayso._core.errors import InvalidInput
from sayso._core.values import check_name, truncate

Json = dict[str, Any]

_KINDS = {
    str: "a string",
    bool: "true or false",
    dict: "an object",
    list: "an array",
    int: "a number",
    float: "a number",
    type(None): "null",
}


def member(holder: Json, name: str, kind: type, where: str, *, optional: bool = False) -> Any:
    value = holder.get(name)
    if isinstance(value, kind) or (optional and value is None):
        return value
    found = "it is missing" if name not in holder else f"it is {_kind_of(value)}"
    raise InvalidInput(f"{_path(where, name)} must be {_KINDS[kind]}, but {found}.")


def identifier(holder: Json, name: str, where: str) -> str:
    return check_name(member(holder, name, str, where), _path(where, name))


def objects(items: Any, where: str) -> Iterator[tuple[Json, str]]:
    """Yield each object of an array, with its path."""
    if not isinstance(items, list):
        raise InvalidInput(f"{where} must be an array, but it is {_kind_of(items)}.")
    for index, item in enumerate(items):
        if not isinstance(item, dict):
            raise InvalidInput(f"{where}[{index}] must be an object, but it is {_kind_of(item)}.")
        yield item, f"{where}[{index}]"


def choice(holder: Json, name: str, choices: tuple[str, ...], where: str) -> str:
    if holder.get(name) not in choices:
        given, allowed = truncate(repr(holder.get(name)), 60), ", ".join(choices)
        raise InvalidInput(f"{_path(where, name)} must be one of {allowed}, not {given}.")
    return str(holder[name])


def present(**members: Any) -> Json:
    """A dict of the members that are not None, since JavaScript clients refuse a null."""
    return {name: value for name, value in members.items() if value is not None}


def _path(where: str, name: str) -> str:
    return f"{where}.{name}" if where else name


def _kind_of(value: Any) -> str:
    return _KINDS.get(type(value), f"a {type(value).__name__}")
