"""The middleware for `create_agent`."""

import functools
from collections.abc import Awaitable, Callable, Mapping
from typing import Any

from langchain.agents.middleware import AgentMiddleware, ModelRequest, ModelResponse
from langchain_core.messages import AIMessage, ToolMessage
from langgraph.prebuilt.tool_node import ToolCallRequest

from ..._gate.effects import Flow, Invoke, adrive, drive
from ..._gate.gate import Gate
from .._bridge import Bridge
from .._catalog import Declarations
from ._calls import Calls
from ._replies import Reply

_REPAIRS = 3


class SaysoMiddleware(AgentMiddleware[Any, Any, Any]):
    """Gates every tool of an agent. List it last, so that it sees the arguments that would run.

    With `pause`, a held call interrupts the graph. `interrupt_on` is the setting of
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
        return self._calls.run(request, handler)

    async def awrap_tool_call(
        self, request: ToolCallRequest, handler: Callable[[ToolCallRequest], Awaitable[Reply]]
    ) -> Reply:
        return await self._calls.arun(request, handler)

    def wrap_model_call(
        self, request: ModelRequest[Any], handler: Callable[[ModelRequest[Any]], ModelResponse[Any]]
    ) -> ModelResponse[Any]:
        return drive(self._call_model(request, handler))

    async def awrap_model_call(
        self,
        request: ModelRequest[Any],
        handler: Callable[[ModelRequest[Any]], Awaitable[ModelResponse[Any]]],
    ) -> ModelResponse[Any]:
        return await adrive(self._call_model(request, handler))

    def _call_model(
        self, request: ModelRequest[Any], handler: Callable[[ModelRequest[Any]], Any]
    ) -> Flow[ModelResponse[Any]]:
        """The agent would take a turn of nothing but broken JSON for the final answer."""
        hosted = (tool for tool in request.tools if isinstance(tool, dict))
        self._bridge.catalog.cannot_gate(map(_name_of, hosted))
        broken: list[Any] = []
        response: ModelResponse[Any] = yield Invoke(lambda: handler(request))
        for _ in range(_REPAIRS):
            if not (errors := _errors_for(response.result[-1])):
                break
            broken += [*response.result, *errors]
            again = request.override(messages=[*request.messages, *broken])
            response = yield Invoke(functools.partial(handler, again))
        response.result[:0] = broken
        return response


def _name_of(tool: dict[str, Any]) -> str:
    return str(tool.get("name") or tool.get("type") or next(iter(tool), "a tool"))


def _errors_for(message: Any) -> list[ToolMessage]:
    if not isinstance(message, AIMessage) or message.tool_calls:
        return []
    return [
        ToolMessage(
            f"{call['name']} did not run: its arguments are not valid JSON. Send them again.",
            name=call["name"],
            tool_call_id=call["id"],
            status="error",
        )
        for call in message.invalid_tool_calls
        if call["id"]
    ]
