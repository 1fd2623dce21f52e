"""Gating an agent from `create_agent`: the middleware, and the factory that adds it."""

import copy
import functools
import inspect
from collections.abc import Awaitable, Callable, Coroutine, Iterable, Mapping
from typing import Any, ParamSpec, TypeVar

from langchain.agents import create_agent
from langchain.agents.middleware import (
    AgentMiddleware,
    HumanInTheLoopMiddleware,
    ModelRequest,
    ModelResponse,
)
from langchain_core.messages import AIMessage, ToolMessage
from langgraph.prebuilt.tool_node import ToolCallRequest

from sayso._core.errors import InvalidInput
from sayso._gate.flow import Flow, Invoke, run_async, run_sync
from sayso._gate.gate import Gate
from sayso.adapters._bridge import MOST_REPAIRS, Bridge
from sayso.adapters._catalog import Declarations

from ._calls import Calls
from ._replies import Reply, broken_json

T = TypeVar("T")
P = ParamSpec("P")


class SaysoMiddleware(AgentMiddleware[Any, Any, Any]):
    """Gates every tool of an agent. It must be the last middleware that wraps tool calls.

    With `pause`, a held call interrupts the graph. `interrupt_on` is the same setting as in
    `HumanInTheLoopMiddleware`, which this replaces. `tools` maps a tool's name to options of
    `gate.tool`.
    """

    def __init__(
        self,
        gate: Gate,
        *,
        pause: bool = False,
        interrupt_on: Mapping[str, Any] | None = None,
        tools: Declarations | None = None,
    ) -> None:
        super().__init__()
        self._bridge = Bridge(gate, pause, tools)
        self._calls = Calls(self._bridge, interrupt_on)

    def wrap_tool_call(
        self, request: ToolCallRequest, handler: Callable[[ToolCallRequest], Reply]
    ) -> Reply:
        return self._calls.run(request, _innermost(handler))

    async def awrap_tool_call(
        self, request: ToolCallRequest, handler: Callable[[ToolCallRequest], Awaitable[Reply]]
    ) -> Reply:
        return await self._calls.arun(request, _innermost(handler))

    def wrap_model_call(
        self, request: ModelRequest[Any], handler: Callable[[ModelRequest[Any]], ModelResponse[Any]]
    ) -> ModelResponse[Any]:
        return run_sync(self._call_model(request, handler))

    # This is not `async def`, because LangSmith would then switch threads twice in every turn, even
    # with tracing off.
    def awrap_model_call(
        self,
        request: ModelRequest[Any],
        handler: Callable[[ModelRequest[Any]], Awaitable[ModelResponse[Any]]],
    ) -> Coroutine[Any, Any, ModelResponse[Any]]:
        return run_async(self._call_model(request, handler))

    def _attach(self, tools: Iterable[Any], earlier: list[Any]) -> None:
        """Learn the agent's tools and its earlier middleware, which only `gate_factory` sees."""
        self._warn_of_ungated(tools)
        self._calls.earlier = earlier

    def _warn_of_ungated(self, tools: Iterable[Any]) -> None:
        self._bridge.catalog.cannot_gate(_name_of(tool) for tool in tools if isinstance(tool, dict))

    def _call_model(
        self, request: ModelRequest[Any], handler: Callable[[ModelRequest[Any]], Any]
    ) -> Flow[ModelResponse[Any]]:
        """Call the model, and again if its calls all have broken JSON.

        The agent would otherwise take that turn for the final answer.
        """
        self._warn_of_ungated(request.tools)
        broken: list[Any] = []
        response: ModelResponse[Any] = yield Invoke(lambda: handler(request))
        for _ in range(MOST_REPAIRS):
            if not (errors := _errors_for(response.result[-1])):
                break
            broken += [*response.result, *errors]
            again = request.override(messages=[*request.messages, *broken])
            response = yield Invoke(functools.partial(handler, again))
        response.result[:0] = broken
        return response


def _innermost(handler: Callable[[ToolCallRequest], T]) -> Callable[[ToolCallRequest], T]:
    """Return `handler`, after checking that no later middleware stands before the tool.

    The tool node's own handler comes from LangGraph, while a link to middleware comes from
    LangChain.
    """
    if getattr(handler, "__module__", None) == create_agent.__module__:
        raise InvalidInput(
            "List SaysoMiddleware last. Middleware after it could change a call that was already "
            "approved, or run it twice."
        )
    return handler


def _name_of(tool: dict[str, Any]) -> str:
    return str(tool.get("name") or tool.get("type") or next(iter(tool), "a tool"))


def _errors_for(message: Any) -> list[ToolMessage]:
    if not isinstance(message, AIMessage) or message.tool_calls:
        return []
    return [broken_json(call) for call in message.invalid_tool_calls if call["id"]]


def gate_factory(
    factory: Callable[P, T], gate: Gate, *, pause: bool = False, tools: Declarations | None = None
) -> Callable[P, T]:
    """Wrap `create_agent` so that it makes gated agents.

    Use it as `create_agent = gate_factory(create_agent, gate)`. Each agent gets a `SaysoMiddleware`
    as its last middleware, which takes over the `interrupt_on` of any `HumanInTheLoopMiddleware`.
    Sayso also warns about the tools that it can't gate.
    """
    if not callable(factory) or "middleware" not in inspect.signature(factory).parameters:
        raise InvalidInput("gate_factory takes create_agent itself, and a gate.")
    SaysoMiddleware(gate, pause=pause, tools=tools)  # report a mistake in the options now

    @functools.wraps(factory)
    def create(*args: P.args, **kwargs: P.kwargs) -> T:
        given = inspect.signature(factory).bind(*args, **kwargs)
        flags: dict[str, Any] = {}
        kept = [_without_flags(each, flags) for each in given.arguments.get("middleware", ())]
        ours = SaysoMiddleware(gate, pause=pause, interrupt_on=flags, tools=tools)
        earlier = [*filter(None, kept)]
        ours._attach(given.arguments.get("tools") or (), earlier)  # noqa: SLF001 (not public)
        given.arguments["middleware"] = [*earlier, ours]
        return factory(*given.args, **given.kwargs)

    return create


def _without_flags(middleware: Any, flags: dict[str, Any]) -> Any:
    """Move a `HumanInTheLoopMiddleware`'s settings into `flags`, and return what is left of it.

    It keeps a tool that can't be approved, or that is in `flags` already.
    """
    if isinstance(middleware, SaysoMiddleware):
        raise InvalidInput("gate_factory adds a SaysoMiddleware itself. Remove yours.")
    if type(middleware) is not HumanInTheLoopMiddleware:
        return middleware
    rest = copy.copy(middleware)
    rest.interrupt_on = {}
    for name, setting in middleware.interrupt_on.items():
        moves = "approve" in setting["allowed_decisions"] and name not in flags
        (flags if moves else rest.interrupt_on)[name] = setting
    return rest if rest.interrupt_on else None
