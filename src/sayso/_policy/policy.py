"""A policy: its rules, found by tool."""

import functools
from collections.abc import Iterator
from typing import TYPE_CHECKING

from sayso._core.model.call import Effect, Ruling
from sayso._core.model.commands import ToolChecks
from sayso._core.rules.denials import DenialLimit

from .budgets import Tally
from .evaluation import RuleEvaluation
from .near import is_near, is_restyled, nearly_names
from .rules import Rule, Subject, name_test

if TYPE_CHECKING:
    from .examples import Example


class Policy:
    def __init__(
        self,
        rules: tuple[Rule, ...] = (),
        default: Effect | None = None,
        text: str = "",
        version: str | None = None,
        *,
        denial_limit: DenialLimit = DenialLimit(),  # noqa: B008 (it is immutable)
        shadow: str | None = None,
        examples: "tuple[tuple[int, Example], ...]" = (),
    ) -> None:
        self.rules, self.default, self.text, self.version = rules, default, text, version
        self.denial_limit = denial_limit
        self.shadow = shadow  # a draft's file, to be tried beside this policy
        self.examples = examples  # each with its line
        self.rules_for = functools.lru_cache(maxsize=4096)(self._rules_for)

    def _rules_for(self, tool: str, server: str) -> tuple[Rule, ...]:
        """So that a call costs the same however many rules other tools have."""
        names = {"tool": tool, "server": server}
        return tuple(
            rule
            for rule in self.rules
            if (rule.selects("tool", tool) and rule.selects("server", server))
            or rule.near_miss(names)
        )

    def flaws(self) -> list[str]:
        """What does not work as it reads, each with its rule and the fix."""
        return [
            f"Policy rule {rule.name!r} (line {rule.line}): {flaw}."
            for rule in self.rules
            for flaw in rule.flaws
        ]

    def judge(self, subject: Subject, review: ToolChecks, tally: Tally | None = None) -> Ruling:
        """Rule on a call. The review's arguments must be the real ones, not masked.

        Budgets note their charges in `tally`, and count as unspent whatever it does not say.
        """
        return self.evaluate(subject, review, tally).ruling(self.default, self.version)

    def evaluate(
        self, subject: Subject, review: ToolChecks, tally: Tally | None = None
    ) -> RuleEvaluation:
        rules = self.rules_for(subject.name, subject.server or "")
        return RuleEvaluation(rules, subject, review, tally or Tally())

    def misnamed(self, server: str | None, tools: list[str], *, complete: bool) -> Iterator[str]:
        """Warnings about rules that name none of these tools.

        Unless the list is `complete`, only a name that is nearly one of them is worth a warning.
        """
        for rule in self.rules:
            if not rule.selects("server", server or ""):
                if server and complete and any(rule.selects("tool", tool) for tool in tools):
                    yield from _nearly_named(rule, server)
                continue
            globs = rule.selectors.get("tool", ())
            misfits = [
                g for g in globs if not any(map(name_test("tool", (g,), rule.effect), tools))
            ]
            # A list with no server may be written for the tools of many agents.
            has_no_server = "server" not in rule.selectors
            is_shared = len(globs) > 1 and has_no_server
            if is_shared and len(misfits) < len(globs):
                continue
            for glob in misfits:
                near = [tool for tool in tools if is_near(glob, tool)]
                # With no server, an allow is for whichever server has the tool.
                is_for_any = is_shared or (has_no_server and rule.effect == "allow")
                if is_shared:
                    near = [tool for tool in near if is_restyled(glob, tool)]
                if near or (complete and not is_for_any):
                    hint = f" Did you mean {near[0]!r}?" if near else ""
                    yield (
                        f"Policy rule {rule.name!r} (line {rule.line}) names the tool {glob!r}, "
                        f"which {f'{server!r} does not have' if server else 'is not here'}.{hint}"
                    )


def _nearly_named(rule: Rule, server: str) -> Iterator[str]:
    what = "does not apply here" if rule.effect == "allow" else "makes its calls ask here"
    for glob in rule.selectors["server"]:
        if nearly_names("server", glob, server):
            yield (
                f"Policy rule {rule.name!r} (line {rule.line}) {what}: it names the "
                f"server {glob!r}, and this one is {server!r}."
            )
