"""The tool node for a hand-built graph."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any, Literal

from langchain_core.tools import BaseTool
from langgraph import prebuilt
from langgraph.errors import GraphInterrupt
from langgraph.prebuilt import ToolNode
from langgraph.prebuilt.tool_node import ToolCallRequest

from sayso._core.errors import InvalidInput
from sayso._gate.gate import Gate
from sayso.adapters._bridge import Bridge
from sayso.adapters._catalog import Declarations

from ._calls import Calls, last_reply, messages_of
from ._replies import broken_json

_BROKEN = "invalid_tool_call"


class SaysoToolNode(ToolNode):
    """A `ToolNode` whose calls go through the gate. See `SaysoMiddleware` for the options."""

    def __init__(
        self,
        gate: Gate,
        functions: Sequence[BaseTool | Callable[..., Any]],
        /,
        *,
        pause: bool = False,
        interrupt_on: Mapping[str, Any] | None = None,
        tools: Declarations | None = None,
        **node_options: Any,
    ) -> None:
        for option in node_options.keys() & {"wrap_tool_call", "awrap_tool_call"}:
            raise InvalidInput(f"SaysoToolNode sets {option} itself. Move your checks to guards.")
        bridge = Bridge(gate, pause, tools)
        calls = Calls(bridge, interrupt_on, node_options.get("messages_key", "messages"))

        # One node runs all of a turn's calls. An interrupt raised at once would cut off the
        # others midway, so it is kept until they have finished.
        def run(request: ToolCallRequest, handler: Any) -> Any:
            if _is_broken(request):
                return broken_json(request.tool_call)
            try:
                return calls.run(request, handler)
            except GraphInterrupt as interrupt:
                return interrupt

        async def arun(request: ToolCallRequest, handler: Any) -> Any:
            if _is_broken(request):
                return broken_json(request.tool_call)
            try:
                return await calls.arun(request, handler)
            except GraphInterrupt as interrupt:
                return interrupt

        super().__init__(functions, wrap_tool_call=run, awrap_tool_call=arun, **node_options)
        bridge.catalog.check_declarations(list(self.tools_by_name))

    def _parse_input(self, input: Any) -> Any:
        """Include the calls with broken JSON, which a `ToolNode` would leave unanswered."""
        calls, kind = super()._parse_input(input)
        if kind == "tool_calls":
            return calls, kind
        broken = _broken_in(messages_of(input, self._messages_key))
        return [*calls, *({**call, "args": {}, "type": _BROKEN} for call in broken)], kind

    def _combine_tool_outputs(self, outputs: list[Any], input_type: Any) -> Any:
        for output in outputs:
            if isinstance(output, GraphInterrupt):
                raise output
        return super()._combine_tool_outputs(outputs, input_type)


def tools_condition(state: Any, messages_key: str = "messages") -> Literal["tools", "__end__"]:
    """Like LangGraph's `tools_condition`, but it also routes broken calls to the tool node.

    The node then tells the model that its JSON was not valid.
    """
    if _broken_in(messages_of(state, messages_key)[-1:]):
        return "tools"
    return prebuilt.tools_condition(state, messages_key)


def _broken_in(messages: list[Any]) -> list[Any]:
    turn = last_reply(messages)
    return [call for call in turn.invalid_tool_calls if call["id"]] if turn else []


def _is_broken(request: ToolCallRequest) -> bool:
    kind: object = request.tool_call.get("type")
    return kind == _BROKEN
