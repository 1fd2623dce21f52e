"""How much people are asked, about what, and how they answer."""

from collections import Counter, defaultdict
from collections.abc import Iterable
from datetime import date, datetime, timedelta
from statistics import median

from sayso._core.model.call import Call
from sayso._core.record import Record

from .past_calls import PROMPTED, Fate, fate_of

_WAITS = (
    (10, "under 10 s"),
    (60, "10 s to 1 min"),
    (600, "1 to 10 min"),
    (3600, "10 min to 1 h"),
    (8 * 3600, "1 to 8 h"),
    (float("inf"), "over 8 h"),
)
MOST_DAYS = 366
_MOST_ROWS = 15


class Day(Record, frozen=True, kw_only=True):
    day: date  # in UTC
    prompts: int
    granted: int
    allowed: int


class Wait(Record, frozen=True, kw_only=True):
    label: str
    calls: int


class Answers(Record, frozen=True, kw_only=True):
    """The prompts of one tool or rule. The rate is of those that were answered."""

    name: str
    prompts: int
    approved: int
    edited: int
    denied: int
    unanswered: int
    approval_rate: float | None


class Insights(Record, frozen=True, kw_only=True):
    calls: int
    overall: Answers
    granted: int
    median_seconds_to_decide: float | None
    days: list[Day]
    waits: list[Wait]
    tools: list[Answers]  # the noisiest first, as are the rules
    rules: list[Answers]


def insights(history: Iterable[Call], now: datetime, days: int) -> Insights:
    by_day: defaultdict[date, Counter[Fate]] = defaultdict(Counter)
    by_tool: defaultdict[str, Counter[Fate]] = defaultdict(Counter)
    by_rule: defaultdict[str, Counter[Fate]] = defaultdict(Counter)
    waits: list[float] = []
    span = [now.date() - timedelta(days=back) for back in reversed(range(days))]
    for call in history:
        if call.created_at.date() < span[0]:
            continue
        fate = fate_of(call)
        by_day[call.created_at.date()][fate] += 1
        if fate in PROMPTED:
            by_tool[f"{call.name} on {call.server}" if call.server else call.name][fate] += 1
            for rule in _causes(call):
                by_rule[rule][fate] += 1
            if fate != "unanswered":
                waits.append((call.decisions[0].decided_at - call.created_at).total_seconds())
    overall = sum(by_day.values(), Counter[Fate]())
    lengths = Counter(next(label for most, label in _WAITS if wait < most) for wait in waits)
    return Insights(
        calls=overall.total(),
        overall=_answers("all", overall),
        granted=overall["granted"],
        median_seconds_to_decide=median(waits) if waits else None,
        days=[_day(day, by_day[day]) for day in span],
        waits=[Wait(label=label, calls=lengths[label]) for _, label in _WAITS],
        tools=_noisiest(by_tool),
        rules=_noisiest(by_rule),
    )


def _causes(call: Call) -> tuple[str, ...]:
    ruling = call.ruling
    if call.tool_asks and ruling.reason.startswith("the tool asks"):
        return ("(the tool's own ask)",)
    return ruling.rules or ("(no rule)",)


def _day(day: date, fates: Counter[Fate]) -> Day:
    prompts = sum(fates[fate] for fate in PROMPTED)
    return Day(day=day, prompts=prompts, granted=fates["granted"], allowed=fates["allowed"])


def _noisiest(groups: dict[str, Counter[Fate]]) -> list[Answers]:
    rows = [_answers(name, fates) for name, fates in groups.items()]
    return sorted(rows, key=lambda row: (-row.prompts, row.name))[:_MOST_ROWS]


def _answers(name: str, fates: Counter[Fate]) -> Answers:
    answered = fates["approved"] + fates["edited"] + fates["denied"]
    return Answers(
        name=name,
        prompts=answered + fates["unanswered"],
        approved=fates["approved"],
        edited=fates["edited"],
        denied=fates["denied"],
        unanswered=fates["unanswered"],
        approval_rate=fates["approved"] / answered if answered else None,
    )
