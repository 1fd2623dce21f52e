"""A call, its requests and its events, as the ledger stores them."""

from datetime import datetime
from enum import StrEnum
from typing import Any, Literal

from sayso._core.record import Record as Record
from sayso._core.values import Arguments

from .background import Background
from .decision import Decision as Decision
from .decision import Requirement
from .targets import CallExplanation, Targets

Origin = Literal["python", "mcp", "browser", "provider", "hook", "shell"]
Effect = Literal["allow", "ask", "deny"]


class State(StrEnum):
    """Where a call is in its life."""

    PROPOSED = "proposed"  # only inside the transaction that creates it
    BLOCKED = "blocked"
    PENDING = "pending"
    APPROVED = "approved"
    DENIED = "denied"
    EXPIRED = "expired"
    CANCELLED = "cancelled"
    RUNNING = "running"
    FORWARDED = "forwarded"
    SUCCEEDED = "succeeded"
    FAILED = "failed"
    UNKNOWN = "unknown"

    def __repr__(self) -> str:
        return repr(self.value)


_EXPIRING = (State.PENDING, State.APPROVED)


class RequestState(StrEnum):
    PENDING = "pending"
    APPROVED = "approved"
    DENIED = "denied"
    EXPIRED = "expired"
    CANCELLED = "cancelled"
    SUPERSEDED = "superseded"

    def __repr__(self) -> str:
        return repr(self.value)


class GuardVersion(Record, frozen=True, kw_only=True):
    name: str
    version: str


class Definition(Record, frozen=True, kw_only=True, omit_defaults=True):
    """A tool as its author declared it, apart from its schema."""

    version: str | None = None
    code: str | None = None  # a hash of its function, where it declares no version
    summary: str | None = None
    secret: tuple[str, ...] = ()
    expires: float | None = None
    editable: bool = True
    idempotent: bool = False
    resumable: bool = False

    @property
    def source_hash(self) -> str | None:
        """The part of `code` that stays the same across formatting and versions of Python."""
        return self.code and self.code.split(" ")[0]


class Ruling(Record, frozen=True, kw_only=True, omit_defaults=True):
    """What the policy and the tool's own `ask` decided about one call."""

    effect: Effect
    reason: str
    rules: tuple[str, ...] = ()
    doubts: tuple[str, ...] = ()  # rules or checks that could not be evaluated
    requirements: tuple[Requirement, ...] = ()
    forbids_grants: bool = False
    is_budgeted: bool = False  # if so, the same call may get another ruling later
    exceeded: tuple[str, ...] = ()  # the rules whose budgets the call is over
    expires: float
    policy_version: str | None = None
    explanation: CallExplanation | None = None  # where it asks about a command or an agent's tool


class Shadow(Record, frozen=True, kw_only=True):
    """What a draft policy would have decided. `effect` is null if the draft was broken."""

    version: str | None
    effect: Effect | None
    reason: str


class Pause(Record, frozen=True, kw_only=True):
    """Keeps calls from starting. `agent` and `tool` are globs, and null means all."""

    agent: str | None = None
    tool: str | None = None
    tenant: str | None = None
    all_tenants: bool = False  # the operator made it, so it holds every tenant's calls
    by: str
    reason: str | None = None
    created_at: datetime


class Question(Record, frozen=True, kw_only=True):
    """What a running tool asks."""

    message: str
    metadata: Any = None
    payload: Any = None
    payload_schema: dict[str, Any] | None = None
    has_default: bool = False
    editable: bool = False  # true if the tool has done nothing yet, so it can start over
    input_schema: dict[str, Any] | None = None  # to check such an edit


class EarlierCall(Record, frozen=True, kw_only=True):
    """A call like this one that is pending, was denied, or has an unknown outcome."""

    call_id: str
    state: State
    created_at: datetime
    by: str | None = None
    reason: str | None = None
    summary: str | None = None  # set if the call is similar but not identical


class SentBack(Record, frozen=True, kw_only=True):
    """The earlier attempt at a call, which a person sent back with a note.

    `reason` and `changed` are null if this request's approvers may not see that attempt.
    """

    call_id: str
    by: str
    decided_at: datetime
    reason: str | None = None
    changed: tuple[str, ...] | None = None  # the names of the arguments that now differ
    arguments: Arguments = {}  # the values that those had


class Request(Record, frozen=True, kw_only=True):
    """One question to people about a call. What it shows never changes."""

    id: str
    call_id: str
    tool_call_id: str | None
    chat_id: str | None
    agent: str
    agent_path: tuple[str, ...] = ()  # the nested agents it came through, as the caller reports
    tenant: str | None = None
    user: str | None
    name: str
    server: str | None
    origin: Origin
    description: str | None
    arguments: Arguments
    input_hash: str
    input_schema: dict[str, Any] | None
    summary: str
    details: dict[str, Any] | None  # the tool's preview
    background: Background | None = None
    reason: str  # why a person is asked
    explanation: CallExplanation | None = None
    requirements: tuple[Requirement, ...]
    editable: bool
    manual_approval: bool = True
    message: str | None = None  # set when the tool asks in mid-run, as are the next four
    metadata: Any = None
    payload: Any = None
    payload_schema: dict[str, Any] | None = None
    has_default: bool = False
    supersedes: str | None = None
    changes: tuple[str, ...] = ()  # why an earlier answer no longer counts
    previous_arguments: Arguments | None = None
    previous_details: dict[str, Any] | None = None  # the preview that was approved, if it differs
    first_asked_at: datetime | None = None  # when the request before an edit was made
    earlier: tuple[EarlierCall, ...] = ()  # identical calls
    similar: tuple[EarlierCall, ...] = ()  # denied calls on the same target
    sent_back: SentBack | None = None  # the earlier attempt that this one revises
    state: RequestState = RequestState.PENDING
    decisions: tuple[Decision, ...] = ()
    created_at: datetime
    expires_at: datetime

    @property
    def is_sent_back(self) -> bool:
        """Whether a person sent this request back. Its state is then `denied`."""
        return bool(self.decisions) and self.decisions[-1].verdict == "revise"

    @property
    def outcome(self) -> str:
        """Its state in words for a person, which tell "sent back" from "denied"."""
        return "sent back" if self.is_sent_back else self.state.value

    @property
    def arguments_before(self) -> Arguments | None:
        """The arguments that people last saw, in an earlier request or an earlier attempt."""
        if self.previous_arguments is not None or not (self.sent_back and self.sent_back.changed):
            return self.previous_arguments
        changed = self.sent_back.changed
        kept = {name: value for name, value in self.arguments.items() if name not in changed}
        return kept | self.sent_back.arguments


class Revalidation(Record, frozen=True, kw_only=True):
    result: Literal["passed", "changed", "blocked"]
    checked_at: datetime
    changes: tuple[str, ...] = ()


class ReplayedAnswer(Record, frozen=True, kw_only=True):
    """An approval of a question, kept so that a resumed tool is not asked the question again."""

    question: str  # its hash
    decision: Decision


class Step(Record, frozen=True, kw_only=True):
    """A `ctx.once` step. With neither a result nor an error, it began and never ended."""

    name: str
    result: str | None = None
    error: str | None = None


class Settlement(Record, frozen=True, kw_only=True):
    """What a person found out about a call whose outcome was unknown."""

    by: str
    ran: bool
    settled_at: datetime
    authentication: str
    reason: str | None = None


class Call(Record, frozen=True, kw_only=True, omit_defaults=True):
    """One intended execution of a tool. Secret arguments are masked in every field."""

    id: str
    state: State = State.PROPOSED
    version: int = 0  # how many events it has
    revision: int = 0  # how often it was saved, with or without an event
    head: str = ""  # the hash of its last event
    created_at: datetime
    ended_at: datetime | None = None
    reason: str | None = None  # why it is in this state
    by: str | None = None  # who put it there

    agent: str
    agent_path: tuple[str, ...] = ()
    tenant: str | None = None
    user: str | None = None
    chat_id: str | None = None
    name: str
    server: str | None = None
    origin: Origin
    submitted: bool = False  # its caller left, and a worker runs it
    waiting_for_worker: bool = False  # no live worker has its tool; set when read, never stored
    trace: str | None = None  # the caller's W3C traceparent
    background: Background | None = None

    # These fields recognise a call that is made again. See `lifecycle/identity.py`.
    key: str | None = None
    fingerprint: str  # shared by identical calls
    aliases: tuple[str, ...]  # the hashes of arguments that may be sent again under its key
    place: str | None = None  # where it was made, since a retry must come from the same place
    waiter: str | None = None  # the caller that waits for it; set only if a retry may take over
    collected: bool = False  # that caller has been given the final outcome

    # These fields are what is approved. The claim checks them again.
    arguments: Arguments
    input_hash: str
    masked_hash: str | None = None  # of `arguments`, once it has ended and credentials are masked
    sent: Arguments | None = None  # the arguments before validation, if they differ
    original_arguments: Arguments | None = None  # before a person's edit
    original_targets: Targets | None = None  # set once `targets` describe the edited arguments
    original_sent: Arguments | None = None
    definition: Definition
    schema_hash: str
    guards: tuple[GuardVersion, ...] = ()
    preview_hash: str | None = None
    targets: Targets | None = None
    ruling: Ruling
    tool_asks: bool | None = None  # what the tool's `ask` said, kept for trying draft policies
    is_rejected: bool = False  # by validation or a guard, whatever the policy says
    shadow: Shadow | None = None
    sealed: dict[str, str] = {}  # from each mask to its encrypted value

    request: Request | None = None  # the latest
    decisions: tuple[Decision, ...] = ()
    expires_at: datetime | None = None
    revalidation: Revalidation | None = None
    pause: Pause | None = None  # the pause that keeps this approved call from starting
    was_paused: bool = False
    charged: str | None = None  # the hash of the arguments that budgets have counted

    run_id: str | None = None
    started_at: datetime | None = None
    lease_until: datetime | None = None
    answers: tuple[ReplayedAnswer, ...] = ()
    steps: tuple[Step, ...] = ()
    rerunnable: bool = False
    result: str | None = None  # JSON text
    result_hash: str | None = None
    settlement: Settlement | None = None
    erasure: str | None = None  # the signed statement that its arguments and result were erased

    @property
    def deadline(self) -> datetime | None:
        """When the call expires or its lease runs out, whichever comes first."""
        if self.expires_at and self.state in _EXPIRING:
            return min(self.expires_at, self.lease_until) if self.lease_until else self.expires_at
        return self.lease_until

    @property
    def is_sent_back(self) -> bool:
        """Whether it was denied with a request for another attempt."""
        return bool(self.decisions) and self.decisions[-1].verdict == "revise"

    @property
    def was_held(self) -> bool:
        """Whether it waited for a person or a pause, so that its caller may have left."""
        return self.request is not None or self.was_paused

    @property
    def inputs(self) -> Arguments:
        """The arguments as sent. Validating them gives `arguments` again."""
        return self.arguments if self.sent is None else self.sent


class Event(Record, frozen=True, kw_only=True):
    """One link in a call's hash chain. It holds hashes of arguments and results, never values."""

    call_id: str
    number: int
    type: str
    state: State
    at: datetime
    previous: str
    data: dict[str, Any]
