"""The tool node for a hand-built graph."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

from langchain_core.tools import BaseTool
from langgraph.errors import GraphInterrupt
from langgraph.prebuilt import ToolNode
from langgraph.prebuilt.tool_node import ToolCallRequest

from ..._core.errors import InvalidInput
from ..._gate.gate import Gate
from .._bridge import Bridge
from .._catalog import Declarations
from ._calls import Calls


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
            try:
                return calls.run(request, handler)
            except GraphInterrupt as interrupt:
                return interrupt

        async def arun(request: ToolCallRequest, handler: Any) -> Any:
            try:
                return await calls.arun(request, handler)
            except GraphInterrupt as interrupt:
                return interrupt

        super().__init__(functions, wrap_tool_call=run, awrap_tool_call=arun, **node_options)
        bridge.catalog.check_declarations(list(self.tools_by_name))

    def _combine_tool_outputs(self, outputs: list[Any], input_type: Any) -> Any:
        for output in outputs:
            if isinstance(output, GraphInterrupt):
                raise output
        return super()._combine_tool_outputs(outputs, input_type)
