"""Editing TOML as if it were JSON, so that the same edits serve both. Comments stay as they are."""

import functools
import json
import operator
from collections.abc import Iterator
from typing import Any

from sayso._core.errors import InvalidInput
from sayso._system.toml import parse_toml

from .jsonc import Document


def as_document(text: str, name: str) -> Document:
    return Document(json.dumps(parse_toml(text, name), default=str), name)


def with_changes(text: str, edited: Document) -> str:
    """`text`, with what has changed in the document that was made from it."""
    result = text.replace("\r\n", "\n")
    # tomlkit loses track of a table that is written in several places, so each change reparses.
    for where, value in _differences(as_document(text, edited.name).get(()), edited.get(())):
        result = _with_value(result, where, value)
    if as_document(result, edited.name).get(()) != edited.get(()):
        raise InvalidInput(
            f"{edited.name} can't be changed safely. Give each server one [mcp_servers.NAME] table."
        )
    return result.replace("\n", "\r\n") if "\r\n" in text else result


def _differences(old: dict[str, Any], new: dict[str, Any]) -> Iterator[tuple[list[str], Any]]:
    """Each key that has changed, with its new value. None stands for a key that is gone."""
    for key in new | old:
        if isinstance(new.get(key), dict) and isinstance(old.get(key), dict):
            yield from (([key, *rest], value) for rest, value in _differences(old[key], new[key]))
        elif new.get(key) != old.get(key):
            yield [key], new.get(key)


def _with_value(text: str, where: list[str], value: Any) -> str:
    import tomlkit  # slow to import, and only an edit needs it

    tables = tomlkit.parse(text)
    table: Any = functools.reduce(operator.getitem, where[:-1], tables)
    if value is None:
        del table[where[-1]]
    elif isinstance(value, dict):
        inline = tomlkit.inline_table()  # it fits wherever its parent is written
        inline.update(value)
        table[where[-1]] = inline
    else:
        table[where[-1]] = value
    return tomlkit.dumps(tables)
