"""CEL conditions. The wrapper makes sure that an error is never taken for an answer."""

import functools
import re
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

from sayso._core.errors import InvalidInput, suggest
from sayso._core.values import truncate

from .near import is_near
from .spelling import plain, with_plain_dashes

if TYPE_CHECKING:
    from cel_expr_python import cel

_TEXT_VARIABLES = ("tool", "server", "agent", "tenant", "user", "chat")
_FUNCTIONS = (
    "contains",
    "endsWith",
    "exists",
    "has",
    "lowerAscii",
    "matches",
    "size",
    "startsWith",
)


class Unevaluable(Exception):
    """A condition has no answer for this call."""


class TooLong(Unevaluable):
    """Only a part of the call was read."""


class Condition:
    def __init__(self, source: str) -> None:
        from cel_expr_python import cel

        if "\0" in source:
            raise InvalidInput("the condition holds a NUL character")
        try:
            self._program = _environment().compile(source)
        except RuntimeError as error:
            raise InvalidInput(_explain(str(error), source)) from None
        # Handing CEL a variable costs more than most conditions do.
        self._names = [name for name in ("args", "context", *_TEXT_VARIABLES) if name in source]
        self._source = source
        if self._program.return_type() not in (cel.Type.BOOL, cel.Type.DYN):
            raise InvalidInput("the condition must be true or false, as in args.amount > 1000")

    def holds(self, variables: dict[str, Any]) -> bool:
        used = {name: variables[name] for name in self._names if name in variables}
        # CEL cuts strings at NUL, so it would judge less than the tool gets.
        if _has_nul(used):
            raise Unevaluable("an argument holds a NUL character")
        try:
            answer = self._program.eval(None, used).value()  # an error comes back as its text
            if type(answer) is bool:
                return answer
            problem = str(answer)
        except Exception as error:
            problem = str(error)
        raise Unevaluable(truncate(re.sub(r"^[A-Z_]+: ", "", problem), 200))

    def holds_roughly(self, variables: dict[str, Any]) -> bool:
        """With stand-ins for what CEL can't take, so that adding such a value ends no deny."""
        return self._holds_for(variables, _converted(variables["args"], _within_limits))

    def near_miss(self, variables: dict[str, Any]) -> str | None:
        """Why a condition that is false for this call may have been meant to be true."""
        arguments = variables["args"]
        for absent in self._keys - arguments.keys():
            for name in arguments.keys() - self._keys:
                if is_near(absent, name) and self._holds_for(
                    variables, arguments | {absent: arguments[name]}
                ):
                    return f"it reads args.{absent}, and the call has {truncate(name, 60)!r}"
        if "==" in self._source or " in " in self._source:
            for convert in (_from_text, _to_text):
                other = {k: _converted(v, convert) for k, v in arguments.items() if k in self._keys}
                is_changed = repr(other) != repr({name: arguments[name] for name in other})
                if is_changed and self._holds_for(variables, arguments | other):
                    return "it compares text with a number or with true or false"
        if self._as_meant and self._as_meant._holds_for(variables, arguments):  # noqa: SLF001
            return "its text has a typographic character, or a \\b that CEL reads as a backspace"
        return None

    def _holds_for(self, variables: dict[str, Any], arguments: dict[str, Any]) -> bool:
        try:
            return self.holds(variables | {"args": arguments})
        except Unevaluable:
            return False

    @functools.cached_property
    def _keys(self) -> set[str]:
        """The arguments that it reads."""
        named = r"""args\.(\w+)|args\[["']([^"']+)["']\]|["']([^"']+)["'] +in +args\b(?![.\[])"""
        return set(map("".join, re.findall(named, self._source)))

    @functools.cached_property
    def _as_meant(self) -> "Condition | None":
        source = re.sub(r"(?<!\\)\\b|\x08", r"\\\\b", with_plain_dashes(plain(self._source)))
        try:
            return Condition(source) if source != self._source else None
        except InvalidInput:
            return None


def _converted(value: Any, convert: Callable[[Any], Any]) -> Any:
    if isinstance(value, dict):
        return {name: _converted(item, convert) for name, item in value.items()}
    return [_converted(v, convert) for v in value] if isinstance(value, list) else convert(value)


def _within_limits(value: Any) -> Any:
    if isinstance(value, str):
        return value.replace("\0", "\ufffd")
    if type(value) is int and abs(value) >= 2**63:
        return float(max(-(10**308), min(value, 10**308)))
    return value


def _from_text(value: Any) -> Any:
    if not isinstance(value, str):
        return value
    if re.fullmatch(r"-?[0-9]{1,18}(\.[0-9]{1,18})?", text := value.strip()):
        return float(text) if "." in text else int(text)
    return {"true": True, "false": False}.get(text.lower(), value)


def _to_text(value: Any) -> Any:
    return str(value).lower() if isinstance(value, int | float) else value


@functools.cache
def _environment() -> "cel.Env":
    from cel_expr_python import cel
    from cel_expr_python.ext import ext_strings

    variables = dict.fromkeys(_TEXT_VARIABLES, cel.Type.STRING)
    variables["args"] = variables["context"] = cel.Type.Map(cel.Type.STRING, cel.Type.DYN)
    return cel.NewEnv(variables=variables, extensions=[ext_strings.ExtStrings()])


def _explain(message: str, source: str) -> str:
    found = re.search(r"<input>:\d+:(\d+): (.*)", message)
    if not found:
        return f"the condition is not valid CEL: {message}"
    if unknown := re.match(r"undeclared reference to '(\w+)", found[2]):
        hint = _hint_for(unknown[1], source)
        return f"the condition uses {unknown[1]!r}, which is not known. {hint}"
    is_foreign = re.search(r"\b(and|or|not)\b|[^=!<>]=[^=]", source, re.IGNORECASE)
    hint = ". Write &&, ||, ! and == for and, or, not and equals." if is_foreign else ""
    return f"the condition is not valid CEL at column {found[1]}: {found[2]}{hint}"


def _hint_for(name: str, source: str) -> str:
    if re.search(rf"\b{name}\s*\(", source):
        return suggest(name, _FUNCTIONS)
    if literal := {"true": "true", "false": "false", "none": "null"}.get(name.lower()):
        return f"Did you mean {literal!r}?"
    hint = suggest(name, ("args", "context", *_TEXT_VARIABLES))
    return f"{hint} For an argument, write args.{name}, and for a text, '{name}'."


def _has_nul(value: Any) -> bool:
    if isinstance(value, str):
        return "\0" in value
    if isinstance(value, dict):
        return "\0" in "".join(value) or any(map(_has_nul, value.values()))
    return isinstance(value, list) and any(map(_has_nul, value))
