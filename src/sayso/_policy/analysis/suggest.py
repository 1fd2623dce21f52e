"""Narrow allow rules, learned from what people approved. Nothing here changes a policy."""

from collections import Counter, defaultdict, deque
from collections.abc import Callable, Iterable, Iterator

from sayso._core.errors import PolicyError
from sayso._core.model.call import Call
from sayso._core.record import Record
from sayso._core.values import canonical, truncate
from sayso._policy.budgets import Tally
from sayso._policy.evaluation import RuleEvaluation
from sayso._policy.file.parsing import parse_policy
from sayso._policy.policy import Policy
from sayso._policy.rules import Rule

from .argument_bounds import LONG, Kind, Region, Traits, is_number, traits_of
from .past_calls import REFUSED, as_proposed, can_be_tried, fate_of

LEAST_APPROVALS = 10

_MOST_KEPT = 5000  # of each kind's approvals, and of its refusals: the latest
_MOST_SPLITS = 40
_MOST_SUGGESTED = 30


class Suggestion(Record, frozen=True, kw_only=True):
    """`rule` is text for the policy file. It says nothing of the arguments in `open`."""

    caption: str
    rule: str
    prompts_saved: int
    open: tuple[str, ...]


def suggest(
    policy: Policy, history: Callable[[], Iterable[Call]], least: int = LEAST_APPROVALS
) -> list[Suggestion]:
    """Reads the history twice: to learn, and to try each rule as the gate itself would."""
    approved: defaultdict[Kind, deque[Traits]] = defaultdict(lambda: deque(maxlen=_MOST_KEPT))
    refused: defaultdict[Kind, deque[Traits]] = defaultdict(lambda: deque(maxlen=_MOST_KEPT))
    for call in filter(can_be_tried, history()):
        is_refused = _is_refused(call)
        if is_refused or (fate_of(call) == "approved" and _needs_only_a_rule(policy, call)):
            review = as_proposed(call)
            if (traits := traits_of(review)) is not None:
                kind = Kind(
                    call.name,
                    call.server,
                    call.agent,
                    call.user,
                    tuple(sorted(review.arguments)),
                    call.tenant,
                )
                (refused if is_refused else approved)[kind].append(traits)
    found = [
        each
        for kind, calls in approved.items()
        for each in _regions(kind, list(calls), list(refused[kind]), least)
    ]
    found.sort(key=lambda each: -each[0])
    return _tried(policy, [region for _, region in found[: 2 * _MOST_SUGGESTED]], history(), least)


def _is_refused(call: Call) -> bool:
    """By a person, or for repeating what people had denied."""
    fate = fate_of(call)
    return fate in REFUSED or (fate == "blocked" and call.ruling.effect == "ask")


def _needs_only_a_rule(policy: Policy, call: Call) -> bool:
    """An allow rule can't outrank an ask rule, a doubt or the tool's own ask."""
    ruling = policy.judge(call, as_proposed(call))
    return ruling.effect == "ask" and not (ruling.rules or ruling.doubts or call.tool_asks)


def _regions(
    kind: Kind, approved: list[Traits], refused: list[Traits], least: int
) -> Iterator[tuple[int, Region]]:
    """Greedily, the region that holds the most approvals that no earlier one does."""
    candidates = []
    for calls in _splits(approved, least):
        if whole := Region.around(kind, calls):
            rivals = list(filter(whole.holds, refused))
            for kept in _trimmings(calls, rivals):
                region = Region.around(kind, kept) if len(kept) >= least else None
                if region and not any(map(region.holds, rivals)):
                    candidates.append((region, {id(call) for call in kept}))
    while candidates:
        region, held = max(candidates, key=lambda each: (len(each[1]), -len(each[0].open)))
        if len(held) < least:
            return
        yield len(held), region
        candidates = [(other, calls - held) for other, calls in candidates if other is not region]


def _splits(approved: list[Traits], least: int) -> Iterator[list[Traits]]:
    """All the calls, and then those that share one common value."""
    yield approved
    shared = Counter(
        (name, canonical(value))
        for call in approved
        for name, value in call.items()
        if value is not LONG
    )
    common = [pair for pair, count in shared.most_common() if least <= count < len(approved)]
    for name, text in common[:_MOST_SPLITS]:
        yield [
            call for call in approved if call[name] is not LONG and canonical(call[name]) == text
        ]


def _trimmings(calls: list[Traits], rivals: list[Traits]) -> Iterator[list[Traits]]:
    """The calls as they are, and for each number, those below the least that was refused."""
    yield calls
    for name in calls[0]:
        refused = [call[name] for call in rivals if is_number(call[name])]
        if refused and all(is_number(call[name]) for call in calls):
            cap = min(refused)
            yield [call for call in calls if call[name] < cap]


def _tried(
    policy: Policy, regions: list[Region], history: Iterable[Call], least: int
) -> list[Suggestion]:
    trials: defaultdict[str, list[Rule]] = defaultdict(list)
    texts = [region.as_rule(truncate(region.caption(), 80).strip()) for region in regions]
    for at, text in enumerate(texts):
        try:
            [rule] = parse_policy(text, "a suggestion").rules
        except PolicyError:
            continue  # a name that no rule can spell
        trials[regions[at].kind.tool].append(rule._replace(name=str(at)))
    saved, spoiled = Counter[int](), set[int]()
    for call in history:
        if call.name not in trials or not can_be_tried(call):
            continue
        if _is_refused(call):
            spoiled |= _passing(policy, trials[call.name], call, spoiled)
        elif fate_of(call) == "approved" and _needs_only_a_rule(policy, call):
            evaluation = RuleEvaluation(trials[call.name], call, as_proposed(call), Tally())
            saved.update(int(rule.name) for rule in evaluation.matched["allow"][:1])
    return [
        Suggestion(
            caption=regions[at].caption(),
            rule=texts[at],
            prompts_saved=count,
            open=regions[at].open,
        )
        for at, count in saved.most_common()
        if at not in spoiled and count >= least
    ][:_MOST_SUGGESTED]


def _passing(policy: Policy, trials: list[Rule], call: Call, spoiled: set[int]) -> set[int]:
    """The rules that would pass this call: alone, or as links of a chain beside other rules."""
    chained = [
        r for r in policy.rules_for(call.name, call.server or "") if r.effect == "allow" and r.scope
    ]
    passing: set[int] = set()
    while True:
        left = [rule for rule in trials if int(rule.name) not in spoiled | passing]
        allowing = RuleEvaluation([*chained, *left], call, as_proposed(call), Tally()).matched[
            "allow"
        ]
        if not (found := {int(rule.name) for rule in allowing if rule in left}):
            return passing
        passing |= found
