"""What callers and people tell the ledger."""

from typing import Any, Literal

from msgspec import UNSET, UnsetType

from sayso._core.record import Record
from sayso._core.values import Arguments

from .call import Definition, GuardVersion, Origin
from .targets import Targets


class ToolChecks(Record, frozen=True, kw_only=True):
    """What the tool's own process found when it looked at a call."""

    arguments: Arguments  # validated, with defaults
    definition: Definition = Definition()
    input_schema: dict[str, Any] | None = None
    schema_hash: str = ""
    description: str | None = None
    guards: tuple[GuardVersion, ...] = ()
    invalid: str | None = None  # why the arguments failed validation
    rejection: str | None = None  # why a guard refused
    ask: bool | None = None  # the tool's own word
    doubt: str | None = None  # `ask` or the preview raised
    preview: dict[str, Any] | None = None
    targets: Targets | None = None
    has_same_preview: bool = False  # it was not computed again


class Run(Record, frozen=True, kw_only=True):
    """One attempt to execute. The caller makes up its id, so it can tell whether it won."""

    id: str
    lease: float = 30
    forward: bool = False  # someone else executes, and `lease` is the time to report back


class Proposal(Record, frozen=True, kw_only=True):
    name: str
    sent: Arguments
    review: ToolChecks
    agent: str
    agent_path: tuple[str, ...] = ()
    user: str | None = None
    chat_id: str | None = None
    key: str | None = None
    server: str | None = None
    origin: Origin = "python"
    submitted: bool = False
    trace: str | None = None
    waiter: str | None = None  # join an identical held call, and take over from its waiter
    place: str | None = None  # a retry joins only calls made to the same place
    call_id: str | None = None  # chosen beforehand, so that sending it again makes no second call
    run: Run | None = None  # claim at once if allowed: the review is complete


class Claim(Record, frozen=True, kw_only=True):
    version: int  # of the call that was reviewed
    review: ToolChecks
    run: Run
    waiter: str | None = None


class Vote(Record, frozen=True, kw_only=True):
    verdict: str
    by: str | None = None
    reason: str | None = None
    arguments: Arguments | None = None
    payload: Any | UnsetType = UNSET
    authentication: str | None = None  # how `by` is known, where a server checked it
    credential: str | None = None  # the id of the token or session that it came with
    evidence: dict[str, Any] | None = None  # what proves that, such as a passkey's assertion


class Report(Record, frozen=True, kw_only=True):
    """How a run ended. `cancelled`: the tool was never entered. `paused`: it will be again."""

    run_id: str
    outcome: Literal["succeeded", "failed", "unknown", "cancelled", "paused"]
    result: str | None = None  # JSON text
    result_hash: str | None = None  # alone, for a result that is not kept
    reason: str | None = None
