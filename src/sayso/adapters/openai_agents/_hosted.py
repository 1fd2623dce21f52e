"""Hosted MCP: the provider asks first, runs the tool itself, and reports in its next response."""

from typing import Any

from agents import AgentBase, HostedMCPTool, MCPToolApprovalFunctionResult, MCPToolApprovalRequest
from agents.tool import MCPToolApprovalFunction
from openai.types.responses.response_output_item import McpCall

from ..._core.errors import Error, InvalidInput
from ..._gate.effects import adrive
from ..._service.ids import new_id
from .._bridge import Bridge, Intent, key_of, stopped_by
from .._forwarding import Forwarded, forward

_REPORT_WITHIN = 3600.0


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

    def approver(self, agent: AgentBase[Any], hosted: HostedMCPTool) -> MCPToolApprovalFunction:
        setting = hosted.tool_config.get("require_approval")

        async def answer(request: MCPToolApprovalRequest) -> MCPToolApprovalFunctionResult:
            bridge, asked = self._bridge, request.data
            try:
                tool = bridge.catalog.tool(
                    asked.name, None, origin="provider", server=asked.server_label, editable=False
                )
                tool = tool.for_call(tool.body, flag=_flag(setting, asked.name))
                key, scope = key_of(asked.id, new_id()), bridge.scope(agent.name)
                intent = Intent(tool, asked.arguments, key, scope)
                sent = await adrive(forward(bridge, intent, pause=False, report_within=_REPORT_WITHIN))
            except Error as error:
                return {"approve": False, "reason": stopped_by(asked.name, error)}
            if not isinstance(sent, Forwarded):
                return {"approve": False, "reason": sent.message}
            self._forwarded[asked.id] = sent
            return {"approve": True}

        return answer

    async def record(self, item: McpCall) -> None:
        if sent := self._forwarded.pop(item.approval_request_id or "", None):
            await adrive(
                sent.ended("failed", str(item.error)) if item.error else sent.succeeded(item.output)
            )


def _flag(setting: Any, name: str) -> bool | None:
    """Only the provider knows which tools are `read_only`, so that filter never spares one."""
    if not isinstance(setting, dict):
        return {"always": True, "never": False}.get(setting)
    always, never = setting.get("always") or {}, setting.get("never") or {}
    if name in (always.get("tool_names") or ()):
        return True
    return False if name in (never.get("tool_names") or ()) and "read_only" not in never else None
