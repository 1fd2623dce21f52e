"""The part that all adapters share: taking a call through the gate, and reporting how it ended."""

import contextlib
import dataclasses
from contextvars import ContextVar
from typing import Any, NamedTuple

from sayso._core.errors import CallError, Error, InvalidInput
from sayso._core.model.call import Call, Request, State
from sayso._core.model.commands import Report
from sayso._core.values import Arguments, hash_text, truncate
from sayso._gate import results
from sayso._gate.context import RunState
from sayso._gate.flow import Flow, Query
from sayso._gate.gate import Gate, runtime_of
from sayso._gate.leases import LeaseKeeper
from sayso._gate.outcome import Outcome, call_of
from sayso._gate.running.preapproved import Pass
from sayso._gate.running.runner import CallRunner, inputs_of
from sayso._gate.runtime import Scope
from sayso._gate.tools.tool import Tool

from ._catalog import Catalog, Declarations, FrameworkTool

MOST_REPAIRS = 3  # how often in a row a model is asked again after it sent only broken JSON


class ToolError(Exception):
    """The tool gave an error as its result. Raising this records the call as failed."""


class Intent(NamedTuple):
    """A tool call as the model made it. `arguments` may be JSON text."""

    tool: FrameworkTool
    arguments: Any
    key: str
    scope: Scope


class Result(NamedTuple):
    """How a call ended. If `held`, `error` and `refusal` are all None, the tool gave `value`."""

    value: Any = None  # as JSON data, if it ran earlier or elsewhere
    notice: str | None = None  # tells the model that a person edited the arguments
    held: Request | None = None  # the request that the framework should pause for
    error: BaseException | None = None  # what the tool raised, if it ran just now
    refusal: str | None = None  # tells the model why it gets no result


class Forwarded(NamedTuple):
    """A call whose approval has been spent. Its executor may run exactly `arguments`, once."""

    leases: LeaseKeeper
    runner: CallRunner
    call: Call
    arguments: Arguments

    def succeeded(self, value: Any) -> Flow[None]:
        keep = bool(self.call.request)
        return self._report(results.success(self.runner.run_id, value, keep=keep))

    def ended(self, outcome: Any, reason: str) -> Flow[None]:
        return self._report(results.ended(self.runner.run_id, outcome, reason))

    def _report(self, report: Report) -> Flow[None]:
        self.leases.drop(report.run_id)
        yield Query(lambda: self.leases.report(self.call, report), essential=True)


# The call whose tool is running now. An agent that starts inside that tool inherits its scope, even
# if that agent uses another gate.
_enclosing: ContextVar[Intent | None] = ContextVar("sayso_enclosing", default=None)


class Bridge:
    """An adapter's connection to its gate, with the adapter's options and its tools."""

    def __init__(
        self, gate: Gate, pause: bool, tools: Declarations | None, *, may_reenter: bool = False
    ) -> None:
        """If `may_reenter` is true, `tools` may declare a tool `resumable`."""
        if not isinstance(gate, Gate):
            raise InvalidInput(f"An adapter needs a sayso.Gate, not {type(gate).__name__}.")
        if not isinstance(pause, bool):
            raise InvalidInput("pause must be True or False.")
        self.pause = pause
        self.runtime = runtime_of(gate)
        self.catalog = Catalog(
            self.runtime, tools, {"name"} if may_reenter else {"name", "resumable"}
        )

    @property
    def is_nested(self) -> bool:
        return _enclosing.get() is not None

    def scope(
        self,
        agent: str | None,
        chat: str | None = None,
        user: str | None = None,
        tenant: str | None = None,
        *,
        said: str | None = None,
    ) -> Scope:
        """The chat, user and agent path of a call.

        `gate.scope` comes first, then the enclosing call, and last the framework's own `chat` and
        `user`. `said` is what the model wrote just before the call.
        """
        given, outer = self.runtime.scope.get(), _enclosing.get()
        path = given.agent_path
        if outer:
            chat, user = outer.scope.chat or chat, outer.scope.user or user
            tenant = outer.scope.tenant or tenant
            path, agent = outer.scope.agent_path, agent or outer.tool.name
        scope = Scope(
            agent_path=(*path, truncate(agent, 100)) if agent else path,
            context=given.context or (outer.scope.context if outer else None),
            model_said=said,
        )
        return scope.narrowed(
            given.user or user or None, given.chat or chat or None, given.tenant or tenant
        )

    def forwarder(self, tool: Tool, *, pause: bool, report_within: float) -> CallRunner:
        """A runner to pass to `forward`."""
        wait = 0 if pause else self.runtime.wait
        return self.runtime.forwarder(tool, wait, report_within=report_within, withdraws=not pause)

    def forward(self, runner: CallRunner, intent: Intent) -> Flow[Forwarded | Outcome]:
        """Take a call through the gate for someone else to execute. `runner` is a `forwarder`."""
        tool, arguments, key, scope = intent
        outcome = yield from runner.run_for_agent(tool.name, arguments, key, scope)
        call = call_of(outcome)
        if call.state is not State.FORWARDED and not runner.holds(call):
            return outcome
        inputs = yield from inputs_of(self.runtime.ledger, call)
        arguments = inputs.arguments
        if tool.gate_tool:  # a `gate.tool` validates its arguments itself, and must not do so twice
            arguments = tool.rebind(inputs.sent, arguments).values
        return Forwarded(self.runtime.leases, runner, call, arguments)

    def run(self, intent: Intent, *, pause: bool) -> Flow[Result]:
        """Take a call through the gate, and run its tool in this process if it may run."""
        passes: list[Pass] = []
        if intent.tool.gate_tool:
            intent = _with_preapproval(intent, passes)
        token = _enclosing.set(intent)
        tool, arguments, key, scope = intent
        runner = self.runtime.runner(tool, 0 if pause else self.runtime.wait, withdraws=not pause)
        try:
            outcome = yield from runner.run_for_agent(tool.name, arguments, key, scope)
        except Error as error:
            return Result(refusal=did_not_run(tool.name, error))
        finally:
            for each in passes:
                each.close()
            # If the garbage collector closes an unfinished flow, it does so in another context.
            with contextlib.suppress(ValueError):
                _enclosing.reset(token)
        return _result_of(outcome)


def enclosing_key() -> str | None:
    intent = _enclosing.get()
    return intent.key if intent else None


def _with_preapproval(intent: Intent, passes: list[Pass]) -> Intent:
    """Let the `gate.tool` that the framework will call run without asking a second time."""
    tool = intent.tool

    def body(values: dict[str, Any], state: RunState | None) -> Any:
        assert tool.gate_tool
        passes.append(
            Pass(tool.gate_tool, dict(values), lambda: _enclosing.get() is covering, state)
        )
        return tool.body(values, state)

    covering = intent._replace(tool=dataclasses.replace(tool, body=body))
    return covering


def key_of(call_id: str | None, *turn: object) -> str:
    """A call's key. Providers reuse ids, so it also covers what identifies the turn."""
    return f"{truncate(call_id or 'call', 200)}@{hash_text(repr((call_id, *turn)))[:16]}"


def did_not_run(name: str, error: Exception) -> str:
    return f"{truncate(name, 100)} did not run: {error}"


def broken_json_refusal(name: str) -> str:
    return f"{name} did not run: its arguments are not valid JSON. Send them again."


def request_info(request: Request) -> dict[str, Any]:
    """What to put in a framework's own pause. The request itself stays in the ledger."""
    return {
        "request_id": request.id,
        "call_id": request.call_id,
        "chat": request.chat_id,
        "name": request.name,
        "summary": request.summary,
    }


def refusal_of(outcome: Outcome) -> str:
    """Why a forwarded call may not run.

    The executor accepts only yes or no, so the result of an earlier run has to go in this text.
    """
    if outcome.state is State.SUCCEEDED:
        return f"This call already ran, and was not run again. Its result: {outcome.message}"
    return outcome.message


def _result_of(outcome: Outcome) -> Result:
    if outcome.state is State.PENDING:
        return Result(held=outcome.request, refusal=outcome.message)
    try:
        return Result(outcome.value, outcome.edit_notice)
    except CallError:
        return Result(refusal=outcome.message)
    except Exception as error:
        return Result(notice=outcome.edit_notice, error=error)
