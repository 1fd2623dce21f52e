"""The ADK plugin, and the patch that puts the gate between a tool and its callbacks."""

from typing import Any

from google.adk.agents.callback_context import CallbackContext
from google.adk.agents.invocation_context import InvocationContext
from google.adk.apps import App
from google.adk.models.llm_request import LlmRequest
from google.adk.models.llm_response import LlmResponse
from google.adk.plugins import BasePlugin
from google.adk.tools.base_tool import BaseTool
from google.adk.tools.function_tool import FunctionTool
from google.adk.tools.tool_context import ToolContext
from google.genai import types

from sayso._core.errors import InvalidInput
from sayso._gate.gate import Gate
from sayso.adapters._bridge import Bridge, broken_json_refusal
from sayso.adapters._catalog import Declarations
from sayso.protocols._turns.chat import Decider

from ._broken_json import BROKEN, stand_in_for_broken
from ._calls import GatedCall
from ._confirmations import AwaitedReply, ask_again
from ._delegation import Delegation
from ._replies import Replies
from ._tools import PLUGIN_NAME, Converted
from ._ungated import warn_of_ungated

_GATED_KINDS = {"function_declarations", "computer_use"}  # of the tools in a model's request


class SaysoPlugin(BasePlugin):
    """Gates every tool of an app: `App(..., plugins=[SaysoPlugin(gate)])`.

    With `pause`, a held call ends the run with ADK's confirmation request. Sayso records the
    client's reply as a decision by the session's user, unless `replies` is false.

    Behind a server, an agent's token can't decide, so pass a `decider`. That is either a gate with
    an approver's token, or a function from the user to a gate with that user's token.

    `tools` maps a tool's name to options of `gate.tool`.
    """

    def __init__(
        self,
        gate: Gate,
        *,
        pause: bool = False,
        replies: bool = True,
        decider: Decider = None,
        tools: Declarations | None = None,
    ) -> None:
        super().__init__(name=PLUGIN_NAME)
        self._bridge = Bridge(gate, pause, tools)
        self._replies = Replies(gate, decider) if replies else None
        self._checked_root: object = None  # the root agent that was last warned about

    async def on_user_message_callback(
        self, *, invocation_context: InvocationContext, user_message: types.Content
    ) -> types.Content | None:
        delegation = Delegation.current()
        return await delegation.begin(invocation_context) if delegation else None

    async def before_run_callback(self, *, invocation_context: InvocationContext) -> None:
        agent = invocation_context.agent
        self._warn_of_ungated(getattr(agent, "root_agent", agent))

    async def before_model_callback(
        self, *, callback_context: CallbackContext, llm_request: LlmRequest
    ) -> LlmResponse | None:
        for tool in llm_request.config.tools or ():
            kinds: set[str] = getattr(tool, "model_fields_set", set())
            self._bridge.catalog.cannot_gate(sorted(kinds - _GATED_KINDS))
        if not self._bridge.pause:
            return None
        return ask_again(callback_context.session.events, callback_context.agent_name, llm_request)

    async def after_model_callback(
        self, *, callback_context: CallbackContext, llm_response: LlmResponse
    ) -> None:
        """Change the response in place, since returning one would skip the later callbacks."""
        events = callback_context.session.events
        stand_in_for_broken(llm_response, events, callback_context.invocation_id)

    async def before_tool_callback(
        self, *, tool: BaseTool, tool_args: dict[str, Any], tool_context: ToolContext
    ) -> dict[str, Any] | None:
        if type(tool) is BaseTool and tool.name == BROKEN:
            return {"error": broken_json_refusal("A call")}
        # ADK passes a bare `BaseTool` when the model named a tool that does not exist.
        if isinstance(tool, AwaitedReply) or type(tool) is BaseTool:
            return None
        patch = _ToolPatch.of(tool)
        call = GatedCall(self._bridge, tool, patch.run, tool_context, self._replies)
        if tool_context._invocation_context.live_request_queue is not None:
            return await call.live_response(tool_args)
        vars(tool_context)["_sayso_call"] = call
        return None

    def _warn_of_ungated(self, root: object) -> None:
        if root is not self._checked_root:
            self._checked_root = root
            warn_of_ungated(self._bridge.catalog, root)


def gate_app(
    app: App,
    gate: Gate,
    *,
    pause: bool = False,
    replies: bool = True,
    decider: Decider = None,
    tools: Declarations | None = None,
) -> App:
    """Add a `SaysoPlugin` to `app`, and return the app.

    This also warns at once about the tools that can't be gated. A plugin that you list yourself can
    warn only at the first run, because ADK shows it nothing before then.
    """
    if not isinstance(app, App):
        raise InvalidInput(f"gate_app takes an App and a gate, not {type(app).__name__}.")
    if any(isinstance(plugin, SaysoPlugin) for plugin in app.plugins):
        raise InvalidInput(f"App {app.name!r} is already gated. Gate each app once.")
    plugin = SaysoPlugin(gate, pause=pause, replies=replies, decider=decider, tools=tools)
    plugin._warn_of_ungated(app.root_agent)  # noqa: SLF001 (kept out of the public API)
    app.plugins = [*app.plugins, plugin]
    return app


class _ToolPatch:
    """Replaces a tool's `run_async`, so that calls which the plugin has seen go through the gate.

    The plugin can't gate a call itself, because it runs before the agent's own callbacks, and those
    may still change the arguments.
    """

    def __init__(self, tool: BaseTool) -> None:
        self.tool = tool
        self.run = self._replace("run_async", self._run)
        self._check = self._replace("check_require_confirmation", self._requires_confirmation)
        if isinstance(tool, FunctionTool):
            self._convert = self._replace("_preprocess_args_with_validation", self._convert_once)
        if hasattr(tool, "raw_mcp_tool") and hasattr(tool, "_run_async_impl"):
            self._send = self._replace("_run_async_impl", self._send_noting_errors)
        vars(tool)["_sayso_patch"] = self

    @classmethod
    def of(cls, tool: BaseTool) -> "_ToolPatch":
        patch: _ToolPatch | None = vars(tool).get("_sayso_patch")
        return patch if patch and patch.tool is tool else cls(tool)

    def _replace(self, name: str, method: Any) -> Any:
        own = vars(self.tool).get(name)
        # A copied tool still holds the patch of its original.
        if own is None or isinstance(getattr(own, "__self__", None), _ToolPatch):
            own = getattr(type(self.tool), name).__get__(self.tool)
        vars(self.tool)[name] = method
        return own

    async def _run(self, *, args: dict[str, Any], tool_context: ToolContext) -> Any:
        if not self._awaits_gate(tool_context):
            return await self.run(args=args, tool_context=tool_context)
        return await vars(tool_context).pop("_sayso_call").response(args)

    async def _requires_confirmation(self, args: dict[str, Any], tool_context: ToolContext) -> Any:
        """Keep ADK from asking as well as the gate, which reads this flag itself."""
        return not self._awaits_gate(tool_context) and await self._check(args, tool_context)

    def _convert_once(self, args: dict[str, Any]) -> Any:
        return (dict(args), []) if isinstance(args, Converted) else self._convert(args)

    async def _send_noting_errors(self, *, tool_context: ToolContext, **given: Any) -> Any:
        """Keep an MCP client's error. ADK makes it text, which can't show if the call was sent."""
        try:
            return await self._send(tool_context=tool_context, **given)
        except Exception as error:
            vars(tool_context)["_sayso_mcp_error"] = error
            raise

    def _awaits_gate(self, tool_context: ToolContext) -> bool:
        call = vars(tool_context).get("_sayso_call")
        return call is not None and call.tool is self.tool
