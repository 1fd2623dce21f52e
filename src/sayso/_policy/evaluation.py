"""Combining what each rule says about a call into one ruling. The rules' order never matters."""

from collections.abc import Iterable
from contextlib import suppress
from operator import attrgetter
from typing import Any

from sayso._core.errors import InvalidInput
from sayso._core.model.call import Effect, Ruling
from sayso._core.model.commands import ToolChecks
from sayso._core.model.decision import ASK_ADMINS, Requirement
from sayso._core.model.targets import CallExplanation

from .always import explain
from .approvers import deciders_in
from .budgets import Tally
from .conditions import TooLong, Unevaluable
from .matching.scope import NotPlain, Parts, parts_of
from .matching.steering import steered_by
from .rules import Rule, Subject, variables_of

DEFAULT_EXPIRY = 24 * 3600.0
TOOL_DOUBT = "the tool's own check"
_TOOL_ASKS = "the tool asks for approval"

_by_name = attrgetter("name")


class RuleEvaluation:
    """What each rule says about one call."""

    def __init__(
        self, rules: Iterable[Rule], subject: Subject, review: ToolChecks, tally: Tally
    ) -> None:
        self._subject, self._review, self._tally = subject, review, tally
        self.matched: dict[Effect, list[Rule]] = {"deny": [], "ask": [], "allow": []}
        self.doubtful: list[tuple[Rule, str]] = []
        self.missed: list[tuple[Rule, str]] = []  # and which of its parts did not fit
        self.excesses: dict[str, str] = {}
        self._unread: dict[str, str] = {}  # the denies that the call is too long for, by name
        self._not_plain: list[tuple[Rule, str]] = []
        self._variables = variables = variables_of(subject, review.arguments)
        if review.invalid or review.rejection:
            return
        rules = tuple(rules)
        for rule in rules:
            try:
                if part := self._misfit(rule, rules, variables):
                    self.missed.append((rule, part))
                else:
                    self.matched[rule.effect].append(rule)
            except NotPlain as problem:
                self._not_plain.append((rule, str(problem)))
            except Unevaluable as problem:
                self.doubtful.append((rule, str(problem)))
                with suppress(Unevaluable):  # in doubt, it counts
                    if rule.budget:
                        rule.budget.excess(rule.name, variables, tally, review.definition.secret)
        if not self.matched["allow"]:
            # A chain of commands passes when each link has a rule.
            covered = self._covered()
            if covered and len(set().union(*(some for _, some in covered))) == self._parts.count():
                self.matched["allow"] = [rule for rule, _ in covered]
            else:
                self.doubtful += self._not_plain

    @property
    def _parts(self) -> Parts:
        return parts_of(self._review.arguments, self._review.targets)

    def _misfit(self, rule: Rule, rules: tuple[Rule, ...], variables: dict[str, Any]) -> str | None:
        review, near_miss = self._review, None
        if not rule.names(variables):
            near_miss = rule.near_miss(variables)
            if not near_miss or any(_tells_apart(other, rule, variables) for other in rules):
                return "names"
        try:
            if rule.scope and not rule.scope.matches(review.arguments, review.targets):
                return "scope"
        except TooLong as problem:
            if rule.effect != "deny" or rule.budget or near_miss:
                raise
            self._unread[rule.name] = str(problem)
        if not rule.holds(variables):
            return "condition"
        if rule.budget:
            secret = review.definition.secret
            if not (excess := rule.budget.excess(rule.name, variables, self._tally, secret)):
                return "budget"
            self.excesses[rule.name] = excess
        if near_miss:
            raise Unevaluable(near_miss)
        return None

    def _covered(self) -> list[tuple[Rule, set[int]]]:
        """The allow rules that cover only some parts of the call, each with those parts."""
        short = [rule for rule, part in self.missed if part == "scope" and rule.effect == "allow"]
        found = []
        for rule in (*short, *(rule for rule, _ in self._not_plain)):
            with suppress(Unevaluable):
                if rule.scope and rule.holds(self._variables):
                    found.append((rule, rule.scope.covered(self._parts)))
        return [(rule, some) for rule, some in found if some]

    def ruling(self, default: Effect | None, version: str | None) -> Ruling:
        effect, reason, rules, doubts = self._outcome(default)
        names: list[str] = []
        requirements: list[Requirement] = []
        expires, forbids_grants = self._review.definition.expires, False
        if steered := self._steered() if effect != "deny" else None:
            forbids_grants = True
            if effect == "allow" and (rules or default):
                effect, reason, rules = "ask", steered, []
        for rule in sorted(rules, key=_by_name):
            names.append(rule.name)
            secret = self._review.definition.secret
            try:
                requirements += rule.deciders.requirements_for(self._variables, secret)
            except Unevaluable as problem:
                effect, reason = "deny", f"nobody can approve it for rule {rule.name!r}: {problem}"
            forbids_grants |= not rule.allows_grants
            if rule.expires:
                expires = min(rule.expires, expires or rule.expires)
        if effect == "ask" and self._review.asks:
            asked, reasons = self._asked_by_tool()
            requirements += asked
            reason = "; ".join(reasons if reasons and reason == _TOOL_ASKS else [reason, *reasons])
        return Ruling(
            effect=effect,
            reason=reason,
            rules=tuple(names),
            doubts=tuple(sorted(doubts)),
            requirements=tuple(dict.fromkeys(requirements)),
            forbids_grants=forbids_grants,
            is_budgeted=bool(self._tally.charges),
            exceeded=tuple(sorted(self.excesses)),
            expires=expires or DEFAULT_EXPIRY,
            policy_version=version,
            explanation=self._explanation(steered, bool(doubts or requirements))
            if effect == "ask"
            else None,
        )

    def _asked_by_tool(self) -> tuple[list[Requirement], list[str]]:
        """What the tool's own `Ask`s require, and why. One that is not valid requires an admin."""
        requirements: list[Requirement] = []
        reasons, secret = [], self._review.definition.secret
        for ask in self._review.asks:
            try:
                requirements += deciders_in(ask).requirements_for(self._variables, secret)
                reasons += [f"the tool asks: {ask.reason}"] if ask.reason else []
            except (InvalidInput, Unevaluable) as problem:
                requirements += deciders_in(ASK_ADMINS).requirements_for(self._variables, secret)
                reasons.append(f"the tool's ask is not valid: {problem}")
        return requirements, reasons

    def _explanation(self, steered: str | None, is_doubted: bool) -> CallExplanation | None:
        if self._review.targets is None or self._review.definition.secret:
            return None
        parts, asking = self._parts, self.matched["ask"]
        passing = {at for _, some in self._covered() for at in some}
        if self.matched["allow"]:
            passing = set(range(parts.count()))
        for rule in (*asking, *(rule for rule, _ in self.doubtful if rule.effect != "allow")):
            if rule.scope and parts.is_command:
                passing = {at for at in passing if not rule.scope.may_catch(parts, at)}
        obstacle = steered
        if asking:
            obstacle = self._names(asking, " asks each time")
        elif is_doubted:
            obstacle = "Sayso can't tell whether a rule is meant for it"
        elif self._review.ask and self._subject.origin == "hook":
            obstacle = "the agent itself wants a person to approve it"
        return explain(self._subject, self._review, parts, passing, obstacle)

    def _steered(self) -> str | None:
        if self._review.targets is None:
            return None
        allowing = [rule.scope for rule in self.matched["allow"] if rule.scope]
        return steered_by(self._subject.name, self._parts, allowing)

    def _outcome(self, default: Effect | None) -> tuple[Effect, str, list[Rule], Iterable[str]]:
        review, asking, allowing = self._review, self.matched["ask"], self.matched["allow"]
        if refusal := review.invalid or review.rejection:
            return "deny", refusal, [], ()
        if denying := self.matched["deny"]:
            if all(rule.name in self._unread for rule in denying):
                why = self._unread[denying[0].name]
                return "deny", f"{self._names(denying)} may forbid it, and {why}", denying, ()
            return "deny", f"the policy forbids it ({self._names(denying)})", denying, ()
        doubtful = [rule for rule, _ in self.doubtful]
        if default == "deny" and not any(map(self._lifts_default, (*asking, *allowing, *doubtful))):
            return "deny", "the policy forbids it (its default is deny)", [], ()
        if not (doubtful or review.doubt):
            if asking:
                return "ask", self._names(asking, " asks"), asking, ()
            return *self._fall_back(default), allowing, ()
        doubts = {f"rule {each[0].name!r}" for each in self.doubtful if each not in self._not_plain}
        reasons = [self._names(asking, " asks")] if asking else []
        for problem in sorted({problem for _, problem in self.doubtful}):
            rules = [rule for rule, each in self.doubtful if each == problem]
            which = self._names(rules) if len(rules) <= 2 else f"{len(rules)} rules"
            reasons.append(f"{which} can't be evaluated: {problem}")
        if review.doubt:
            doubts.add(TOOL_DOUBT)
            reasons.append(review.doubt)
        return "ask", "; ".join(reasons), asking + doubtful, doubts

    def _lifts_default(self, rule: Rule) -> bool:
        """A deny, a budget, a near miss or a nested agent must not lift a default of deny."""
        if rule.effect == "deny" or rule.budget:
            return False
        return all(rule.selects(name, self._variables[name]) for name in rule.patterns)

    def _fall_back(self, default: Effect | None) -> tuple[Effect, str]:
        if self._review.ask:
            return "ask", _TOOL_ASKS
        if allowing := self.matched["allow"]:
            return "allow", self._names(allowing, " allows it")
        if default:
            return default, f"the policy's default is {default}"
        if self._review.ask is False:
            return "allow", "the tool needs no approval"
        return "ask", "no rule allows it"

    def _names(self, rules: list[Rule], verb: str = "") -> str:
        names = sorted(set(map(_by_name, rules)))
        excesses = "; ".join(filter(None, map(self.excesses.get, names)))
        said = "rule " + " and rule ".join(map(repr, names)) + verb
        return f"{said}: {excesses}" if excesses else said


def _tells_apart(allow: Rule, rule: Rule, variables: dict[str, Any]) -> bool:
    """Whether `allow` would be pointless if `rule` were meant for this call's names too."""
    if allow.effect != "allow" or rule.scope or rule.condition or rule.budget:
        return False
    return all(variables[key] in allow.selectors.get(key, ()) for key in rule.selectors)
