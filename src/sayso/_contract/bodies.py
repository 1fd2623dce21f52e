"""The bodies of HTTP requests. Their names and docstrings appear in the OpenAPI document."""

from typing import Annotated, Any, Literal

from msgspec import UNSET, Meta, UnsetType

from sayso._core.model.call import GuardVersion, Origin
from sayso._core.model.decision import Ask, Verdict
from sayso._core.model.targets import Targets
from sayso._core.record import Record
from sayso._core.rules.grants import Terms
from sayso._core.values import MAX_LABEL, MAX_TEXT, Arguments

from .parking import Holder, SavedRun
from .records import Groups, Role

API = "/api/v1"
MOST_DECISIONS = 1000  # in one HTTP request

Label = Annotated[str, Meta(min_length=1, max_length=MAX_LABEL, pattern="^[^\x00]*$")]
Text = Annotated[str, Meta(max_length=2 * MAX_TEXT)]
Seconds = Annotated[float, Meta(gt=0, le=3650 * 86400)]
Labels = Annotated[tuple[Label, ...], Meta(max_length=64)]


class Body(Record, frozen=True, kw_only=True, forbid_unknown_fields=True):
    pass


class ToolBody(Body, frozen=True, kw_only=True):
    """A tool's definition. A change to it voids open approvals."""

    version: Label | None = None
    code: Annotated[Label | None, Meta(description="A hash of the tool's code.")] = None
    summary: Text | None = None
    secret: Labels = ()
    expires: Seconds | None = None
    editable: bool = True
    idempotent: bool = False
    resumable: bool = False


class DiffBody(Body, frozen=True, kw_only=True):
    """One text turning into another. `before` is null if it is new, and `after` if deleted."""

    name: Text = ""
    before: Annotated[str, Meta(max_length=1 << 20)] | None
    after: Annotated[str, Meta(max_length=1 << 20)] | None


class TableBody(Body, frozen=True, kw_only=True):
    columns: list[str]
    rows: list[list[Any]]


class RawPreview(Body, frozen=True, kw_only=True):
    """What a call would do, for the server to make a `preview` of. Give exactly one field."""

    text: str | UnsetType = UNSET
    json: Any | UnsetType = UNSET
    table: TableBody | UnsetType = UNSET
    diffs: Annotated[list[DiffBody], Meta(min_length=1, max_length=50)] | UnsetType = UNSET


class ToolChecksBody(Body, frozen=True, kw_only=True):
    """What the agent's process found. At a claim, what is left out counts as unchanged.

    If the proposal gave `guards`, or a `tool` with a `version` or `code`, the claim must too.
    """

    tool: ToolBody | UnsetType = UNSET
    input_schema: dict[str, Any] | UnsetType | None = UNSET
    description: Text | None = None
    guards: Annotated[tuple[GuardVersion, ...], Meta(max_length=256)] | UnsetType = UNSET
    preview: dict[str, Any] | UnsetType | None = UNSET
    raw_preview: RawPreview | None = None
    targets: Targets | UnsetType | None = UNSET
    ask: bool | Ask | Annotated[list[Ask], Meta(max_length=16)] | None = None
    invalid: Text | None = None
    rejection: Text | None = None
    doubt: Text | None = None
    run_id: Label | None = None
    lease: Seconds = 30
    forward: bool = False
    waiter: Label | None = None


class NewCall(ToolChecksBody, frozen=True, kw_only=True):
    """A call to propose. With `runId`, one that needs no approval is claimed at once."""

    name: Label
    arguments: Arguments = {}  # noqa: RUF012 (msgspec copies it)
    sent: Arguments | None = None
    key: Label | None = None
    chat_id: Label | None = None
    tenant: Annotated[Label | None, Meta(description="Default: the token's.")] = None
    user: Label | None = None
    server: Label | None = None
    origin: Origin = "python"
    agent_path: Labels = ()
    context: Annotated[
        dict[str, Any] | None, Meta(description="The application's facts, up to 64 kB.")
    ] = None
    model_said: Annotated[
        str | None, Meta(description="What the model wrote just before the call.")
    ] = None
    place: Label | None = None
    trace: Annotated[Label | None, Meta(description="Default: the traceparent header.")] = None
    submitted: Annotated[bool, Meta(description="Leave it for a worker to run.")] = False


class ClaimBody(ToolChecksBody, frozen=True, kw_only=True):
    arguments: Arguments | UnsetType = UNSET
    version: int | None = None
    check_only: Annotated[
        bool, Meta(description="Start nothing: a call that passes stays `approved`.")
    ] = False


class RunBody(Body, frozen=True, kw_only=True):
    run_id: Label


class RenewBody(RunBody, frozen=True, kw_only=True):
    lease: Seconds = 30


class AskBody(RunBody, frozen=True, kw_only=True):
    question: dict[str, Any]
    refusal: Text | None = None


class StepBody(RunBody, frozen=True, kw_only=True):
    name: Label
    result: str | None = None
    error: Text | None = None


class FinishBody(RunBody, frozen=True, kw_only=True):
    """Give the result as a value, as JSON text, or as a hash alone.

    With no `outcome` the run succeeded, and there can be no `reason`.
    """

    outcome: Literal["succeeded", "failed", "unknown", "cancelled", "paused"] | None = None
    result: Any | UnsetType = UNSET
    result_text: str | None = None
    result_hash: Annotated[str, Meta(pattern="^[0-9a-f]{64}$")] | None = None
    reason: Text | None = None


class CollectBody(Body, frozen=True, kw_only=True):
    waiter: Label


class CancelBody(Body, frozen=True, kw_only=True):
    reason: Text | None = None


class WorkerBody(Body, frozen=True, kw_only=True):
    tools: Annotated[dict[Label, Label], Meta(max_length=1000)]
    lease: Annotated[float, Meta(gt=0, le=86400)] = 30


class TakeBody(Body, frozen=True, kw_only=True):
    limit: Annotated[int, Meta(ge=1, le=100)] = 1


class ParkBody(SavedRun, frozen=True, kw_only=True):
    """A run to park. A handler that parks its own chat again names itself in `holder`."""

    holder: Holder | None = None


class TakeParkedBody(RenewBody, frozen=True, kw_only=True):
    limit: Annotated[int, Meta(ge=1, le=100)] = 1


class FinishParkedBody(RunBody, frozen=True, kw_only=True):
    error: Text | None = None


class DecisionBody(Body, frozen=True, kw_only=True):
    verdict: Annotated[Verdict, Meta(description="`revise` sends it back, and needs a `reason`.")]
    reason: Text | None = None
    arguments: Arguments | None = None
    payload: Any | UnsetType = UNSET
    always: Annotated[
        bool, Meta(description="Also let pass what the request's `explanation.always` says.")
    ] = False
    by: Annotated[Label | None, Meta(description="If given, it must be the token's name.")] = None


class ListedDecision(DecisionBody, frozen=True, kw_only=True):
    request_id: Label


class DecisionsBody(Body, frozen=True, kw_only=True):
    decisions: Annotated[list[ListedDecision], Meta(max_length=MOST_DECISIONS)]


class SettleBody(Body, frozen=True, kw_only=True):
    ran: bool
    reason: Text | None = None


class TokenBody(Body, frozen=True, kw_only=True):
    name: Label
    tenant: Label | None = None
    role: Role
    expires: Seconds | None = None
    kind: Literal["token", "link"] = "token"


class EmbedTokenBody(Body, frozen=True, kw_only=True):
    """A person whom your application has signed in. `origin` is that of the page they are on."""

    name: Label
    origin: Label
    groups: Groups = ()
    tenant: Label | None = None
    expires: Seconds = 900


class OfferBody(Body, frozen=True, kw_only=True):
    """A grant to describe. `origin` is the id of a request or of a past call.

    Without `terms`, the narrowest useful ones are used.
    """

    origin: Label
    terms: Terms | None = None


class GrantBody(OfferBody, frozen=True, kw_only=True):
    """A grant to make. `also` names other pending requests for it to approve, if it covers them."""

    also: Literal["all"] | Annotated[list[Label], Meta(max_length=MOST_DECISIONS)] = []  # noqa: RUF012


class LiftBody(Body, frozen=True, kw_only=True):
    """A pause to lift. `madeBy` says whose: by default your own, or else the only one."""

    agent: Label | None = None
    tool: Label | None = None
    tenant: Label | None = None
    made_by: Label | None = None


class PauseBody(Body, frozen=True, kw_only=True):
    agent: Label | None = None
    tool: Label | None = None
    tenant: Label | None = None
    reason: Text | None = None


class InvitationBody(Body, frozen=True, kw_only=True):
    name: Label
    tenant: Label | None = None
    expires: Seconds | None = None
