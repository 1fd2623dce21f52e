"""Putting the gate on an agent, and on every agent that it can reach."""

import dataclasses
from typing import Any, TypeVar

from agents import (
    Agent,
    AgentBase,
    FunctionTool,
    Handoff,
    HostedMCPTool,
    RunContextWrapper,
    RunState,
    Tool,
    ToolApprovalItem,
)
from agents import tool as sdk
from agents.util._approvals import parse_function_tool_arguments

from sayso._core.errors import InvalidInput
from sayso._gate.gate import Gate
from sayso.adapters._bridge import Bridge
from sayso.adapters._catalog import Declarations

from . import _mcp
from ._computer import gated_computer
from ._functions import GatedFunction
from ._hooks import Hooks
from ._hosted import HostedCalls, check_hosted
from ._native import GatedNative, check_native, is_native
from ._state import run_of

AnyAgent = TypeVar("AnyAgent", bound=AgentBase[Any])

_ONLY_DISPATCH = (sdk.ToolSearchTool, sdk.ProgrammaticToolCallingTool)


def gate_agent(
    agent: AnyAgent,
    gate: Gate,
    *,
    pause: bool = False,
    tools: Declarations | None = None,
    guardrails_before_asking: bool = True,
) -> AnyAgent:
    """Gate an `Agent` or a `RealtimeAgent` in place, and return it.

    Its handoffs, and the agents that it uses as tools, are gated too. With `pause`, a held call
    ends the run with an interruption. To continue, pass the saved state through `resume_state`.

    `tools` maps a tool's name to options of `gate.tool`. If `guardrails_before_asking` is false, a
    tool's input guardrails run only after the approval.
    """
    if not isinstance(agent, AgentBase):
        raise InvalidInput(f"gate_agent takes an agent and a gate, not {type(agent).__name__}.")
    if _is_gated(agent):
        raise InvalidInput(f"Agent {agent.name!r} is already gated. Gate each agent once.")
    if pause is True and not isinstance(agent, Agent):
        raise InvalidInput("A realtime session can't be saved, so it can't pause. Remove pause=.")
    bridge = Bridge(gate, pause, tools)
    _Gating(bridge, guardrails_before_asking).gate(agent)
    bridge.catalog.check_declarations([tool.name for tool in agent.tools])
    return agent


async def resume_state(state: RunState[Any, Any]) -> RunState[Any, Any]:
    """Prepare a saved run to continue, and return it. This approves nothing.

    It releases each interruption whose request has been answered. The others pause again.
    """
    for item in state.get_interruptions():
        if gating := getattr(item.agent, "_sayso", None):
            await gating.release(state, item)
    return state


class _Gating:
    """Gates one agent and every agent that it reaches, all with the same options."""

    def __init__(self, bridge: Bridge, guardrails_before_asking: bool) -> None:
        self._bridge = bridge
        self._before_asking = guardrails_before_asking
        self._hosted = HostedCalls(bridge)

    def gate(self, agent: AgentBase[Any]) -> None:
        if not _is_gated(agent):
            agent.__class__ = self._gated_class(type(agent))
        if isinstance(agent, Agent) and not isinstance(agent.hooks, Hooks):
            agent.hooks = Hooks(agent.hooks, self._hosted, self._bridge.pause)
        for server in agent.mcp_servers:
            _mcp.watch(server)
        for tool in agent.tools:
            self._check_tool(tool)
        for handoff in getattr(agent, "handoffs", ()):
            self._gate_handoff(handoff)

    async def release(self, state: RunState[Any, Any], item: ToolApprovalItem) -> None:
        run, agent, call = run_of(state, item), item.agent, item.raw_item
        if (
            run.get_approval_status(item.name or "", item.call_id or "", existing_pending=item)
            is not None
        ):
            return
        kind = call.get("type") if isinstance(call, dict) else call.type
        if kind == "mcp_approval_request":
            await self._hosted.hold(run, agent, item)
        elif kind == "function_call" and not await _is_held(run, item):
            state.approve(item)  # this only lets the call reach the gate

    def _gated_class(self, kind: Any) -> Any:
        """A subclass that gates its tools, so that clones and later tools are gated too."""

        async def get_all_tools(agent: Any, run_context: RunContextWrapper[Any]) -> list[Tool]:
            tools = await kind.get_all_tools(agent, run_context)
            self.gate(agent)
            return [self._gated(agent, tool, tools) for tool in tools]

        members = {"get_all_tools": get_all_tools, "_sayso": self, "__module__": kind.__module__}
        return type(kind.__name__, (kind,), members)

    def _gated(self, agent: AgentBase[Any], tool: Tool, all_tools: list[Tool]) -> Tool:
        if isinstance(tool, FunctionTool):
            return GatedFunction(
                self._bridge, agent, tool, self._before_asking, all_tools
            ).replacement()
        if isinstance(tool, HostedMCPTool):
            pauses = self._bridge.pause and isinstance(agent, Agent)
            return dataclasses.replace(
                tool,
                tool_config={**tool.tool_config, "require_approval": "always"},
                on_approval_request=None if pauses else self._hosted.approver(agent),
            )
        if isinstance(tool, sdk.ComputerTool):
            return gated_computer(self._bridge, agent, tool)
        return GatedNative(self._bridge, agent, tool).replacement() if is_native(tool) else tool

    def _check_tool(self, tool: Tool) -> None:
        catalog = self._bridge.catalog
        if isinstance(tool, FunctionTool):
            self.gate_if_new(tool._agent_instance)
        elif isinstance(tool, HostedMCPTool):
            check_hosted(tool)
        elif is_native(tool):
            check_native(tool)
        elif not isinstance(tool, (sdk.ComputerTool, *_ONLY_DISPATCH)):
            catalog.cannot_gate([tool.name])

    def _gate_handoff(self, handoff: Any) -> None:
        if not isinstance(handoff, Handoff):
            self.gate_if_new(handoff)
        elif not isinstance(handoff.on_invoke_handoff, _GatedHandoff):
            handoff.on_invoke_handoff = _GatedHandoff(self, handoff.on_invoke_handoff)
            self.gate_if_new(handoff._agent_ref and handoff._agent_ref())

    def gate_if_new(self, agent: object) -> None:
        if isinstance(agent, AgentBase) and not _is_gated(agent):
            self.gate(agent)


@dataclasses.dataclass
class _GatedHandoff:
    """Gates the agent that a handoff returns, which may not be known until then."""

    gating: _Gating
    invoke: Any

    async def __call__(self, context: RunContextWrapper[Any], arguments: str) -> Any:
        agent = await self.invoke(context, arguments)
        self.gating.gate_if_new(agent)
        return agent


def _is_gated(agent: object) -> bool:
    return hasattr(agent, "_sayso")


async def _is_held(run: RunContextWrapper[Any], item: ToolApprovalItem) -> bool:
    arguments = parse_function_tool_arguments(item.arguments)
    for tool in await item.agent.get_all_tools(run):
        if not isinstance(tool, FunctionTool) or not callable(tool.needs_approval):
            continue
        if (tool.name, tool._tool_namespace) == (item.name, item.tool_namespace):
            return arguments is not None and await tool.needs_approval(
                run, arguments, item.call_id or ""
            )
    return False
