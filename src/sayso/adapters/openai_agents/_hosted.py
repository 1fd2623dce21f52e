"""Gating hosted MCP. The provider asks first, runs the tool, and reports in its next response.

A run that can pause spends an approval only as the yes is sent. Otherwise a saved state could hold
the yes for days, and send it once for each resume. A run that waits in place spends it in the SDK's
callback. In both, a yes passes only once, because a session also keeps one whose request failed.
"""

from typing import Any
from weakref import WeakValueDictionary

from agents import (
    AgentBase,
    HostedMCPTool,
    MCPToolApprovalFunctionResult,
    MCPToolApprovalRequest,
    RunContextWrapper,
    ToolApprovalItem,
    Usage,
)
from agents.tool import MCPToolApprovalFunction
from openai.types.responses.response_output_item import McpApprovalRequest, McpCall

from sayso._core.errors import Error, InvalidInput
from sayso._core.model.call import State
from sayso._gate.flow import run_async
from sayso._gate.outcome import Outcome
from sayso._system.lost_replies import hosted_call_failed
from sayso.adapters._bridge import Bridge, Forwarded, Intent, did_not_run, refusal_of

from ._state import key_and_scope, load, mark_run, store

_REPORT_WITHIN = 900.0
_NO_APPROVAL: MCPToolApprovalFunctionResult = {
    "approve": False,
    "reason": "This run has no unused approval for the call. It may have run earlier.",
}
# The approvals that a callback has spent and its run has not sent yet. After a handoff, another
# agent sends them. A run's `Usage` identifies it, and its entries go when it does.
_unsent: WeakValueDictionary[tuple[int, str], Usage] = WeakValueDictionary()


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
            run, asked = request.ctx_wrapper, request.data
            given = await self._answer(run, agent, asked)
            if given["approve"]:
                _unsent[id(run.usage), asked.id] = run.usage
            return given

        return answer

    async def hold(
        self, run: RunContextWrapper[Any], agent: AgentBase[Any], item: ToolApprovalItem
    ) -> None:
        """Propose a call. While it is pending, it gets no answer here, so the SDK pauses."""
        asked = McpApprovalRequest.model_validate(item.raw_item)
        mark_run(run, agent, self._bridge.scope(None))
        store(run, agent, _stored_as(asked.id), asked.to_json())
        try:
            tool, arguments, key, scope = self._intent(run, agent, asked)
            call = await run_async(
                self._bridge.runtime.propose(tool.name, arguments, key, scope, tool)
            )
        except Error as error:
            run.reject_tool(item, rejection_message=did_not_run(asked.name, error))
            return
        if call.ended_at:
            run.reject_tool(item, rejection_message=refusal_of(Outcome(call)))
        elif call.state is not State.PENDING:
            run.approve_tool(item)  # this only lets the call reach `spend_approvals`

    async def spend_approvals(
        self, run: RunContextWrapper[Any], agent: AgentBase[Any], items: list[Any]
    ) -> None:
        """Replace each new yes in a request to the model with the gate's answer."""
        dicts = (each if isinstance(each, dict) else {} for each in items)
        kinds: list[Any] = [(each.get("type"), each.get("approval_request_id")) for each in dicts]
        ran = {asked_id for kind, asked_id in kinds if kind == "mcp_call"}
        for index, (kind, asked_id) in enumerate(kinds):
            if kind != "mcp_approval_response" or asked_id in ran or not items[index]["approve"]:
                continue
            if _unsent.pop((id(run.usage), asked_id), None):
                continue
            answer = _NO_APPROVAL
            if stored := load(run, agent, _stored_as(asked_id)):
                asked = McpApprovalRequest.model_validate_json(stored)
                answer = await self._answer(run, agent, asked)
            if answer["approve"]:
                store(run, agent, _stored_as(asked_id), "")  # so that no later turn sends it
            else:
                items[index] = items[index] | answer

    def _intent(
        self, run: RunContextWrapper[Any], agent: AgentBase[Any], asked: McpApprovalRequest
    ) -> Intent:
        tool = self._bridge.catalog.tool(
            asked.name, None, origin="provider", server=asked.server_label, editable=False
        )
        return Intent(
            tool.for_call(tool.body, flag=_flag(agent, asked)),
            asked.arguments,
            *key_and_scope(self._bridge, run, agent, asked.id),
        )

    async def _answer(
        self, run: RunContextWrapper[Any], agent: AgentBase[Any], asked: McpApprovalRequest
    ) -> MCPToolApprovalFunctionResult:
        """Wait in place for the call's approval, and spend it."""
        try:
            intent = self._intent(run, agent, asked)
            runner = self._bridge.forwarder(intent.tool, pause=False, report_within=_REPORT_WITHIN)
            sent = await run_async(self._bridge.forward(runner, intent))
        except Error as error:
            return {"approve": False, "reason": did_not_run(asked.name, error)}
        if not isinstance(sent, Forwarded):
            return {"approve": False, "reason": refusal_of(sent)}
        self._forwarded[asked.id] = sent
        return {"approve": True}

    async def record(self, item: McpCall) -> None:
        if sent := self._forwarded.pop(item.approval_request_id or "", None):
            if item.error:
                outcome = "failed" if hosted_call_failed(item.error) else "unknown"
                await run_async(sent.ended(outcome, str(item.error)))
            else:
                await run_async(sent.succeeded(item.output))


def _stored_as(asked_id: str) -> str:
    """The SDK refuses a made-up call that has the id of a real one."""
    return f"sayso_request_{asked_id}"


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
