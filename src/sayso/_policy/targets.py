"""The keys of a rule that say which commands and paths it is about."""

from typing import Any, NamedTuple

from .._core.model import Effect
from .._core.targets import Targets
from .._core.values import Arguments
from .commands import CommandPattern, plain_argv
from .reading import texts

KEYS = ("command",)


class Reach(NamedTuple):
    effect: Effect
    names_tool: bool
    commands: tuple[CommandPattern, ...]

    def matches(self, arguments: Arguments, targets: Targets | None) -> bool:
        """Raises `Unevaluable` when it can't tell."""
        if "command" not in arguments and not self.names_tool:
            return False
        argv = plain_argv(arguments.get("command"))
        return any(pattern.matches(argv) for pattern in self.commands)


def allow_together(
    reaches: list[Reach], arguments: Arguments, targets: Targets | None
) -> list[int]:
    """Of allow rules that each fall short, the places of those that together cover the call."""
    return []


def read_value(key: str, value: object) -> Any:
    return tuple(map(CommandPattern, texts(key, value)))


def reach_of(values: dict[str, Any]) -> Reach | None:
    if "command" not in values:
        return None
    return Reach(values.get("effect", "deny"), "tool" in values, values["command"])
