"""A call as the HTTP API returns it. Clients rely on this shape, and not on the stored record."""

import json
from datetime import datetime
from typing import Any

from msgspec.structs import asdict, replace

from sayso._core.errors import Error
from sayso._core.model.background import Background
from sayso._core.model.call import (
    Call,
    Definition,
    GuardVersion,
    Origin,
    Pause,
    ReplayedAnswer,
    Request,
    RequestState,
    Revalidation,
    Ruling,
    Settlement,
    Shadow,
    State,
    Step,
)
from sayso._core.model.decision import Decision
from sayso._core.model.targets import Targets
from sayso._core.record import Record
from sayso._core.values import Arguments, storable, truncate
from sayso._core.wording.for_model import edit_notice, for_model
from sayso._core.wording.summary import summary_of


class CallDetails(Record, frozen=True, kw_only=True, omit_defaults=True):
    """What a client needs to check, resume or explain a call. A field at its default is left out.

    `sealed` names the masks of the secrets that `/inputs` reveals. Only the agent gets `steps`.
    """

    definition: Definition
    schema_hash: str
    ruling: Ruling
    guards: tuple[GuardVersion, ...] = ()
    preview_hash: str | None = None
    targets: Targets | None = None
    sent: Arguments | None = None
    original_arguments: Arguments | None = None
    original_targets: Targets | None = None
    sealed: tuple[str, ...] = ()
    tool_asks: bool | None = None
    is_rejected: bool = False
    shadow: Shadow | None = None
    aliases: tuple[str, ...] = ()
    place: str | None = None
    waiter: str | None = None
    collected: bool = False
    trace: str | None = None
    background: Background | None = None
    by: str | None = None
    expires_at: datetime | None = None
    revalidation: Revalidation | None = None
    was_paused: bool = False
    lease_until: datetime | None = None
    answers: tuple[ReplayedAnswer, ...] = ()
    steps: tuple[Step, ...] = ()
    rerunnable: bool = False
    is_result_kept: bool = False
    result_hash: str | None = None
    masked_hash: str | None = None
    settlement: Settlement | None = None
    erasure: str | None = None


class CallView(Record, frozen=True, kw_only=True):
    """One intended execution of a tool. `message` is the text to give the model.

    If a person changed the arguments, `editNotice` is the part of it that says so.
    """

    id: str
    state: State
    version: int
    tool_call_id: str | None
    chat_id: str | None
    agent: str
    agent_path: tuple[str, ...]
    tenant: str | None = None
    user: str | None
    name: str
    server: str | None
    origin: Origin
    submitted: bool
    waiting_for_worker: bool
    pause: Pause | None
    arguments: Arguments
    input_hash: str
    summary: str
    message: str
    edit_notice: str | None = None
    reason: str | None
    request: Request | None
    decisions: tuple[Decision, ...]
    run_id: str | None
    result: Any
    created_at: datetime
    started_at: datetime | None
    ended_at: datetime | None
    details: CallDetails


class Problem(Record, frozen=True, kw_only=True, omit_defaults=True):
    code: str
    message: str
    by: str | None = None  # in a conflict, who decided first
    field: int | str | None = None  # for the inbox's forms, the field that can't be read
    call_id: str | None = None  # in a conflict over a run, the call


def problem_of(code: str, message: str, error: Exception | None) -> Problem:
    facts = {name: getattr(error, name, None) for name in ("by", "field", "call_id")}
    return Problem(code=code, message=truncate(message), **facts)


class DecisionResult(Record, frozen=True, kw_only=True, omit_defaults=True):
    """What became of one decision: the `request` and its `state` now, or else an `error`.

    The state is `pending` if the approval was counted, and more are needed.
    """

    request_id: str
    state: RequestState | None = None
    request: Request | None = None
    error: Problem | None = None


class DecisionResults(Record, frozen=True, kw_only=True):
    results: list[DecisionResult]


def decision_result(request_id: str, result: Request | Error) -> DecisionResult:
    if isinstance(result, Request):
        return DecisionResult(request_id=request_id, state=result.state, request=result)
    return DecisionResult(request_id=request_id, error=problem_of(result.code, str(result), result))


def as_decided(request: Request, call: Call) -> Request:
    """A request as a card should show it: with the edited arguments, if an edit was approved."""
    is_latest = call.request is not None and call.request.id == request.id
    if not is_latest or request.state == "pending" or request.input_hash == call.input_hash:
        return request
    return replace(
        request,
        arguments=call.arguments,
        previous_arguments=request.arguments,
        summary=summary_of(call),
        details=None,  # the preview was of the unedited call
        previous_details=None,
    )


def call_view(call: Call, *, with_steps: bool = False) -> CallView:
    """A call for the HTTP API. Only its own agent gets `steps`, as they may hold a secret."""
    fields = asdict(call) | {
        "tool_call_id": call.key,
        "summary": summary_of(call),
        "message": for_model(call),
        "edit_notice": edit_notice(call),
        "result": None if call.result is None else json.loads(call.result),
        "is_result_kept": call.result is not None,
        "sealed": tuple(call.sealed),
        "steps": call.steps if with_steps else (),
    }
    fields["details"] = CallDetails(**_only(CallDetails, fields))
    return CallView(**_only(CallView, fields))


def call_of(view: CallView) -> Call:
    """The reverse of `call_view`. Fields that only the ledger itself needs are left blank."""
    result = storable(json.dumps(view.result, ensure_ascii=False))
    fields = asdict(view) | asdict(view.details)
    fields |= {
        "key": view.tool_call_id,
        "result": result if view.details.is_result_kept else None,
        "sealed": dict.fromkeys(view.details.sealed, ""),
    }
    return Call(fingerprint="", **_only(Call, fields))


def _only(kind: type[Record], fields: dict[str, Any]) -> dict[str, Any]:
    return {name: fields[name] for name in kind.__struct_fields__ if name in fields}
