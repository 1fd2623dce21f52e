"""The capability, and the toolset wrapper through which it sees every call."""

import dataclasses
import functools
from collections.abc import Iterable
from typing import Any

from pydantic_ai import (
    AgentRunResult,
    DeferredToolRequests,
    DeferredToolResults,
    RunContext,
    SkipModelRequest,
)
from pydantic_ai.capabilities import AbstractCapability, CapabilityOrdering
from pydantic_ai.models import ModelRequestContext
from pydantic_ai.toolsets import AbstractToolset, ExternalToolset, ToolsetTool, WrapperToolset

from sayso._gate.gate import Gate
from sayso.adapters._bridge import Bridge
from sayso.adapters._catalog import Declarations

from ._calls import GatedCall, validate_only
from ._replay import Replay

_OUTSIDE = "it runs outside the agent"


class SaysoCapability(AbstractCapability[Any]):
    """Gates every tool of an agent: `Agent(..., capabilities=[SaysoCapability(gate)])`.

    With `pause`, a held call ends the run with `DeferredToolRequests`, which must be among the
    agent's output types. `tools` maps a tool's name to options of `gate.tool`. An agent inside a
    tool can pause only if that tool is declared `resumable`.
    """

    def __init__(
        self, gate: Gate, *, pause: bool = False, tools: Declarations | None = None
    ) -> None:
        self._bridge = Bridge(gate, pause, tools, may_reenter=True)

    @classmethod
    def get_serialization_name(cls) -> None:
        return None  # a gate can't be written into an agent's spec

    def get_ordering(self) -> CapabilityOrdering:
        return CapabilityOrdering(position="innermost")  # nothing may change approved arguments

    def for_agent(self, agent: Any) -> "SaysoCapability":
        """Warn of the tools that can't be gated. Dynamic ones are warned of when they appear."""
        catalog = self._bridge.catalog
        native = agent.root_capability.get_native_tools()
        catalog.cannot_gate(_ungated_kinds(tool for tool in native if not callable(tool)))

        def warn_if_external(toolset: AbstractToolset[Any]) -> None:
            if isinstance(toolset, ExternalToolset):
                catalog.cannot_gate((each.name for each in toolset.tool_defs), _OUTSIDE)

        for toolset in agent.toolsets:
            toolset.apply(warn_if_external)
        return self

    def get_wrapper_toolset(self, toolset: AbstractToolset[Any]) -> AbstractToolset[Any]:
        return _GatedToolset(toolset, self._bridge)

    async def before_model_request(
        self, ctx: RunContext[Any], request_context: ModelRequestContext
    ) -> ModelRequestContext:
        native = request_context.model_request_parameters.native_tools
        self._bridge.catalog.cannot_gate(_ungated_kinds(native))
        if (replay := Replay.current()) and (response := replay.next_response(ctx)):
            raise SkipModelRequest(response)
        return request_context

    async def after_run(
        self, ctx: RunContext[Any], *, result: AgentRunResult[Any]
    ) -> AgentRunResult[Any]:
        if replay := Replay.current():
            replay.note(ctx)
            replay.stop_if_held()
        return result


def _ungated_kinds(native_tools: Iterable[Any]) -> list[str]:
    """The native tools to warn of. Tool search is harmless: the tools that it finds are gated."""
    return [tool.kind for tool in native_tools if tool.kind != "tool_search"]


def resume_results(requests: DeferredToolRequests) -> DeferredToolResults:
    """Return the `deferred_tool_results` that resume a paused run. They approve nothing.

    Each held call goes back to the gate, and pauses again if it still has no answer.
    """
    held = [call.tool_call_id for call in requests.approvals]
    ours = [each for each in held if "sayso" in requests.metadata.get(each, {})]
    metadata = {each: requests.metadata[each] for each in ours}
    return DeferredToolResults(approvals=dict.fromkeys(ours, True), metadata=metadata)


@dataclasses.dataclass(kw_only=True)
class _Unflagged(ToolsetTool[Any]):
    """A tool without its approval flags, so that the framework leaves the asking to the gate."""

    flagged: ToolsetTool[Any]


@dataclasses.dataclass
class _GatedToolset(WrapperToolset[Any]):
    bridge: Bridge

    async def get_tools(self, ctx: RunContext[Any]) -> dict[str, ToolsetTool[Any]]:
        tools = await super().get_tools(ctx)
        external = (name for name, tool in tools.items() if tool.tool_def.kind == "external")
        self.bridge.catalog.cannot_gate(external, _OUTSIDE)
        return {name: _unflagged(tool) for name, tool in tools.items()}

    async def call_tool(
        self, name: str, tool_args: dict[str, Any], ctx: RunContext[Any], tool: ToolsetTool[Any]
    ) -> Any:
        if isinstance(tool, _Unflagged):
            tool = tool.flagged
        if tool.tool_def.kind == "output":
            return await self.wrapped.call_tool(name, tool_args, ctx, tool)
        return await GatedCall(self.bridge, self.wrapped, name, tool_args, ctx, tool).result()


def _unflagged(tool: ToolsetTool[Any]) -> ToolsetTool[Any]:
    definition, validator = tool.tool_def, tool.args_validator_func
    if definition.kind == "unapproved":
        definition = dataclasses.replace(definition, kind="function")
    elif validator is None or definition.kind != "function":
        return tool
    return _Unflagged(
        toolset=tool.toolset,
        tool_def=definition,
        max_retries=tool.max_retries,
        args_validator=tool.args_validator,
        args_validator_func=validator and functools.partial(validate_only, validator),
        flagged=tool,
    )
