"""The worker's side. Every try names the same call, and the ledger lets only one try run it."""

import asyncio
import contextlib
import dataclasses
import json
from collections.abc import Iterator

from temporalio import activity
from temporalio.exceptions import ApplicationError, ApplicationErrorCategory

from sayso._core.errors import Conflict, InvalidInput, NotFound, OutcomeUnknown
from sayso._core.lifecycle.transitions import EXECUTING, WAITING
from sayso._core.model.call import Call, State
from sayso._core.values import check_name, normalize_arguments, parse, truncate
from sayso._gate import outcome as gated
from sayso._gate.flow import Flow, query, run_async
from sayso._gate.gate import Gate, runtime_of
from sayso._gate.running.runner import CallRunner
from sayso._gate.runtime import Scope, checked_call

from ._workflow import ARGUMENTS, LARGEST_PAYLOAD, RUN, WITHDRAW, Intent, Outcome

_LARGEST_RESULT = 100_000  # characters


class Activities:
    def __init__(self, gate: Gate) -> None:
        if not isinstance(gate, Gate):
            raise InvalidInput(f"activities takes a sayso.Gate, not a {type(gate).__name__}.")
        self._runtime = runtime_of(gate)

    @activity.defn(name=RUN)
    async def run(self, intent: Intent) -> Outcome:
        info = activity.info()
        known = list(info.heartbeat_details[:1])  # the call's id, once a try has learnt it
        pulse = info.heartbeat_timeout.total_seconds() / 3 if info.heartbeat_timeout else None
        work = asyncio.create_task(self._try(intent, known))
        while not work.done():
            # Ignore cancellation, since stopping a tool midway would leave its outcome unknown.
            with contextlib.suppress(asyncio.CancelledError):
                await asyncio.wait([work], timeout=pulse)
            activity.heartbeat(*known)
        with _no_retry_for_mistakes():
            outcome = work.result()
        if outcome is None:
            message = (
                f"The ledger no longer has call {known[0]}, as after a restore from a backup. "
                "It may have run, so check before you try again."
            )
            return Outcome(State.UNKNOWN.value, known[0], message, error=OutcomeUnknown.__name__)
        if outcome.state in WAITING | EXECUTING:
            raise _pending(outcome.message)
        return _for_the_workflow(gated.call_of(outcome))

    @activity.defn(name=WITHDRAW)
    async def withdraw(self, intent: Intent) -> None:
        with _no_retry_for_mistakes():
            await run_async(self._withdraw(await _with_arguments(intent)))

    async def _try(self, intent: Intent, known: list[str]) -> gated.Outcome | None:
        return await run_async(
            self._advance(intent if known else await _with_arguments(intent), known)
        )

    def _advance(self, intent: Intent, known: list[str]) -> Flow[gated.Outcome | None]:
        runner = self._runtime.runner()
        if known:
            try:
                call = yield from query(self._runtime.ledger.calls.get, known[0])
            except NotFound:
                return None  # the ledger lost it, and proposing it again could run it twice
        else:
            call = yield from self._call_for(runner, intent, claims=True)
            known.append(call.id)
        return (yield from runner.resume(call))

    def _withdraw(self, intent: Intent) -> Flow[None]:
        """Cancel the call. If it does not exist yet, make it first, so that no late try can."""
        runner = self._runtime.runner(withdraws=True)
        call = yield from self._call_for(runner, intent, claims=False)
        yield from query(self._runtime.withdraw, call, "its workflow was cancelled")

    def _call_for(self, runner: CallRunner, intent: Intent, *, claims: bool) -> Flow[Call]:
        name, args, _ = checked_call(intent.name, intent.args, None)
        key = check_name(intent.key, "key")
        scope = Scope().narrowed(intent.user, intent.chat, intent.tenant)
        # Another worker that has the tool may have made this call. Answering "no such tool" would
        # then be wrong.
        if name not in self._runtime.tools and (
            made := (yield from query(self._made, intent, args))
        ):
            return made
        return (yield from runner.propose(name, args, key, scope, claims=claims))

    def _made(self, intent: Intent, args: object) -> Call | None:
        """The call that another worker has made for this intent, if any."""
        other = self._latest_under_key(intent)
        if other is None:
            return None
        sent = normalize_arguments(parse(args or "{}", "arguments") if type(args) is str else args)
        scope = Scope(other.user, other.chat_id, tenant=other.tenant)
        find = self._runtime.find_call
        if same := find(other.name, other.server, other.definition, sent, other.key, scope):
            return same
        raise _pending(
            f"The key {intent.key!r} has a call with other arguments. Only a worker that has "
            f"{intent.name} can replace that."
        )

    def _latest_under_key(self, intent: Intent) -> Call | None:
        wanted = (intent.key, intent.name, intent.user)
        for call in self._runtime.ledger.within(intent.tenant).calls.list(
            chat=intent.chat, limit=None
        ):
            scope = Scope(tenant=intent.tenant)
            is_ours = self._runtime.owns(call) and self._runtime.is_in_tenant(call, scope)
            if is_ours and call.aliases and (call.key, call.name, call.user) == wanted:
                return call
        return None


async def _with_arguments(intent: Intent) -> Intent:
    if intent.ticket is None:  # it was scheduled with its arguments
        return intent
    info = activity.info()
    assert info.workflow_id
    caller = activity.client().get_workflow_handle(info.workflow_id, run_id=info.workflow_run_id)
    return dataclasses.replace(intent, args=await caller.query(ARGUMENTS, intent.ticket))


def _pending(message: str) -> ApplicationError:
    return ApplicationError(message, type="Pending", category=ApplicationErrorCategory.BENIGN)


@contextlib.contextmanager
def _no_retry_for_mistakes() -> Iterator[None]:
    try:
        yield
    except (Conflict, InvalidInput) as error:
        raise ApplicationError(str(error), type=type(error).__name__, non_retryable=True) from error


def _for_the_workflow(call: Call) -> Outcome:
    """Build the outcome from the ledger's record alone, so that every try returns the same."""
    outcome = gated.Outcome(call)
    state, message = call.state.value, truncate(outcome.message, _LARGEST_RESULT)
    if call.state is not State.SUCCEEDED:
        return Outcome(state, call.id, message, error=type(gated.error_of(call)).__name__)
    whole = Outcome(state, call.id, message, outcome.value)
    # Temporal's JSON takes up to twelve bytes for a character, and the message repeats the result.
    if (
        len(call.result or "") <= _LARGEST_RESULT
        and len(json.dumps(vars(whole))) <= LARGEST_PAYLOAD
    ):
        return whole
    message = (
        f"{call.name} ran, but its result is too large for a workflow's history. "
        f"In an activity, gate.resume({call.id!r}).value gives it."
    )
    return Outcome(state, call.id, message, error="ResultTooLarge")
