"""Agent hooks that read each request to the model and each response, then call the user's hooks."""

from typing import Any

from agents import Agent, AgentHooks, ModelResponse, RunContextWrapper, ToolApprovalItem
from openai.types.responses import ResponseFunctionToolCall

from sayso._core.errors import InvalidInput
from sayso._core.values import parse

from ._computer import notices_for
from ._hosted import HostedCalls
from ._state import note_said


class Hooks(AgentHooks[Any]):
    def __init__(self, own: AgentHooks[Any] | None, hosted: HostedCalls, pause: bool) -> None:
        self._own = own or AgentHooks()
        self._hosted = hosted
        self._pause = pause
        for name in dir(Hooks):
            if name.startswith("on_") and name not in ("on_llm_start", "on_llm_end"):
                setattr(self, name, getattr(self._own, name))

    def __getattr__(self, name: str) -> Any:
        return getattr(object.__getattribute__(self, "_own"), name)

    async def on_llm_start(
        self,
        context: RunContextWrapper[Any],
        agent: Agent[Any],
        system_prompt: str | None,
        input_items: list[Any],
    ) -> None:
        input_items += notices_for(context)
        await self._own.on_llm_start(context, agent, system_prompt, input_items)
        await self._hosted.spend_approvals(context, agent, input_items)

    async def on_llm_end(
        self, context: RunContextWrapper[Any], agent: Agent[Any], response: ModelResponse
    ) -> None:
        note_said(context, response)
        for item in response.output:
            if item.type == "mcp_call":
                await self._hosted.record(item)
            elif self._pause and item.type == "mcp_approval_request":
                await self._hosted.hold(context, agent, ToolApprovalItem(agent, item, item.name))
            elif self._pause and isinstance(item, ResponseFunctionToolCall) and _is_broken(item):
                # The SDK would pause for these. Let them through to the gate, which refuses them.
                context.approve_tool(ToolApprovalItem(agent, item, item.name))
        await self._own.on_llm_end(context, agent, response)


def _is_broken(call: ResponseFunctionToolCall) -> bool:
    try:
        return not isinstance(parse(call.arguments, "arguments"), dict)
    except InvalidInput:
        return True
