"""Who must approve, and what each of them said."""

from datetime import datetime
from typing import Any, Literal

from .record import Record

Verdict = Literal["approve", "deny"]


class Requirement(Record, frozen=True, kw_only=True):
    """`quorum` different people must approve: any of `approvers`, or anyone if it is empty."""

    approvers: tuple[str, ...] = ()
    quorum: int = 1
    excluded: tuple[str, ...] = ()  # people who never count, such as the call's own user


class Decision(Record, frozen=True, kw_only=True):
    """One person's answer to a request."""

    request_id: str
    by: str
    verdict: Verdict
    decided_at: datetime
    authentication: str
    input_hash: str  # of the arguments that the answer is about, after any edit
    reason: str | None = None
    edited: tuple[str, ...] = ()
    payload: Any = None
    grant: str | None = None  # the standing approval that answered; `by` is then its maker
