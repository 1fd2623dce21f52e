"""Who must approve, and what each of them said."""

from datetime import datetime
from typing import Any, Literal, assert_never

from msgspec import UNSET, UnsetType

from sayso._core.record import Record

Verdict = Literal["approve", "deny", "revise"]

GROUP = "group:"  # the prefix that tells a group's name from a person's
ADMIN_GROUP = "sayso-admins"  # everyone with the role admin is in it
OPERATOR = "operator:"  # comes before the name of an operator who acts in a tenant


class Seats(Record, frozen=True, kw_only=True):
    """A group's share of a quorum."""

    group: str
    count: int


class Escalation(Record, frozen=True, kw_only=True):
    """After a request has waited `after` seconds, these people and groups may also decide."""

    after: float
    to: tuple[str, ...]


class Requirement(Record, frozen=True, kw_only=True):
    """`quorum` different people must approve: any of `approvers`, or anyone if it is empty."""

    approvers: tuple[str, ...] = ()
    quorum: int = 1
    per_group: tuple[Seats, ...] = ()
    excluded: tuple[str, ...] = ()  # people who never count, such as the call's own user
    needs_reason: bool = False
    needs_passkey: bool = False
    escalations: tuple[Escalation, ...] = ()
    reminders: tuple[float, ...] = ()  # in seconds from the request

    @property
    def names(self) -> tuple[str, ...]:
        """Every person and group that this names, including those that it escalates to."""
        later = (name for step in self.escalations for name in step.to)
        return tuple(dict.fromkeys((*self.approvers, *later)))


class Ask(Record, frozen=True, kw_only=True, omit_defaults=True, forbid_unknown_fields=True):
    """What a tool's `ask` returns to hold a call and say who decides it.

    `reason` is shown on the card. The other fields mean what they do in a rule. An `Ask` adds to
    what the policy requires, and never loosens it.
    """

    approvers: str | list[str] | UnsetType = UNSET
    quorum: int | dict[str, int] | UnsetType = UNSET
    self_approve: bool | UnsetType = UNSET
    require_reason: bool | UnsetType = UNSET
    require_passkey: bool | UnsetType = UNSET
    remind_after: Any = UNSET
    escalate: Any = UNSET
    reason: str | None = None


# When a tool fails to say who decides, its call must not be open to every approver.
ASK_ADMINS = Ask(approvers=[GROUP + ADMIN_GROUP])


class Assertion(Record, frozen=True, kw_only=True):
    """A passkey's signature, with everything needed to verify it. Bytes are in base64url."""

    statement: str  # JSON text, whose SHA-256 was the challenge
    credential_id: str
    public_key: str  # COSE
    rp_id: str
    origin: str
    client_data: str
    authenticator_data: str
    signature: str


class Decision(Record, frozen=True, kw_only=True):
    """One person's answer to a request."""

    request_id: str | None  # None where a grant answered before anyone was asked
    by: str
    verdict: Verdict
    decided_at: datetime
    authentication: str
    input_hash: str  # of the arguments that the answer is about, after any edit
    reason: str | None = None
    edited: tuple[str, ...] = ()
    payload: Any = None
    grant: str | None = None  # the id of the grant that answered; `by` is then its maker
    groups: tuple[str, ...] = ()  # the person's groups that the request names
    passkey: Assertion | None = None
    credential: str | None = None  # the id of the token or session that it was given with


def past_tense(verdict: Verdict) -> str:
    match verdict:
        case "approve":
            return "approved"
        case "deny":
            return "denied"
        case "revise":
            return "sent back"
        case _:
            assert_never(verdict)
