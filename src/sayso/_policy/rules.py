"""Who says ask? The order of the rules never matters."""

import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from fnmatch import fnmatchcase
from typing import Any, NamedTuple

from .._core.commands import Proposal, Review
from .._core.model import Call, Effect, Ruling
from .._core.values import Arguments
from .approvers import Deciders
from .conditions import Condition, Unevaluable
from .targets import Reach, allow_together

DEFAULT_EXPIRY = 24 * 3600.0

Subject = Call | Proposal


class Rule(NamedTuple):
    name: str
    effect: Effect
    line: int
    selectors: dict[str, tuple[str, ...]]  # globs, by variable
    patterns: dict[str, re.Pattern[str]]  # the same, compiled
    condition: Condition | None = None
    reach: Reach | None = None
    expires: float | None = None
    deciders: Deciders = Deciders()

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

    def names(self, variables: dict[str, Any]) -> bool:
        for name, globs in self.patterns.items():
            if not (globs.match(variables[name]) or self._names_nested_agent(name, variables)):
                return False
        return True

    def holds(self, variables: dict[str, Any]) -> bool:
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
        partial: list[Rule] = []
        doubts: dict[str, str] = {}
        for rule in self.rules:
            try:
                if not rule.names(variables):
                    continue
                if rule.reach and not rule.reach.matches(review.arguments, review.targets):
                    if rule.effect == "allow":
                        partial.append(rule)
                elif rule.holds(variables):
                    matched[rule.effect].append(rule)
            except Unevaluable as problem:
                doubtful.append(rule)
                doubts[f"rule {rule.name!r}"] = f"rule {rule.name!r} can't be evaluated: {problem}"
        if partial and not matched["allow"]:
            matched["allow"] = _allowing_together(partial, variables, review)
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
        requirements = (each for rule in ordered for each in rule.deciders.requirements_for(user))
        return Ruling(
            effect=effect,
            reason=reason,
            rules=tuple(rule.name for rule in ordered),
            doubts=tuple(sorted(doubts)),
            requirements=tuple(dict.fromkeys(requirements)),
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


def _allowing_together(rules: list[Rule], variables: dict[str, Any], review: Review) -> list[Rule]:
    """A chain of commands passes when each link has a rule."""
    usable = []
    for rule in rules:
        with suppress(Unevaluable):
            if rule.reach and rule.holds(variables):
                usable.append((rule, rule.reach))
    places = allow_together([reach for _, reach in usable], review.arguments, review.targets)
    return [usable[place][0] for place in places]


def _letters(name: str) -> str:
    return "".join(filter(str.isalnum, name.lower()))


def _names(rules: list[Rule]) -> str:
    return "rule " + " and rule ".join(sorted(repr(rule.name) for rule in rules))
