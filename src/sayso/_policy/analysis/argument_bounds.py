"""The narrowest bounds that fit some calls' arguments, and a rule that allows just those."""

import json
import posixpath
import re
import shlex
from collections.abc import Sequence
from typing import Any, NamedTuple

from sayso._core.known_tools import command_names, is_path_name, path_names
from sayso._core.model.commands import ToolChecks
from sayso._core.values import canonical
from sayso._policy.shell.reader import read_script
from sayso._system.toml import table_text

LONG = object()  # stands for a value that is too long or too nested to be named in a rule

MOST_LISTED = 5
_LONGEST_NAMED = 200
# With one of these left open, a rule would allow anything at all.
_NEVER_OPEN = re.compile(
    r"(?:^|[_.-]|(?<=[a-z])(?=[A-Z]))(?i:sql|statement|query|queries|code|script|function|"
    r"expression|command(?:_?line)?|cmd(?:line)?|args|arguments|argv|url|uri|method|action)s?$"
)
_PLAIN_NAME = re.compile(r"[A-Za-z_]\w*", re.ASCII)
_RESERVED = {"in", "true", "false", "null"}
_COMMAND, _FOLDER = "\0command", "\0folder"  # no argument's name can be either
_GLOB = re.compile(r"[*?\[\]\\]")

Traits = dict[str, Any]


class Kind(NamedTuple):
    """Calls are only ever generalised within one of these."""

    tool: str
    server: str | None
    agent: str
    user: str | None
    names: tuple[str, ...]
    tenant: str | None = None


def traits_of(review: ToolChecks) -> Traits | None:
    """What a rule could say about a call. None if no narrow rule can name it."""
    arguments = review.arguments
    traits = {name: _short(value) for name, value in arguments.items()}
    if names := command_names(arguments):
        script = read_script(arguments[names[0]])
        if script.doubt or len(script.commands) != 1:
            return None
        traits[_COMMAND] = shlex.join(script.commands[0].argv)
        if _GLOB.search(traits[_COMMAND]) or _short(traits[_COMMAND]) is LONG:
            return None
    elif names := path_names(arguments):
        if not all(map(is_path_name, names)):
            return None
        touches = review.targets.touches if review.targets else ()
        folders = {posixpath.dirname(path) for touch in touches for path in touch.paths}
        if len(folders) != 1 or any(touch.doubt for touch in touches):
            return None
        traits[_FOLDER] = folders.pop()
        if _GLOB.search(traits[_FOLDER]) or not traits[_FOLDER].isprintable():
            return None
    return {name: value for name, value in traits.items() if name not in names}


def _short(value: Any) -> Any:
    if isinstance(value, str):
        is_nameable = len(value) <= _LONGEST_NAMED and value.isprintable()
        return value if is_nameable and not value.startswith("[secret ") else LONG
    if isinstance(value, list | dict) or (type(value) is int and abs(value) >= 2**53):
        return LONG
    return value


def is_number(value: Any) -> bool:
    return type(value) in (int, float)


class Region(NamedTuple):
    kind: Kind
    listed: dict[str, list[Any]]
    ranges: dict[str, tuple[float, float]]
    open: tuple[str, ...]

    @classmethod
    def around(cls, kind: Kind, calls: Sequence[Traits]) -> "Region | None":
        listed, ranges, left_open = {}, {}, []
        for name in sorted(calls[0]):
            values = [call[name] for call in calls]
            distinct = {canonical(value): value for value in values if value is not LONG}
            if len(distinct) <= MOST_LISTED and LONG not in values:
                listed[name] = [distinct[text] for text in sorted(distinct)]
            elif name in (_COMMAND, _FOLDER) or _NEVER_OPEN.search(name):
                return None
            elif all(map(is_number, values)):
                ranges[name] = (min(values), max(values))
            else:
                left_open.append(name)
        return cls(kind, listed, ranges, tuple(left_open))

    def holds(self, call: Traits) -> bool:
        return all(call[name] in values for name, values in self.listed.items()) and all(
            is_number(call[name]) and low <= call[name] <= high
            for name, (low, high) in self.ranges.items()
        )

    def as_rule(self, name: str) -> str:
        kind, listed = self.kind, dict(self.listed)
        keys: dict[str, Any] = {"name": name, "tool": _literally(kind.tool)}
        keys |= {
            key: _literally(value)
            for key in ("server", "agent", "tenant", "user")
            if (value := getattr(kind, key))
        }
        if commands := listed.pop(_COMMAND, None):
            keys["command"] = commands
        if folders := listed.pop(_FOLDER, None):
            keys["path"] = [f"{folder.rstrip('/')}/*" for folder in folders]
        # A condition that can't be evaluated asks, so other shapes of the call must make it false.
        terms = [
            f"size(args) == {len(kind.names)}",
            *(f"{_cel(each)} in args" for each in kind.names),
        ]
        terms += [f'{key} == ""' for key in ("server", "user") if getattr(kind, key) is None]
        for field, values in listed.items():
            test = f"== {_cel(values[0])}" if len(values) == 1 else f"in {_cel(values)}"
            terms.append(f"{_field(field)} {test}")
        for field, (low, high) in self.ranges.items():
            terms.append(f"{_field(field)} >= {_cel(low)} && {_field(field)} <= {_cel(high)}")
        keys |= {"when": " && ".join(terms), "effect": "allow"}
        return table_text("rule", keys)

    def caption(self) -> str:
        parts = [
            f"{name.lstrip(chr(0))} {' or '.join(map(str, values))}"
            for name, values in self.listed.items()
        ]
        parts += [f"{name} {low:,} to {high:,}" for name, (low, high) in self.ranges.items()]
        return f"{self.kind.tool}: {', '.join(parts)}" if parts else self.kind.tool


def _literally(name: str) -> str:
    return re.sub(r"[*?\[]|\)\Z", r"[\g<0>]", name)


def _field(name: str) -> str:
    is_plain = _PLAIN_NAME.fullmatch(name) and name not in _RESERVED
    return f"args.{name}" if is_plain else f"args[{_cel(name)}]"


def _cel(value: Any) -> str:
    return json.dumps(value, ensure_ascii=False)
