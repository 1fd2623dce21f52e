"""Gating hosted MCP. The provider asks first, runs the tool, and reports in its next response."""

from typing import Any

from agents import (
    AgentBase,
    HostedMCPTool,
    MCPToolApprovalFunctionResult,
    MCPToolApprovalRequest,
    RunContextWrapper,
    ToolApprovalItem,
)
from agents.tool import MCPToolApprovalFunction
from openai.types.responses.response_output_item import McpApprovalRequest, McpCall

from sayso._core.errors import Error, InvalidInput
from sayso._core.lifecycle.transitions import WAITING
from sayso._gate.flow import run_async
from sayso.adapters._bridge import Bridge, Forwarded, Intent, did_not_run, key_of, refusal_of
from sayso.mcp._wire.failures import may_be_lost

from ._state import mark_of, mark_run

_REPORT_WITHIN = 900.0


def check_hosted(tool: HostedMCPTool) -> None:
    if tool.on_approval_request:
        raise InvalidInput(
            f"Sayso answers for the hosted MCP server {tool.tool_config['server_label']!r}. "
            "Remove its on_approval_request, and move any checks to guards or the policy."
        )


class HostedCalls:
    def __init__(self, bridge: Bridge) -> None:
        self._bridge = bridge
        self._forwarded: dict[str, Forwarded] = {}  # by the provider's approval id

    def approver(self, agent: AgentBase[Any]) -> MCPToolApprovalFunction:
        async def answer(request: MCPToolApprovalRequest) -> MCPToolApprovalFunctionResult:
            answered = await self._answer(request.ctx_wrapper, agent, request.data, pause=False)
            assert answered
            return answered

        return answer

    async def answer_in(
        self, run: RunContextWrapper[Any], agent: AgentBase[Any], item: ToolApprovalItem
    ) -> None:
        """Put Sayso's answer in the run's state. If there is none yet, the SDK pauses."""
        mark_run(run, agent, self._bridge.scope(None))
        asked = McpApprovalRequest.model_validate(item.raw_item)
        answered = await self._answer(run, agent, asked, pause=True)
        if answered and answered["approve"]:
            run.approve_tool(item)
        elif answered:
            run.reject_tool(item, rejection_message=answered["reason"])

    async def _answer(
        self,
        run: RunContextWrapper[Any],
        agent: AgentBase[Any],
        asked: McpApprovalRequest,
        *,
        pause: bool,
    ) -> MCPToolApprovalFunctionResult | None:
        bridge, mark = self._bridge, mark_of(run, agent)
        try:
            tool = bridge.catalog.tool(
                asked.name, None, origin="provider", server=asked.server_label, editable=False
            )
            intent = Intent(
                tool.for_call(tool.body, flag=_flag(agent, asked)),
                asked.arguments,
                key_of(asked.id, mark.id),
                bridge.scope(agent.name, mark.chat, mark.user, mark.tenant),
            )
            runner = bridge.forwarder(intent.tool, pause=pause, report_within=_REPORT_WITHIN)
            sent = await run_async(bridge.forward(runner, intent))
        except Error as error:
            return {"approve": False, "reason": did_not_run(asked.name, error)}
        if isinstance(sent, Forwarded):
            self._forwarded[asked.id] = sent
            return {"approve": True}
        return None if sent.state in WAITING else {"approve": False, "reason": refusal_of(sent)}

    async def record(self, item: McpCall) -> None:
        if sent := self._forwarded.pop(item.approval_request_id or "", None):
            error = item.error
            ending = (
                sent.ended(_outcome_of(error), str(error)) if error else sent.succeeded(item.output)
            )
            await run_async(ending)


def _outcome_of(error: Any) -> str:
    kind, code = getattr(error, "type", None), getattr(error, "code", None)
    return "unknown" if kind != "mcp_tool_execution_error" and may_be_lost(code) else "failed"


def _flag(agent: AgentBase[Any], asked: McpApprovalRequest) -> bool | None:
    """The approval flag from `require_approval`.

    A `read_only` filter never exempts a tool, because only the provider knows which tools it
    covers.
    """
    configs = (tool.tool_config for tool in agent.tools if isinstance(tool, HostedMCPTool))
    config: Any = next((c for c in configs if c["server_label"] == asked.server_label), {})
    name, setting = asked.name, config.get("require_approval")
    if not isinstance(setting, dict):
        return {"always": True, "never": False}.get(setting)
    always, never = setting.get("always") or {}, setting.get("never") or {}
    if name in (always.get("tool_names") or ()):
        return True
    return False if name in (never.get("tool_names") or ()) and "read_only" not in never else None
