"""One rule, and what its condition can see."""

import fnmatch
import re
from collections.abc import Callable
from typing import Any, NamedTuple

from .._core.commands import Proposal
from .._core.model import Call, Effect
from .._core.values import Arguments
from .approvers import Deciders
from .budgets import Budget
from .conditions import Condition
from .globs import has_wildcard
from .targets import Reach

Subject = Call | Proposal


class Rule(NamedTuple):
    name: str
    effect: Effect
    line: int
    selectors: dict[str, tuple[str, ...]]  # globs, by variable
    patterns: dict[str, Callable[[str], object]]  # the same, compiled
    condition: Condition | None = None
    reach: Reach | None = None
    expires: float | None = None
    deciders: Deciders = Deciders()
    budget: Budget | None = None
    allows_grants: bool = True

    def selects(self, variable: str, value: str) -> bool:
        globs = self.patterns.get(variable)
        return globs is None or bool(globs(value))

    def _names_nested_agent(self, selector: str, variables: dict[str, Any]) -> bool:
        """The path is the agent's own word, so it can bring in more care but never less."""
        return (
            selector == "agent"
            and self.effect != "allow"
            and any(map(self.patterns["agent"], variables["agent_path"]))
        )

    def names(self, variables: dict[str, Any]) -> bool:
        for name, globs in self.patterns.items():
            if not (globs(variables[name]) or self._names_nested_agent(name, variables)):
                return False
        return True

    def holds(self, variables: dict[str, Any]) -> bool:
        return self.condition is None or self.condition.holds(variables)


def name_test(selector: str, globs: tuple[str, ...], effect: Effect) -> Callable[[str], object]:
    """A deny of `bash` is meant for `Bash` too. An allow must name a tool exactly."""
    is_any_case = effect != "allow" and selector in ("tool", "server")
    if any(map(has_wildcard, globs)):
        flags = re.IGNORECASE if is_any_case else re.NOFLAG
        return re.compile("|".join(map(fnmatch.translate, globs)), flags).match
    # A set is much quicker to make than a regular expression.
    if not is_any_case:
        return frozenset(globs).__contains__
    lowered = frozenset(map(str.lower, globs))
    return lambda name: name.lower() in lowered


def variables_of(subject: Subject, arguments: Arguments) -> dict[str, Any]:
    """What a condition can see. A name that is not set is the empty string."""
    return {
        "args": arguments,
        "tool": subject.name,
        "server": subject.server or "",
        "agent": subject.agent,
        "agent_path": subject.agent_path,
        "user": subject.user or "",
        "chat": subject.chat_id or "",
    }
