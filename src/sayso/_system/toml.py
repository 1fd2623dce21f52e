"""Reading TOML with errors that name the line and the fix, and writing a simple table."""

import re
import tomllib
from collections import Counter
from collections.abc import Mapping
from typing import Any, TypeGuard

from sayso._core.errors import InvalidInput

Table = dict[str, Any]
Place = tuple[str, int] | None  # ("rule", 0) is the first [[rule]], and None is the top level


def parse_toml(text: str, source: str, hints: Mapping[str, str] = {}) -> Table:
    """Parse `text`. `hints` maps the start of one of `tomllib`'s messages to advice to add."""
    try:
        return tomllib.loads(text)
    except (ValueError, RecursionError) as error:  # also for an integer of too many digits
        if re.search("[\u2018\u2019\u201c\u201d]", text):
            hint = 'Replace curly quotes with straight ones (").'
        elif "\u00a0" in text:
            hint = "Replace no-break spaces with plain ones."
        else:
            hint = next((hints[start] for start in hints if str(error).startswith(start)), "")
        raise InvalidInput(f"{source}: not valid TOML: {error}. {hint}".rstrip()) from None


def is_table_array(value: object) -> TypeGuard[list[Table]]:
    """Whether a value was written as `[[name]]`, and not as `[name]` or `name = ...`."""
    return isinstance(value, list) and all(isinstance(each, dict) for each in value)


def table_text(name: str, keys: Mapping[str, str | list[str]]) -> str:
    """One `[[name]]` table. A list of one text is written as that text."""
    return "\n".join(
        [f"[[{name}]]", *(f"{key} = {_written(value)}" for key, value in keys.items())]
    )


def _written(value: str | list[str]) -> str:
    if isinstance(value, list):
        return _written(value[0]) if len(value) == 1 else f"[{', '.join(map(_written, value))}]"
    if '"' in value and "'" not in value and value.isprintable():
        return f"'{value}'"
    escaped = (c if c.isprintable() and c not in '"\\' else f"\\U{ord(c):08x}" for c in value)
    return f'"{"".join(escaped)}"'


class KeyLines:
    """Finds the line that a key is on, because `tomllib` keeps no positions."""

    def __init__(self, text: str, source: str) -> None:
        self._source = source
        self._lines: dict[tuple[Place, str | None], int] = {}
        place: Place = None
        seen: Counter[str] = Counter()
        open_quotes = None  # set inside a multi-line string, whose lines are not keys
        for number, line in enumerate(text.split("\n"), 1):
            if not open_quotes:
                if header := re.match(r"""\s*\[(\[?)\s*["']?([^\]"'\s.]+)""", line):
                    is_array, name = header.groups()
                    self._lines.setdefault((None, name), number)
                    if is_array:
                        place = (name, seen[name])
                        seen[name] += 1
                        self._lines[place, None] = number
                elif key := re.match(r"""\s*["']?([^=#"'.]+?)["']?\s*[=.]""", line):
                    self._lines.setdefault((place, key[1]), number)
            for quotes in re.findall("'''|\"\"\"", line):
                open_quotes = None if quotes == open_quotes else open_quotes or quotes

    def line(self, place: Place, key: str | None = None) -> int:
        """The key's line, or the line of its table's header if the key is not there."""
        return self._lines.get((place, key)) or self._lines.get((place, None), 1)

    def message(self, place: Place, key: str | None, problem: str) -> str:
        return f"{self._source}, line {self.line(place, key)}: {problem}"
