"""Whether people may give, and may still stand by, their approvals."""

from .._core.model import Call, Ruling
from .._core.rulings import may_decide
from .._store.queries import Transaction


def lapsed(transaction: Transaction, call: Call) -> list[str]:
    """Why this call's approvals no longer count."""
    return []


def approves_alone(transaction: Transaction, person: str, ruling: Ruling) -> bool:
    """Whether this person's plain yes would now meet the ruling."""
    return all(each.quorum == 1 and may_decide(person, (each,)) for each in ruling.requirements)
