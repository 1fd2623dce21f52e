"""What a draft policy would have done, or in shadow did, with past calls."""

from collections import Counter, deque
from collections.abc import Iterable
from datetime import datetime
from decimal import Decimal

from sayso._core.model.call import Call, Effect, Ruling
from sayso._core.model.commands import Proposal, ToolChecks
from sayso._core.record import Record
from sayso._core.values import truncate
from sayso._core.wording.summary import summarize
from sayso._policy.amounts import ZERO, add, subtract
from sayso._policy.budgets import Account, Tally
from sayso._policy.policy import Policy

from .past_calls import REFUSED, Fate, as_proposed, can_be_tried, fate_of

_TIDY_EVERY = 50_000


class Difference(Record, frozen=True, kw_only=True):
    call_id: str
    created_at: datetime
    summary: str
    fate: Fate
    was: Effect
    would: Effect
    reason: str


class Shift(Record, frozen=True, kw_only=True):
    was: Effect
    would: Effect
    calls: int


class Replay(Record, frozen=True, kw_only=True):
    """`slipped` is the calls that a person denied or edited, and that would now pass."""

    calls: int
    skipped: int  # erased, or refused before any policy was asked
    prompts_saved: int
    prompts_added: int
    slipped_count: int
    slipped: list[Difference]
    shifts: list[Shift]
    changed: list[Difference]  # the first few of each shift


class Ledgerless:
    """Judges calls in their order of time, and keeps the budgets' totals in memory."""

    def __init__(self, policy: Policy) -> None:
        self._policy = policy
        self._charges: dict[Account, deque[tuple[float, Decimal]]] = {}
        self._totals: dict[Account, Decimal] = {}
        self._judged = 0

    def judge(
        self, subject: Call | Proposal, review: ToolChecks, at: float, *, runs_if_asked: bool
    ) -> Ruling:
        tally = Tally()
        ruling = self._policy.judge(subject, review, tally)
        if not tally.charges:
            return ruling
        tally.spent = {account: self._total(account, at) for account in tally.charges}
        ruling = self._policy.judge(subject, review, tally)
        if ruling.effect == "allow" or (ruling.effect == "ask" and runs_if_asked):
            for account, amount in tally.charges.items():
                self._charges.setdefault(account, deque()).append((at, amount))
                self._totals[account] = add(tally.spent[account], amount)
        self._judged += 1
        if self._judged % _TIDY_EVERY == 0:
            for account in list(self._charges):
                self._total(account, at)
        return ruling

    def _total(self, account: Account, now: float) -> Decimal:
        charges = self._charges.get(account)
        while charges and charges[0][0] < now - account.window:
            self._totals[account] = subtract(self._totals[account], charges.popleft()[1])
        if charges is not None and not charges:
            del self._charges[account], self._totals[account]
        return self._totals.get(account, ZERO)


def replay(draft: Policy, history: Iterable[Call], limit: int) -> Replay:
    comparison, judge = _Comparison(limit), Ledgerless(draft)
    for call in history:
        if can_be_tried(call):
            ran = call.started_at is not None
            ruling = judge.judge(
                call, as_proposed(call), call.created_at.timestamp(), runs_if_asked=ran
            )
            comparison.add(call, ruling.effect, ruling.reason)
        else:
            comparison.skipped += 1
    return comparison.result()


def shadowed(history: Iterable[Call], limit: int) -> Replay:
    """The record of the latest draft that ran in shadow. A broken draft's calls are skipped."""
    comparison, version = _Comparison(limit), None
    for call in history:
        if shadow := call.shadow:
            if shadow.version not in (None, version):
                comparison, version = _Comparison(limit), shadow.version
            if shadow.effect and not call.erasure:
                comparison.add(call, shadow.effect, shadow.reason)
            else:
                comparison.skipped += 1
    return comparison.result()


class _Comparison:
    def __init__(self, limit: int) -> None:
        self._limit = limit
        self.skipped = 0
        self._calls = self._slipped_count = self._saved = 0
        self._shifts: Counter[tuple[Effect, Effect]] = Counter()
        self._slipped: list[Difference] = []
        self._changed: list[Difference] = []

    def add(self, call: Call, would: Effect, reason: str) -> None:
        self._calls += 1
        was = call.ruling.effect
        if was == would:
            return
        fate = fate_of(call)
        self._shifts[was, would] += 1
        self._saved += was == "ask" and fate not in ("granted", "blocked")
        slips = would == "allow" and fate in REFUSED
        self._slipped_count += slips
        if (self._slipped_count if slips else self._shifts[was, would]) <= self._limit:
            summary = summarize(call.definition.summary, call.name, as_proposed(call).arguments)
            difference = Difference(
                call_id=call.id,
                created_at=call.created_at,
                summary=truncate(summary, 300),
                fate=fate,
                was=was,
                would=would,
                reason=truncate(reason, 300),
            )
            (self._slipped if slips else self._changed).append(difference)

    def result(self) -> Replay:
        shifts = sorted(self._shifts.items())
        return Replay(
            calls=self._calls,
            skipped=self.skipped,
            prompts_saved=self._saved,
            prompts_added=sum(calls for (_, would), calls in shifts if would == "ask"),
            slipped_count=self._slipped_count,
            slipped=self._slipped,
            shifts=[Shift(was=was, would=would, calls=calls) for (was, would), calls in shifts],
            changed=sorted(self._changed, key=lambda each: (each.would, each.was)),
        )
