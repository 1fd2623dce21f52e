"""The commands that agents and people send to the ledger."""

from typing import Any, ClassVar, Literal

from msgspec import UNSET, UnsetType

from sayso._core.errors import InvalidInput
from sayso._core.record import Record
from sayso._core.values import Arguments, truncate

from .background import Background
from .call import Definition, GuardVersion, Origin
from .decision import Ask, Verdict
from .targets import Targets


class ToolChecks(Record, frozen=True, kw_only=True):
    """What validation, guards, `ask` and the preview found, in the tool's own process."""

    arguments: Arguments  # validated, with defaults
    definition: Definition = Definition()
    input_schema: dict[str, Any] | None = None
    schema_hash: str = ""
    description: str | None = None
    guards: tuple[GuardVersion, ...] = ()
    invalid: str | None = None  # why the arguments failed validation
    rejection: str | None = None  # why a guard refused
    ask: bool | None = None  # what the tool's `ask` said
    asks: tuple[Ask, ...] = ()  # who must decide, if it said that too
    doubt: str | None = None  # the error, if `ask` or the preview raised one
    preview: dict[str, Any] | None = None
    targets: Targets | None = None
    has_same_preview: bool = False  # the preview was not computed again, so keep the old one


class Run(Record, frozen=True, kw_only=True):
    """One attempt to execute a call. The caller chooses the id, so it can tell if its claim won."""

    id: str
    lease: float = 30
    forward: bool = False  # someone else executes, and `lease` is the time to report back


class Proposal(Record, frozen=True, kw_only=True):
    """An agent's wish to call a tool."""

    name: str
    sent: Arguments
    review: ToolChecks
    agent: str
    agent_path: tuple[str, ...] = ()
    tenant: str | None = None
    user: str | None = None
    chat_id: str | None = None
    key: str | None = None
    server: str | None = None
    origin: Origin = "python"
    submitted: bool = False
    trace: str | None = None
    background: Background | None = None
    waiter: str | None = None  # take over an identical held call, if there is one
    place: str | None = None  # a retry joins only calls made to the same place
    call_id: str | None = None  # chosen beforehand, so that sending it again makes no second call
    run: Run | None = None  # set if all checks have run, to claim at once if the call is allowed


class Claim(Record, frozen=True, kw_only=True):
    """A request to spend a call's approval and start a run."""

    version: int  # the version of the call that `review` checked
    review: ToolChecks
    run: Run
    waiter: str | None = None
    check_only: bool = False  # block the call or ask again as a claim would, but start nothing


class _Vote(Record, frozen=True, kw_only=True):
    by: str | None = None  # a name that the caller gives; by default, whoever opened the ledger
    authentication: str | None = None  # how `by` was authenticated, if the caller checked it
    reason: str | None = None


class Approve(_Vote, frozen=True, kw_only=True):
    verdict: ClassVar[Verdict] = "approve"
    arguments: Arguments | None = None  # an edit
    payload: Any | UnsetType = UNSET  # the answer to a tool's question
    passkey: dict[str, Any] | None = None  # a passkey's signature of this very approval
    always: bool = False  # also let the call's kinds pass from now on, if it has any


class Deny(_Vote, frozen=True, kw_only=True):
    verdict: ClassVar[Verdict] = "deny"


class SendBack(_Vote, frozen=True, kw_only=True):
    """A denial that asks for another attempt. Its `reason` says what to change."""

    verdict: ClassVar[Verdict] = "revise"


Vote = Approve | Deny | SendBack


def read_vote(
    verdict: object,
    arguments: Arguments | None = None,
    payload: Any = UNSET,
    *,
    always: bool = False,
    **common: Any,
) -> Vote:
    """A vote from fields that someone sent. `common` is `by`, `authentication` and `reason`."""
    if verdict == "approve":
        return Approve(arguments=arguments, payload=payload, always=always, **common)
    if verdict not in ("deny", "revise"):
        given = truncate(repr(verdict), 60)
        raise InvalidInput(
            f'The verdict must be exactly "approve", "deny" or "revise", not {given}.'
        )
    if arguments or (payload is not UNSET and payload is not None):
        raise InvalidInput("A denial takes a reason, but no arguments and no payload.")
    if always:
        raise InvalidInput("always goes with an approval. To deny for good, write a rule.")
    return Deny(**common) if verdict == "deny" else SendBack(**common)


class Report(Record, frozen=True, kw_only=True):
    """How a run ended.

    `cancelled` means that the tool was never entered, and `paused` that it was left and will be
    entered again.
    """

    run_id: str
    outcome: Literal["succeeded", "failed", "unknown", "cancelled", "paused"]
    result: str | None = None  # JSON text
    result_hash: str | None = None  # sent without `result` if the result is not kept
    reason: str | None = None
