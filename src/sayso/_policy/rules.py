"""One rule, and what its condition can see."""

import fnmatch
import re
from collections.abc import Callable
from typing import Any, NamedTuple

from sayso._core.known_tools import KIN
from sayso._core.model.background import context_of
from sayso._core.model.call import Call, Effect
from sayso._core.model.commands import Proposal
from sayso._core.values import Arguments

from .approvers import Deciders
from .budgets import Budget
from .conditions import Condition, Unevaluable
from .matching.globs import has_wildcard
from .matching.scope import RuleScope
from .near import is_restyled, nearly_names
from .spelling import Flaw, readings

Subject = Call | Proposal


class Rule(NamedTuple):
    name: str
    effect: Effect
    line: int
    selectors: dict[str, tuple[str, ...]]  # globs, by variable
    patterns: dict[str, Callable[[str], object]]  # the same, compiled
    condition: Condition | None = None
    scope: RuleScope | None = None
    expires: float | None = None
    deciders: Deciders = Deciders()
    budget: Budget | None = None
    allows_grants: bool = True
    flaws: tuple[Flaw, ...] = ()

    def selects(self, variable: str, value: str) -> bool:
        globs = self.patterns.get(variable)
        return globs is None or bool(globs(value))

    def _names_nested_agent(self, selector: str, variables: dict[str, Any]) -> bool:
        """The agent reports this path itself, so only a deny or an ask may match by it."""
        return (
            selector == "agent"
            and self.effect != "allow"
            and any(map(self.patterns["agent"], variables["agent_path"]))
        )

    def names(self, variables: dict[str, Any]) -> bool:
        return all(self._names(selector, variables) for selector in self.patterns)

    def _names(self, selector: str, variables: dict[str, Any]) -> bool:
        is_named = self.selects(selector, variables[selector])
        return is_named or self._names_nested_agent(selector, variables)

    def near_miss(self, variables: dict[str, Any]) -> str | None:
        """For a deny or an ask that does not name this call: why it may be meant for it.

        Only the names in `variables` are compared.
        """
        if self.effect == "allow":
            return None
        missed = [s for s in self.patterns if s in variables and not self._names(s, variables)]
        if "tenant" in missed:  # a similar name is another tenant, who must not hear of this rule
            return None
        problems = [self._nearly(selector, variables) for selector in missed]
        if all(problems):
            return "; ".join(map(str, problems))
        # Copilot calls a server's tool `SERVER-TOOL`, and names no server.
        server, _, tool = variables["tool"].rpartition("-")
        if server and "server" in missed and not variables["server"]:
            split = variables | {"server": server, "tool": tool}
            if all(self._names(each, split) for each in self.patterns if each in split):
                return f"the tool may be {tool!r} of the server {server!r}"
        return None

    def _nearly(self, selector: str, variables: dict[str, Any]) -> str | None:
        name = variables[selector]
        for flaw in self.flaws:
            if flaw.key == selector and flaw.may_mean([name]):
                return f"its {flaw}"
        for glob in self.selectors[selector]:
            if nearly_names(selector, glob, name) or (
                selector == "tool" and self._is_another_name(glob, name, variables["server"])
            ):
                return f"it names the {selector} {glob!r}, and this one is {name!r}"
        return None

    def _is_another_name(self, glob: str, tool: str, server: str) -> bool:
        """Such as `github.delete_repo`, or `Bash` in a rule about a command of any shell."""
        if self.scope and tool.lower() in KIN.get(glob.lower(), ()):
            return True
        prefixes = (server, f"mcp {server}", "mcp") if server and glob[0] != "*" else ()
        return any(is_restyled(glob, f"{prefix} {tool}") for prefix in prefixes)

    def holds(self, variables: dict[str, Any]) -> bool:
        if self.condition is None:
            return True
        try:
            if self.condition.holds(variables):
                return True
        except Unevaluable:
            if self.effect == "deny" and self.condition.holds_roughly(variables):
                return True
            raise
        if self.effect != "allow" and (problem := self.condition.near_miss(variables)):
            raise Unevaluable(problem)
        return False


def name_test(selector: str, globs: tuple[str, ...], effect: Effect) -> Callable[[str], object]:
    """A deny of `bash` is meant for `Bash` too. An allow must name a tool exactly."""
    is_any_case = effect != "allow" and selector in ("tool", "server")
    globs = tuple(each for glob in globs for each in readings(glob))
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
        "context": context_of(subject.background),
        "tool": subject.name,
        "server": subject.server or "",
        "agent": subject.agent,
        "agent_path": subject.agent_path,
        "tenant": subject.tenant or "",
        "user": subject.user or "",
        "chat": subject.chat_id or "",
    }
