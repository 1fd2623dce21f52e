"""An agent's side of a call: propose, claim, run and report. Each command is safe to send again."""

import json
import re
from typing import Annotated, Any

import msgspec
from fastapi import Header, Request
from msgspec import UNSET
from starlette.responses import Response

from sayso._contract import bodies
from sayso._contract.ledger import Inputs
from sayso._contract.views import CallView
from sayso._core import schemas
from sayso._core.errors import InvalidInput, RunConflict
from sayso._core.lifecycle.transitions import EXECUTING
from sayso._core.model.background import background_of, check_context
from sayso._core.model.call import Call, Definition, Question, State, Step
from sayso._core.model.commands import Claim, Proposal, Report, Run, ToolChecks
from sayso._core.model.decision import Ask
from sayso._core.values import (
    MAX_BYTES,
    check_name,
    check_tenant,
    check_text,
    digest,
    normalize,
    storable,
    truncate,
)
from sayso._core.wording.summary import check_template
from sayso._gate import results
from sayso._previews.details import details_of
from sayso._previews.kinds import Diff, Table
from sayso._system.ids import ID_LENGTH, new_id
from sayso.server._auth.body import FromBody
from sayso.server._auth.caller import Agent, Caller
from sayso.server.replies import json_reply

from .openapi import documented
from .shared import api_router, call_reply

router = api_router("Agents")

_TRACEPARENT = re.compile("00-[0-9a-f]{32}-[0-9a-f]{16}-[0-9a-f]{2}")

NewCall = FromBody[bodies.NewCall]


@router.post("/calls", **documented(CallView, bodies.NewCall))
def propose(
    request: Request,
    caller: Agent,
    given: NewCall,
    idempotency_key: Annotated[str | None, Header(max_length=200)] = None,
) -> Response:
    """Propose a call. With a `key` or an Idempotency-Key, sending it again finds the same call."""
    sender = [caller.name, *filter(None, [caller.tenant or given.tenant])]
    call_id = digest([*sender, idempotency_key])[:ID_LENGTH] if idempotency_key else None
    proposal = _proposal(request, caller, given, call_id)
    call = caller.ledger.calls.propose(proposal)
    if given.run_id and call.state in EXECUTING:
        return _reply_to_run(caller, call, given.run_id)
    return call_reply(caller, call)


@router.post("/calls/find", **documented(list[CallView], bodies.NewCall))
def find(request: Request, caller: Agent, given: NewCall) -> Response:
    """The call, if any, that was made with this key and these arguments. Nothing is recorded."""
    call = caller.ledger.calls.find(_proposal(request, caller, given))
    return call_reply(caller, [call] if call else [])


@router.post("/calls/judge", **documented(dict[str, bool], bodies.NewCall))
def judge(request: Request, caller: Agent, given: NewCall) -> Response:
    """Whether this call would be `allowed` without a person. Nothing is recorded."""
    return json_reply({"allowed": caller.ledger.calls.allows(_proposal(request, caller, given))})


@router.get("/calls/{call_id}/inputs", **documented(Inputs))
def inputs(caller: Agent, call_id: str) -> Response:
    """The call's arguments with their secrets revealed, until it ends."""
    return json_reply(caller.ledger.calls.inputs(caller.ledger.calls.get(call_id)))


@router.post("/calls/{call_id}/claim", **documented(CallView, bodies.ClaimBody))
def claim(caller: Agent, call_id: str, given: FromBody[bodies.ClaimBody]) -> Response:
    """Check an approved call again and take it. Run the tool only on a 200 with state `running`.

    The claim is safe to repeat if you choose its `runId` yourself.
    """
    call = caller.ledger.calls.get(call_id)
    _check_complete(given, call)
    run = Run(id=given.run_id or new_id(), lease=given.lease, forward=given.forward)
    arguments = call.arguments if given.arguments is UNSET else given.arguments
    review = _review(given, arguments, call)
    version = call.version if given.version is None else given.version
    command = Claim(
        version=version, review=review, run=run, waiter=given.waiter, check_only=given.check_only
    )
    after = caller.ledger.calls.claim(call, command)
    if given.check_only and after.state not in EXECUTING:
        return call_reply(caller, after)
    if after.state in EXECUTING and after.run_id == run.id:
        return call_reply(caller, after)
    if after.version == call.version or after.state in EXECUTING or after.result_hash:
        raise RunConflict(
            f"Call {call.id} is {after.state}, and this claim did not take it.", call_id=call.id
        )
    return call_reply(caller, after)


@router.post("/calls/{call_id}/renew", **documented(CallView, bodies.RenewBody))
def renew(caller: Agent, call_id: str, given: FromBody[bodies.RenewBody]) -> Response:
    """Extend a run's lease. If the lease runs out, the call's outcome is unknown."""
    call = caller.ledger.calls.renew(call_id, given.run_id, given.lease)
    return _reply_to_run(caller, call, given.run_id)


@router.post("/calls/{call_id}/ask", **documented(CallView, bodies.AskBody))
def ask(caller: Agent, call_id: str, given: FromBody[bodies.AskBody]) -> Response:
    """Ask in mid-run: `question` has a `message`, and perhaps `metadata` and a default `payload`.

    Once it is approved, claim the call again with the same `runId`.
    """
    try:
        question = msgspec.convert(given.question, Question)
    except msgspec.ValidationError as error:
        raise InvalidInput(f"question: {truncate(str(error), 300)}.") from None
    if not check_text(question.message, "The question's message"):
        raise InvalidInput("A question needs a message that says what is asked.")
    if question.payload is not None and question.payload_schema is None:
        shape = schemas.shape_of(normalize(question.payload, "payload", schemas.MAX_PAYLOAD))
        question = msgspec.structs.replace(question, payload_schema=shape, has_default=True)
    after = caller.ledger.calls.ask(call_id, given.run_id, question, given.refusal)
    if after.state is State.PENDING:
        return call_reply(caller, after)
    return _reply_to_run(caller, after, given.run_id)


@router.post("/calls/{call_id}/steps", **documented(CallView, bodies.StepBody))
def record_step(caller: Agent, call_id: str, given: FromBody[bodies.StepBody]) -> Response:
    """Note that a step begins or, with a `result` (JSON text) or an `error`, that it ended."""
    step = Step(name=given.name, result=_json_text(given.result), error=given.error)
    call = caller.ledger.calls.record_step(call_id, given.run_id, step)
    return call_reply(caller, call)


@router.post("/calls/{call_id}/finish", **documented(CallView, bodies.FinishBody))
def finish(caller: Agent, call_id: str, given: FromBody[bodies.FinishBody]) -> Response:
    """Report how a run ended."""
    if given.outcome is None and given.reason is not None:
        raise InvalidInput('A reason needs an outcome, such as "failed" or "unknown".')
    outcome = given.outcome or "succeeded"
    if given.result is not UNSET and outcome == "succeeded":
        report = results.success(given.run_id, given.result)
    else:
        report = Report(
            run_id=given.run_id,
            outcome=outcome,
            result=_json_text(given.result_text),
            result_hash=given.result_hash,
            reason=given.reason,
        )
    call = caller.ledger.calls.finish(call_id, report)
    return _reply_to_run(caller, call, given.run_id)


@router.post("/calls/{call_id}/collect", **documented(CallView, bodies.CollectBody))
def collect(caller: Agent, call_id: str, given: FromBody[bodies.CollectBody]) -> Response:
    """Say that a `waiter` has its final outcome, so that an identical call is a new one."""
    return call_reply(caller, caller.ledger.calls.collect(call_id, given.waiter))


def _check_complete(given: bodies.ClaimBody, call: Call) -> None:
    """Require the tool's description, or a changed tool could run on an old approval."""
    if given.tool is UNSET and (call.definition.version or call.definition.code):
        raise InvalidInput(
            "This call's tool has a version, so the claim must send `tool` as it is now, "
            "as the proposal did."
        )
    if given.guards is UNSET and call.guards:
        raise InvalidInput("This call has guards. Run them again, and send `guards` in the claim.")


def _reply_to_run(caller: Caller, call: Call, run_id: str) -> Response:
    """Reply 200 only to the run that holds the call, since a client may read 200 as "continue"."""
    if call.run_id != run_id:
        message = f"Call {call.id} is {call.state}, and that runId does not hold it."
        raise RunConflict(message, call_id=call.id)
    return call_reply(caller, call)


def _proposal(
    request: Request, caller: Caller, given: bodies.NewCall, call_id: str | None = None
) -> Proposal:
    for name in filter(None, (given.name, given.key, given.chat_id, given.user, given.server)):
        check_name(name, "Each name and key")
    review = _review(given, given.arguments, None)
    sent = given.arguments if given.sent is None else given.sent
    if review.input_schema and not review.invalid:
        try:
            schemas.check_either(review.input_schema, sent, review.arguments)
        except InvalidInput as error:
            review = msgspec.structs.replace(review, invalid=str(error))
    trace = given.trace or request.headers.get("traceparent", "")
    run = Run(id=given.run_id, lease=given.lease, forward=given.forward) if given.run_id else None
    return Proposal(
        name=given.name,
        sent=sent,
        review=review,
        agent=caller.name,
        agent_path=given.agent_path,
        tenant=given.tenant and check_tenant(given.tenant),
        user=given.user,
        chat_id=given.chat_id,
        key=given.key,
        server=given.server,
        origin=given.origin,
        waiter=None if given.key else given.waiter,
        place=given.place,
        submitted=given.submitted,
        trace=trace if _TRACEPARENT.fullmatch(trace) else None,
        background=background_of(check_context(given.context or {}), given.model_said),
        call_id=call_id,
        run=run,
    )


def _review(
    given: bodies.ToolChecksBody, arguments: dict[str, Any], call: Call | None
) -> ToolChecks:
    """Read a body's `ToolChecks`. At a claim, fields that it leaves out are taken from the call."""
    definition, shown = call.definition if call else Definition(), call and call.request
    if given.tool is not UNSET:
        definition = Definition(**msgspec.structs.asdict(given.tool))
        check_template(definition.summary or "", None)
    if given.input_schema is UNSET:
        schema = shown.input_schema if shown else None
        schema_hash = call.schema_hash if call else digest(None)
    else:
        schema, schema_hash = given.input_schema, digest(given.input_schema)
    preview, earlier = given.preview, shown.details if shown else None
    if given.raw_preview:
        secrets = [arguments[name] for name in definition.secret if name in arguments]
        preview = details_of(_previewed(given.raw_preview), secrets, earlier)
    asks = [given.ask] if isinstance(given.ask, Ask) else given.ask
    asks = asks if isinstance(asks, list) else []
    return ToolChecks(
        arguments=arguments,
        definition=definition,
        input_schema=schema,
        schema_hash=schema_hash,
        description=given.description,
        guards=(call.guards if call else ()) if given.guards is UNSET else given.guards,
        targets=(call.targets if call else None) if given.targets is UNSET else given.targets,
        invalid=given.invalid,
        rejection=given.rejection,
        ask=True if asks else given.ask if isinstance(given.ask, bool) else None,
        asks=tuple(asks),
        doubt=given.doubt,
        has_same_preview=call is not None and preview is UNSET,
        preview=earlier if preview is UNSET else preview,
    )


def _previewed(raw: bodies.RawPreview) -> Any:
    """What a Python tool's `preview` would have returned."""
    if sum(field is not UNSET for field in msgspec.structs.astuple(raw)) != 1:
        raise InvalidInput("rawPreview needs exactly one of text, json, table and diffs.")
    if raw.table is not UNSET:
        return Table(raw.table.rows, raw.table.columns)
    if raw.diffs is not UNSET:
        return [Diff(each.before, each.after, each.name) for each in raw.diffs]
    return raw.json if raw.text is UNSET else raw.text


def _json_text(text: str | None) -> str | None:
    if text is None:
        return None
    if len(text) > MAX_BYTES:
        raise InvalidInput(f"A result is kept only up to {MAX_BYTES >> 20} MB. Send its hash.")
    try:
        results.to_text(json.loads(text))
    except (ValueError, RecursionError):
        raise InvalidInput("A result's text must be JSON.") from None
    return storable(text)
