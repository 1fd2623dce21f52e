"""What every adapter does with a call: take it through the gate, and say what came of it."""

import contextlib
import functools
from contextvars import ContextVar
from typing import Any, NamedTuple

from sayso._core.errors import CallError, Error, InvalidInput
from sayso._core.lifecycle.transitions import WAITING
from sayso._core.model.call import Call, Request, State
from sayso._core.model.decision import Decision
from sayso._core.values import hash_text, truncate
from sayso._gate.context import AsyncContext
from sayso._gate.flow import Flow, Query, query
from sayso._gate.gate import Gate
from sayso._gate.outcome import Outcome
from sayso._gate.running.preapproved import Pass
from sayso._gate.running.runner import CallRunner
from sayso._gate.runtime import Scope
from sayso._gate.tools.tool import Tool

from ._catalog import Catalog, Declarations, FrameworkTool


class Intent(NamedTuple):
    """A call as the model made it. `arguments` may be JSON text."""

    tool: FrameworkTool
    arguments: Any
    key: str
    scope: Scope


class Result(NamedTuple):
    """With none of `held`, `error` and `refusal`, the tool ran and gave `value`."""

    value: Any = None  # as JSON data, if it ran earlier or elsewhere
    notice: str | None = None  # that a person edited the arguments
    held: Request | None = None  # the framework should pause
    error: BaseException | None = None  # what the tool raised, here and now
    refusal: str | None = None  # for the model: what ran and what did not


# The tool that is running, which an agent started inside it belongs to, whatever its gate.
_enclosing: ContextVar[Intent | None] = ContextVar("sayso_enclosing", default=None)


class Bridge:
    def __init__(
        self, gate: Gate, pause: bool, tools: Declarations | None, *, may_reenter: bool = False
    ) -> None:
        """With `may_reenter`, `tools` may declare a tool `resumable`."""
        if not isinstance(gate, Gate):
            raise InvalidInput(f"An adapter needs a sayso.Gate, not {type(gate).__name__}.")
        if not isinstance(pause, bool):
            raise InvalidInput("pause must be True or False.")
        self.pause = pause
        self.catalog = Catalog(gate, tools, {"name"} if may_reenter else {"name", "resumable"})
        self.session = gate._session
        self._wait = gate._wait

    @property
    def is_nested(self) -> bool:
        return _enclosing.get() is not None

    def scope(self, agent: str | None, chat: str | None = None, user: str | None = None) -> Scope:
        """`gate.scope` and an enclosing call outrank the framework's own chat and user."""
        given, outer = self.session.scope.get(), _enclosing.get()
        path = given.agent_path
        if outer:
            chat, user, path = (
                outer.scope.chat or chat,
                outer.scope.user or user,
                outer.scope.agent_path,
            )
            agent = agent or outer.tool.name
        scope = Scope(agent_path=(*path, truncate(agent, 100)) if agent else path)
        return scope.narrowed(given.user or user or None, given.chat or chat or None)

    def attempt(self, tool: Tool, *, pause: bool, forward: float | None = None) -> CallRunner:
        wait = 0 if pause else self._wait
        # A forwarded call can't ask, so one whose tool may do so counts as running.
        hands_over = forward is not None and tool.takes_context
        return CallRunner(
            self.session,
            lambda _: tool,
            wait,
            forward=None if hands_over else forward,
            hands_over=hands_over,
            withdraws=not pause,
        )

    def run(self, intent: Intent, *, pause: bool) -> Flow[Result]:
        passes: list[Pass] = []
        if intent.tool.own:
            intent = _with_pass(intent, passes)
        token = _enclosing.set(intent)
        try:
            outcome = yield from self.follow(self.attempt(intent.tool, pause=pause), intent, pause)
        except Error as error:
            return Result(refusal=stopped_by(intent.tool.name, error))
        finally:
            for each in passes:
                each.close()
            # A flow that is collected unfinished is closed in some other context.
            with contextlib.suppress(ValueError):
                _enclosing.reset(token)
        return _result_of(outcome)

    def follow(self, attempt: CallRunner, intent: Intent, pause: bool) -> Flow[Outcome]:
        """Until the call is over, or is held and the framework can pause."""
        tool, arguments, key, scope = intent
        call = yield from attempt.propose(tool.name, arguments, key, scope, claims=True)
        try:
            while True:
                outcome = yield from attempt.resume(call)
                call = outcome._call
                # No framework wakes when the stop switch is lifted or the policy file is mended.
                is_stopped = pause and attempt.is_stopped(call)
                if not is_stopped and (not call.lease_until or call.run_id == attempt.run_id):
                    break
                call = yield from attempt.outlast(call)  # or one saved state was resumed twice
        except GeneratorExit:
            raise
        except BaseException:
            with contextlib.suppress(Error):
                yield Query(functools.partial(attempt.withdraw, call), essential=True)
            raise
        if call.state in WAITING and not pause and not _is_left(call):
            # The model is about to get its one result, so a later yes could never be used.
            reason = "it was not approved while the agent waited"
            return Outcome((yield from query(attempt.withdraw, call, reason)))
        return outcome


def enclosing_key() -> str | None:
    intent = _enclosing.get()
    return intent.key if intent else None


def _with_pass(intent: Intent, passes: list[Pass]) -> Intent:
    """The framework will call the `gate.tool`, which must then run as part of this call."""
    tool = intent.tool

    def body(values: dict[str, Any], context: Any) -> Any:
        assert tool.own
        entry = context and context._entry
        passes.append(Pass(tool.own, dict(values), lambda: _enclosing.get() is covering, entry))
        return tool.body(values, context)

    covering = intent._replace(tool=tool.but(body=body))
    return covering


def key_of(call_id: str | None, *turn: object) -> str:
    """Providers reuse ids, so a key also holds what tells one turn and branch from the next."""
    return f"{truncate(call_id or 'call', 200)}@{hash_text(repr((call_id, *turn)))[:16]}"


def stopped_by(name: str, error: Exception) -> str:
    return f"{truncate(name, 100)} did not run: {error}"


def shown(request: Request) -> dict[str, Any]:
    """What a framework's own pause carries. The request itself stays in the ledger."""
    return {
        "request_id": request.id,
        "call_id": request.call_id,
        "chat": request.chat_id,
        "name": request.name,
        "summary": request.summary,
    }


def was_approved(context: AsyncContext) -> bool:
    """By a person, rather than allowed by the policy."""
    return context._entry.call.request is not None


def last_answer(context: AsyncContext) -> Decision | None:
    answers = context._entry.call.answers
    return answers[-1].decision if answers else None


def _is_left(call: Call) -> bool:
    """Its tool was left because something inside it paused, and the framework will be back."""
    return call.state is State.APPROVED and call.started_at is not None


def _result_of(outcome: Outcome) -> Result:
    if outcome.state is State.PENDING:
        return Result(held=outcome.request, refusal=outcome.message)
    try:
        return Result(outcome.value, outcome.edit_notice)
    except CallError:
        return Result(refusal=outcome.message)
    except Exception as error:
        return Result(notice=outcome.edit_notice, error=error)
