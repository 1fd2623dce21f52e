"""Taking LangGraph's tool calls through the gate."""

import contextlib
import functools
from collections.abc import Awaitable, Callable, Iterator, Mapping, Sequence
from typing import Any

from langchain.agents.middleware import AgentMiddleware
from langchain_core.messages import AIMessage
from langchain_core.tools import BaseTool
from langgraph.errors import GraphInterrupt, ParentCommand
from langgraph.prebuilt.tool_node import ToolCallRequest
from langgraph.types import interrupt

from sayso._core.errors import InvalidInput, OutcomeUnknown
from sayso._gate.flow import run_async, run_sync
from sayso._gate.running.execution import Paused
from sayso._gate.tools.guards import ToolCall
from sayso._system.ids import new_id
from sayso.adapters._arguments import Validated, both_forms, sent_form
from sayso.adapters._bridge import Bridge, Intent, Result, ToolError, key_of, request_info
from sayso.adapters._catalog import Flag
from sayso.adapters._edits import HandlerCalled, Verdict, astop, stop

from . import _tools
from ._replies import Reply, Stored, refusal, restored, with_notice


class Calls:
    """Gates the calls of one middleware or one tool node."""

    def __init__(
        self, bridge: Bridge, interrupt_on: Mapping[str, Any] | None, messages_key: str = "messages"
    ) -> None:
        self._bridge = bridge
        self._interrupt_on = dict(interrupt_on or {})
        self._messages_key = messages_key
        self._signatures: dict[str, _tools.Signature] = {}
        self.earlier: Sequence[Any] = ()  # the middleware before Sayso's, if that is known
        for name, setting in self._interrupt_on.items():
            if not isinstance(setting, bool | Mapping):
                raise InvalidInput(f"interrupt_on[{name!r}] must be True, False or a dict.")
            if isinstance(setting, Mapping) and "approve" not in setting.get(
                "allowed_decisions", ["approve"]
            ):
                raise InvalidInput(
                    f"interrupt_on[{name!r}] does not allow approving, so Sayso can't ask about "
                    "it. Leave that tool to HumanInTheLoopMiddleware."
                )

    def run(self, request: ToolCallRequest, handler: Callable[[ToolCallRequest], Reply]) -> Reply:
        execution = _Execution(request)

        def body(values: dict[str, Any], context: None) -> Stored:
            with execution.watching(values) as approved:
                execution.reply = handler(approved)
            return execution.stored()

        intent = self._intent(request, body, is_async=False)
        return execution.answer(run_sync(self._bridge.run(intent, pause=self._bridge.pause)))

    async def arun(
        self, request: ToolCallRequest, handler: Callable[[ToolCallRequest], Awaitable[Reply]]
    ) -> Reply:
        execution = _Execution(request)

        async def body(values: dict[str, Any], context: None) -> Stored:
            with execution.watching(values) as approved:
                execution.reply = await handler(approved)
            return execution.stored()

        intent = self._intent(request, body, is_async=True)
        return execution.answer(await run_async(self._bridge.run(intent, pause=self._bridge.pause)))

    def _intent(self, request: ToolCallRequest, body: Any, *, is_async: bool) -> Intent:
        call, config = request.tool_call, request.runtime.config
        configurable = config.get("configurable", {})
        if self._bridge.pause and not configurable.get("__pregel_checkpointer"):
            raise InvalidInput("pause=True needs a checkpointer. Give the agent or graph one.")
        setting = self._interrupt_on.get(call["name"])
        decisions = setting.get("allowed_decisions") if isinstance(setting, Mapping) else None
        signature = request.tool and self._signature_of(request.tool)
        validate = None
        if signature and signature.validates:
            validate = functools.partial(signature.validate, request)
        check = _arecheck if is_async else _recheck
        tool = self._bridge.catalog.tool(
            call["name"] or "unnamed",
            signature.schema if signature else None,
            request.tool.description if request.tool else None,
            closed=signature.is_closed if signature else False,
            functions=_tools.functions_of(request.tool),
            aliases=signature.aliases if signature else None,
            editable=decisions is None or "edit" in decisions,
        ).for_call(
            body,
            flag=_flag(setting, request),
            validate=validate,
            recheck=lambda args: check(self.earlier, _with_arguments(request, sent_form(args))),
            is_async=is_async,
        )
        arguments: Any = call["args"]
        if request.tool is None:
            # Refuse it, or later middleware could supply a tool and run it without approval.
            arguments = InvalidInput("there is no such tool.")
        thread = configurable.get("thread_id")
        agent = config.get("metadata", {}).get("lc_agent_name")
        messages = messages_of(request.state, self._messages_key)
        said = str(reply.text) if (reply := last_reply(messages)) else None
        scope = self._bridge.scope(agent, None if thread is None else str(thread), said=said)
        return Intent(tool, arguments, key_of(call["id"], *self._turn(request, messages)), scope)

    def _turn(self, request: ToolCallRequest, messages: list[Any]) -> tuple[object, ...]:
        """Identify the call's turn by its message, which survives a replay or a fork."""
        task = request.runtime.execution_info
        for back, message in enumerate(reversed(messages)):
            if isinstance(message, AIMessage) and message.id:
                if request.tool_call in message.tool_calls:
                    position = message.tool_calls.index(request.tool_call)
                    return message.id, len(messages) - back, position
                if request.tool_call["id"] in (each["id"] for each in message.tool_calls):
                    return message.id, len(messages) - back
                break
        return (task.task_id if task else new_id(),)

    def _signature_of(self, tool: BaseTool) -> _tools.Signature:
        known = self._signatures.get(tool.name)
        if known is None or known.tool is not tool:
            known = self._signatures[tool.name] = _tools.Signature(tool, self._messages_key)
        return known


class _Execution:
    """Runs one call's tool, remembers what it did, and turns the gate's result into a reply."""

    def __init__(self, request: ToolCallRequest) -> None:
        self._request, self._call = request, request.tool_call
        self._lost: list[OutcomeUnknown] = []
        self._signal: GraphInterrupt | ParentCommand | None = None
        self.reply: Reply | None = None

    @contextlib.contextmanager
    def watching(self, values: dict[str, Any]) -> Iterator[ToolCallRequest]:
        """Yield a request that runs the tool on exactly these values, and catch its interrupts."""
        tool, waiting = self._request.tool, []
        assert tool
        if isinstance(values, Validated):
            tool, waiting = _tools.without_validation(tool), [values.native]
        elif _tools.is_mcp(tool):
            tool = _tools.noting_lost_replies(tool, self._lost)
        token = _tools.approved_values.set(waiting)
        try:
            yield _with_arguments(self._request, sent_form(values)).override(tool=tool)
        except GraphInterrupt as signal:
            self._signal = signal
            raise Paused("the graph was interrupted inside it") from None
        except ParentCommand as signal:
            self._signal, self.reply = signal, signal.args[0]
        finally:
            _tools.approved_values.reset(token)
            if self._lost:
                raise self._lost[0]

    def stored(self) -> Stored:
        if getattr(self.reply, "status", None) == "error":
            raise ToolError(getattr(self.reply, "text", ""))
        return Stored(self.reply)

    def answer(self, result: Result) -> Reply:
        if self._signal:
            raise self._signal
        while result.held:  # ignore resume values, since only the ledger decides
            interrupt({"sayso": request_info(result.held)})
        if result.refusal:
            return refusal(self._call, result.refusal)
        if result.error and self.reply is None:
            raise result.error
        reply = restored(self._call, result.value) if self.reply is None else self.reply
        return with_notice(reply, self._call, result.notice) if result.notice else reply


def messages_of(state: Any, key: str) -> list[Any]:
    """The messages in a graph's state, which may be a list, a mapping or an object."""
    if isinstance(state, list):
        return state
    found = state.get(key) if isinstance(state, Mapping) else getattr(state, key, None)
    return list(found) if isinstance(found, Sequence) else []


def last_reply(messages: list[Any]) -> AIMessage | None:
    return next((each for each in reversed(messages) if isinstance(each, AIMessage)), None)


def _with_arguments(request: ToolCallRequest, values: dict[str, Any]) -> ToolCallRequest:
    return request.override(tool_call={**request.tool_call, "args": values})


def _flag(setting: Any, request: ToolCallRequest) -> Flag:
    if not isinstance(setting, Mapping):
        return None if setting is None else bool(setting)
    if (when := setting.get("when")) is None:
        return True

    def asks(call: ToolCall) -> Any:
        answers = [when(_with_arguments(request, args)) for args in both_forms(call.args)]
        return next((each for each in answers if each is not False), False)

    return asks


def _recheck(middleware: Sequence[Any], request: ToolCallRequest) -> Verdict:
    """Show an edited call to the earlier middleware, which has seen only the original."""
    for wrap in _hooks(middleware, "wrap_tool_call"):
        try:
            return _text_of(wrap(request, stop))
        except HandlerCalled as called:
            request = called.given
    return request.tool_call["args"]


async def _arecheck(middleware: Sequence[Any], request: ToolCallRequest) -> Verdict:
    for wrap in _hooks(middleware, "awrap_tool_call"):
        try:
            return _text_of(await wrap(request, astop))
        except HandlerCalled as called:
            request = called.given
    return request.tool_call["args"]


def _hooks(middleware: Sequence[Any], name: str) -> list[Any]:
    default = getattr(AgentMiddleware, name)
    return [getattr(each, name) for each in middleware if getattr(type(each), name) is not default]


def _text_of(reply: Any) -> str:
    return str(getattr(reply, "text", "middleware answered in place of the tool"))
