"""The plugin, and how it gets between a tool and the last callback before it."""

from typing import Any

from google.adk.agents.callback_context import CallbackContext
from google.adk.models.llm_request import LlmRequest
from google.adk.models.llm_response import LlmResponse
from google.adk.plugins import BasePlugin
from google.adk.tools.base_tool import BaseTool
from google.adk.tools.tool_context import ToolContext

from ..._gate.gate import Gate
from .._bridge import Bridge
from .._catalog import Declarations
from ._calls import GatedCall, Schemas
from ._confirmations import AwaitedReply, ask_again


class SaysoPlugin(BasePlugin):
    """Gates every tool of an app: `App(..., plugins=[SaysoPlugin(gate)])`.

    With `pause`, a held call ends the run with ADK's confirmation request. The client's reply to
    it is the session's user's decision, unless `replies` is false. `tools` maps a tool's name to
    options of `gate.tool`.
    """

    def __init__(
        self,
        gate: Gate,
        *,
        pause: bool = False,
        replies: bool = True,
        tools: Declarations | None = None,
    ) -> None:
        super().__init__(name="sayso")
        self._bridge = Bridge(gate, pause, tools)
        self._replies = replies
        self._schemas = Schemas()

    async def before_model_callback(
        self, *, callback_context: CallbackContext, llm_request: LlmRequest
    ) -> LlmResponse | None:
        for tool in llm_request.config.tools or ():
            kinds: set[str] = getattr(tool, "model_fields_set", set()) - {
                "function_declarations",
                "computer_use",
            }
            self._bridge.catalog.cannot_gate(sorted(kinds))
        if not self._bridge.pause:
            return None
        return ask_again(callback_context.session.events, callback_context.agent_name, llm_request)

    async def before_agent_callback(self, *, agent: Any, callback_context: CallbackContext) -> None:
        catalog = self._bridge.catalog
        if executor := getattr(agent, "code_executor", None):
            catalog.cannot_gate([type(executor).__name__], "it runs the model's code as no tool")
        for tool in getattr(agent, "tools", ()):
            if getattr(tool, "include_plugins", True) is False:
                catalog.cannot_gate([f"the tools of {tool.name}"], "it has include_plugins=False")

    async def before_tool_callback(
        self, *, tool: BaseTool, tool_args: dict[str, Any], tool_context: ToolContext
    ) -> dict[str, Any] | None:
        if isinstance(tool, AwaitedReply) or type(tool) is BaseTool:  # the latter: no such tool
            return None
        detour = _Detour.of(tool)
        reply = tool_context.tool_confirmation if self._replies else None
        call = GatedCall(self._bridge, self._schemas, tool, detour.run, tool_context, reply)
        if tool_context._invocation_context.live_request_queue is not None:
            return await call.live_response(tool_args)
        vars(tool_context)["_sayso_call"] = call
        return None


class _Detour:
    """Takes a tool's `run_async` by way of the gate, for calls that the plugin has seen.

    A plugin is called before the agent's own callbacks, which may still change the arguments.
    From here, the gate sees the ones that would run.
    """

    def __init__(self, tool: BaseTool) -> None:
        self.tool = tool
        self.run = self._replace("run_async", self._run)
        self._check = self._replace("check_require_confirmation", self._requires_confirmation)
        vars(tool)["_sayso_detour"] = self

    @classmethod
    def of(cls, tool: BaseTool) -> "_Detour":
        detour: _Detour | None = vars(tool).get("_sayso_detour")
        return detour if detour and detour.tool is tool else cls(tool)

    def _replace(self, name: str, method: Any) -> Any:
        own = vars(self.tool).get(name)
        if own is None or isinstance(getattr(own, "__self__", None), _Detour):  # a copy's
            own = getattr(type(self.tool), name).__get__(self.tool)
        vars(self.tool)[name] = method
        return own

    async def _run(self, *, args: dict[str, Any], tool_context: ToolContext) -> Any:
        if not self._is_due(tool_context):
            return await self.run(args=args, tool_context=tool_context)
        return await vars(tool_context).pop("_sayso_call").response(args)

    async def _requires_confirmation(self, args: dict[str, Any], tool_context: ToolContext) -> Any:
        """ADK would ask first, and the gate a second time. The gate reads this flag itself."""
        return not self._is_due(tool_context) and await self._check(args, tool_context)

    def _is_due(self, tool_context: ToolContext) -> bool:
        call = vars(tool_context).get("_sayso_call")
        return call is not None and call.tool is self.tool
