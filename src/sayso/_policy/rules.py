"""Who says ask? The order of the rules never matters."""

import re
from collections.abc import Iterable, Iterator
from fnmatch import fnmatchcase
from typing import Any, NamedTuple

from msgspec.structs import replace

from .._core.commands import Proposal, Review
from .._core.model import Call, Effect, Requirement, Ruling
from .._core.values import Arguments
from .commands import CommandPattern, plain_argv
from .conditions import Condition, Unevaluable

DEFAULT_EXPIRY = 24 * 3600.0

Subject = Call | Proposal


class Rule(NamedTuple):
    name: str
    effect: Effect
    line: int
    selectors: dict[str, tuple[str, ...]]  # globs, by variable
    patterns: dict[str, re.Pattern[str]]  # the same, compiled
    condition: Condition | None = None
    commands: tuple[CommandPattern, ...] = ()
    expires: float | None = None
    requirement: Requirement | None = None
    self_approve: bool = True

    def requirement_for(self, user: str | None) -> Requirement | None:
        if self.self_approve or user is None:
            return self.requirement
        return replace(self.requirement or Requirement(), excluded=(user,))

    def selects(self, variable: str, value: str) -> bool:
        globs = self.patterns.get(variable)
        return globs is None or globs.match(value) is not None

    def _names_nested_agent(self, selector: str, variables: dict[str, Any]) -> bool:
        """The path is the agent's own word, so it can bring in more care but never less."""
        return (
            selector == "agent"
            and self.effect != "allow"
            and any(map(self.patterns["agent"].match, variables["agent_path"]))
        )

    def matches(self, variables: dict[str, Any]) -> bool:
        for name, globs in self.patterns.items():
            if not (globs.match(variables[name]) or self._names_nested_agent(name, variables)):
                return False
        if self.commands:
            if "command" not in variables["args"] and "tool" not in self.selectors:
                return False
            argv = plain_argv(variables["args"].get("command"))
            if not any(pattern.matches(argv) for pattern in self.commands):
                return False
        return self.condition is None or self.condition.holds(variables)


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


class Policy(NamedTuple):
    rules: tuple[Rule, ...] = ()
    default: Effect | None = None
    text: str = ""
    version: str | None = None

    def judge(self, subject: Subject, review: Review) -> Ruling:
        """Rule on a call. The review's arguments must be the real ones, not masked."""
        if refusal := review.invalid or review.rejection:
            return self._ruling("deny", refusal, review)
        variables = variables_of(subject, review.arguments)
        matched: dict[Effect, list[Rule]] = {"deny": [], "ask": [], "allow": []}
        doubtful: list[Rule] = []
        doubts: dict[str, str] = {}
        for rule in self.rules:
            try:
                if rule.matches(variables):
                    matched[rule.effect].append(rule)
            except Unevaluable as problem:
                doubtful.append(rule)
                doubts[f"rule {rule.name!r}"] = f"rule {rule.name!r} can't be evaluated: {problem}"
        if review.doubt:
            doubts["the tool's own check"] = review.doubt

        if denying := matched["deny"]:
            return self._ruling(
                "deny", f"the policy forbids it ({_names(denying)})", review, denying
            )
        # The tool's doubts and its nested agents' names must not open what the default shuts.
        opening = (*matched["ask"], *matched["allow"], *doubtful)
        if self.default == "deny" and not any(r.selects("agent", subject.agent) for r in opening):
            return self._ruling("deny", "the policy forbids it (its default is deny)", review)
        if (asking := matched["ask"]) or doubts:
            reasons = [f"{_names(asking)} asks"] if asking else []
            reason = "; ".join([*reasons, *sorted(doubts.values())])
            return self._ruling("ask", reason, review, asking + doubtful, doubts, subject.user)
        effect, reason = self._fall_back(matched["allow"], review.ask)
        return self._ruling(effect, reason, review, matched["allow"])

    def _fall_back(self, allowing: list[Rule], tool_asks: bool | None) -> tuple[Effect, str]:
        if tool_asks:
            return "ask", "the tool asks for approval"
        if allowing:
            return "allow", f"{_names(allowing)} allows it"
        if self.default:
            return self.default, f"the policy's default is {self.default}"
        if tool_asks is False:
            return "allow", "the tool needs no approval"
        return "ask", "no rule allows it"

    def _ruling(
        self,
        effect: Effect,
        reason: str,
        review: Review,
        rules: Iterable[Rule] = (),
        doubts: Iterable[str] = (),
        user: str | None = None,
    ) -> Ruling:
        ordered = sorted(rules, key=lambda rule: rule.name)
        limits = [review.definition.expires, *(rule.expires for rule in ordered)]
        requirements = (rule.requirement_for(user) for rule in ordered)
        return Ruling(
            effect=effect,
            reason=reason,
            rules=tuple(rule.name for rule in ordered),
            doubts=tuple(sorted(doubts)),
            requirements=tuple(dict.fromkeys(filter(None, requirements))),
            expires=min(filter(None, limits), default=DEFAULT_EXPIRY),
            policy_version=self.version,
        )

    def misnamed(self, server: str | None, tools: list[str], *, complete: bool) -> Iterator[str]:
        """Warnings about rules that name none of these tools.

        Unless the list is `complete`, only a name that is nearly one of them is worth a warning.
        """
        for rule in self.rules:
            if not rule.selects("server", server or ""):
                continue
            for glob in rule.selectors.get("tool", ()):
                if any(fnmatchcase(tool, glob) for tool in tools):
                    continue
                near = [tool for tool in tools if _letters(tool) == _letters(glob)]
                if near or complete:
                    hint = f" Did you mean {near[0]!r}?" if near else ""
                    yield (
                        f"Policy rule {rule.name!r} (line {rule.line}) names the tool {glob!r}, "
                        f"which {f'{server!r} does not have' if server else 'is not here'}.{hint}"
                    )


def _letters(name: str) -> str:
    return "".join(filter(str.isalnum, name.lower()))


def _names(rules: list[Rule]) -> str:
    return "rule " + " and rule ".join(sorted(repr(rule.name) for rule in rules))
