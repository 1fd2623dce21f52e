"""A rule's budget: a count or a sum over a window of time."""

from decimal import Decimal
from typing import Any, NamedTuple

from sayso._core.durations import roughly, seconds
from sayso._core.errors import InvalidInput, suggest
from sayso._core.values import check_name, digest

from .amounts import ZERO, add, amount_of, field_of, in_words, limit_of
from .fields import texts

_KEYS = ("over", "window", "sum", "per")
_PER = ("tenant", "agent", "user", "chat", "tool", "server")
_EXAMPLE = 'budget = { sum = "amount", over = 2000, window = "1d", per = "agent" }'


class Account(NamedTuple):
    """One running total, such as one agent's under one rule, and how far back it is read."""

    id: str
    window: float


class Tally:
    """What one call would add to each account, and what those already hold."""

    def __init__(self) -> None:
        self.charges: dict[Account, Decimal] = {}
        self.spent: dict[Account, Decimal] = {}


class Budget(NamedTuple):
    over: Decimal
    window: float
    sum: str | None  # None counts calls
    per: tuple[str, ...]

    def excess(
        self, rule: str, variables: dict[str, Any], tally: Tally, secret: tuple[str, ...]
    ) -> str | None:
        """How this call takes the total over the limit, if it does. Raises `Unevaluable`."""
        arguments = variables["args"]
        amount = max(ZERO, amount_of(arguments, self.sum)) if self.sum else Decimal(1)
        holder = [
            variables[name] if name in _PER else field_of(arguments, name.removeprefix("args."))
            for name in self.per
        ]
        # The limit and the window are not part of the id, so editing them forgets nothing.
        # Each tenant has its own total, so that none can use up another's.
        tenant = [variables["tenant"]] if variables["tenant"] else []
        account = Account(digest([rule, self.sum, self.per, holder, *tenant])[:32], self.window)
        tally.charges[account] = amount
        total = add(tally.spent.get(account, ZERO), amount)
        if total <= self.over:
            return None
        what = f"it is call {total}"
        if self.sum:
            is_secret = self.sum in secret or self.sum.partition(".")[0] in secret
            what = f"{self.sum} would total {'more' if is_secret else in_words(total)}"
        return f"{what} within {roughly(self.window)}, over the budget of {in_words(self.over)}"


def read_budget(value: object) -> Budget:
    if not isinstance(value, dict):
        raise InvalidInput(f"budget must be a table, such as: {_EXAMPLE}")
    for key in value:
        if key not in _KEYS:
            raise InvalidInput(f"unknown key {key!r} in budget. {suggest(key.lower(), _KEYS)}")
    for key in ("over", "window"):
        if key not in value:
            raise InvalidInput(f"a budget needs {key}, as in: {_EXAMPLE}")
    per = texts("per", value["per"]) if "per" in value else ()
    for name in per:
        if name not in _PER and not name.startswith("args."):
            raise InvalidInput(
                f"a budget can't be per {name!r}. {suggest(name, (*_PER, 'args.NAME'))}"
            )
    return Budget(
        over=limit_of(value["over"], "over"),
        window=seconds(value["window"], "window"),
        sum=check_name(value["sum"], "sum").removeprefix("args.") if "sum" in value else None,
        per=tuple(sorted(per)),
    )
