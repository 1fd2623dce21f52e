"""Explaining a policy's ruling on a call, and testing a policy against its examples."""

from typing import Literal

from sayso._core.model.call import Effect
from sayso._core.model.commands import ToolChecks
from sayso._core.record import Record
from sayso._core.rules.rulings import describe_needs
from sayso._policy.examples import Example, proposal_of
from sayso._policy.policy import Policy
from sayso._policy.rules import Rule, Subject

from .replay import Ledgerless

_MISFITS = {
    "names": "it is for another agent, tenant or user",
    "scope": "its command or path does not fit",
    "condition": "its condition is false",
    "budget": "this call alone is within its budget",
}


class Finding(Record, frozen=True, kw_only=True):
    """What one rule says. It `decides`, or `matches` and is outranked."""

    rule: str
    line: int
    effect: Effect
    outcome: Literal["decides", "matches", "doubtful", "passed over"]
    why: str


class Explanation(Record, frozen=True, kw_only=True):
    effect: Effect
    reason: str
    needs: str | None
    findings: list[Finding]
    other_rules: int  # those for other tools and servers


class Check(Record, frozen=True, kw_only=True):
    example: str
    line: int
    passed: bool
    expected: str
    got: str


def explain(policy: Policy, subject: Subject, review: ToolChecks) -> Explanation:
    evaluation = policy.evaluate(subject, review)
    ruling = evaluation.ruling(policy.default, policy.version)
    matched = [rule for rules in evaluation.matched.values() for rule in rules]
    findings = []
    for rule in matched:
        if rule.effect == ruling.effect:
            findings.append(
                _finding(rule, "decides", evaluation.excesses.get(rule.name, "it matches"))
            )
        else:
            findings.append(
                _finding(rule, "matches", f"it matches, but {ruling.effect} outranks it")
            )
    findings += [_finding(rule, "doubtful", problem) for rule, problem in evaluation.doubtful]
    findings += [
        _finding(rule, "passed over", _MISFITS[part])
        for rule, part in evaluation.missed
        if rule not in matched
    ]
    asks = ruling.effect == "ask" and ruling.requirements
    return Explanation(
        effect=ruling.effect,
        reason=ruling.reason,
        needs=describe_needs(ruling.requirements) if asks else None,
        findings=findings,
        other_rules=len(policy.rules) - len(findings),
    )


def _finding(
    rule: Rule, outcome: Literal["decides", "matches", "doubtful", "passed over"], why: str
) -> Finding:
    return Finding(rule=rule.name, line=rule.line, effect=rule.effect, outcome=outcome, why=why)


def run_examples(policy: Policy, own: tuple[str, ...], *, is_here: bool = True) -> list[Check]:
    return [_check(policy, line, example, own, is_here) for line, example in policy.examples]


def _check(
    policy: Policy, line: int, example: Example, own: tuple[str, ...], is_here: bool
) -> Check:
    proposal, judge = proposal_of(example, own, is_here=is_here), Ledgerless(policy)
    for _ in range(example.times):
        ruling = judge.judge(proposal, proposal.review, 0, runs_if_asked=True)
    return Check(
        example=example.name or example.tool,
        line=line,
        passed=ruling.effect == example.expect and example.rule in (None, *ruling.rules),
        expected=f"{example.expect} by rule {example.rule!r}" if example.rule else example.expect,
        got=f"{ruling.effect}: {ruling.reason}",
    )
