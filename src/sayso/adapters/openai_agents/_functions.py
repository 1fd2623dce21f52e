"""Gating function tools. To the SDK, local MCP tools and agents as tools are function tools too."""

import json
from collections.abc import Mapping, Sequence
from typing import Any

from agents import (
    Agent,
    AgentBase,
    FunctionTool,
    ModelBehaviorError,
    RunContextWrapper,
    ToolOutputFileContent,
    ToolOutputImage,
    ToolOutputText,
    ToolTimeoutError,
)
from agents import tool as sdk
from agents._function_tool_arguments import PreparedFunctionArguments
from agents.tool_context import ToolContext
from agents.util._approvals import evaluate_function_tool_approval, evaluate_needs_approval_setting

from sayso._core.errors import Error, OutcomeUnknown
from sayso._core.model.call import State
from sayso._core.values import Arguments
from sayso._gate.flow import Flow, run_async
from sayso._gate.running.execution import Paused
from sayso._gate.tools.guards import ToolCall
from sayso._system.lost_replies import raise_if_lost
from sayso.adapters._arguments import Validated, aliases_of, both_forms
from sayso.adapters._bridge import Bridge, Intent, Result, ToolError
from sayso.adapters._catalog import Flag
from sayso.mcp._gateway.read_only import ReadOnlyList

from . import _mcp, _state
from ._guardrails import Guardrails

_CONTENT = (ToolOutputText, ToolOutputImage, ToolOutputFileContent)


class GatedFunction:
    """Gates one function tool of one agent."""

    def __init__(
        self,
        bridge: Bridge,
        agent: AgentBase[Any],
        tool: FunctionTool,
        before_asking: bool,
        all_tools: Sequence[Any],
    ) -> None:
        self._bridge = bridge
        self._all_tools = all_tools
        self._agent = agent
        self._tool = tool
        self._before_asking = before_asking

    def replacement(self) -> FunctionTool:
        """The tool to give the runner. The gate takes over its flag, guardrails and timeout."""
        pauses = self._bridge.pause and isinstance(self._agent, Agent)
        return _changed(
            self._tool,
            on_invoke_tool=self._invoke,
            needs_approval=self._is_held if pauses else False,
            tool_input_guardrails=None,
            timeout_seconds=None,
            _mcp_tool_binding=self._tool._mcp_tool_binding and self._tool._mcp_tool_binding[:3],
        )

    async def _is_held(
        self, run: RunContextWrapper[Any], arguments: dict[str, Any], call_id: str
    ) -> bool:
        context = ToolContext.from_agent_context(
            run,
            call_id,
            agent=self._agent,
            tool_name=self._tool.name,
            tool_arguments=json.dumps(arguments),
            tool_namespace=self._tool._tool_namespace,
        )
        _state.mark_run(run, self._agent, self._bridge.scope(None))
        call = self._call(context)
        try:
            is_held = await run_async(call.hold())
        except Error:
            return False  # running the call meets the same error, and tells the model
        call.guardrails.raise_if_tripped()
        return is_held

    async def _invoke(self, context: ToolContext[Any], arguments: str) -> Any:
        context.tool_arguments = arguments
        return await self._call(context).output()

    def _call(self, context: ToolContext[Any]) -> "_Call":
        read_only = None
        if mcp := self._tool._mcp_tool_binding:
            entries = _mcp.listing_of(mcp[0], self._all_tools)
            read_only = self._bridge.catalog.read_only(mcp[1], mcp[0], entries)
        return _Call(self._bridge, self._agent, self._tool, context, self._before_asking, read_only)


class _Call:
    """One call of a function tool."""

    def __init__(
        self,
        bridge: Bridge,
        agent: AgentBase[Any],
        tool: FunctionTool,
        context: ToolContext[Any],
        before_asking: bool,
        read_only: ReadOnlyList | None,
    ) -> None:
        self._bridge = bridge
        self._tool = tool
        self._context = context
        self._is_left = False
        self._error_output: Any = None  # the output of an MCP tool that reported an error
        self._timeout: ToolTimeoutError | None = None
        self.guardrails = Guardrails(tool, context, agent, before_asking)
        mcp = tool._mcp_tool_binding
        signature = _Signature(tool) if hasattr(tool, "__wrapped__") else None
        described = bridge.catalog.tool(
            mcp[1] if mcp else tool.qualified_name,
            tool.params_json_schema,
            tool.description,
            origin="mcp" if mcp else "python",
            server=mcp[0] if mcp else None,
            closed=signature is not None,
            functions=_functions_of(tool),
            aliases=signature.aliases if signature else None,
        )
        self._intent = Intent(
            described.for_call(
                self._enter,
                flag=self._flag(),
                guards=self.guardrails.guards,
                validate=signature.validate if signature else None,
                read_only=read_only,
            ),
            context.tool_arguments,
            *_state.key_and_scope(bridge, context, agent, context.tool_call_id),
        )

    def hold(self) -> Flow[bool]:
        """Propose the call without running it, and return whether it must pause.

        The SDK can't pause a call once it has begun it.
        """
        tool, arguments, key, scope = self._intent
        runner = self._bridge.runtime.runner(tool)
        call = yield from runner.propose(tool.name, arguments, key, scope, claims=False)
        if call.state is State.APPROVED and tool.differs_from(call):
            return (yield from runner.resume(call)).state is State.PENDING
        return call.state is State.PENDING

    async def output(self) -> Any:
        result = await run_async(self._bridge.run(self._intent, pause=False))
        self.guardrails.raise_if_tripped()
        if self._is_left:
            return None  # the SDK reports the nested run's interruptions itself
        if self._tool._is_agent_tool:
            _state.forget_paused_run(self._context)
        if self._timeout and self._tool.timeout_behavior == "raise_exception":
            raise self._timeout
        if isinstance(result.error, ToolError):
            result = result._replace(value=self._error_output)
        elif result.error:
            result = await self._handled(result, result.error)
        if result.refusal or result.notice:
            _state.skip_output_schema(self._context)
        if result.refusal:
            return result.refusal
        return _with_notice(result.value, result.notice) if result.notice else result.value

    def _flag(self) -> Flag:
        tool, context = self._tool, self._context
        if tool.needs_approval is False:
            return False if tool._is_agent_tool else None  # its tools are gated
        if not callable(tool.needs_approval):
            return True

        async def asks(call: ToolCall) -> bool:
            setting, call_id = tool.needs_approval, context.tool_call_id
            values, *as_sent = both_forms(call.args)
            if await evaluate_needs_approval_setting(setting, context, values, call_id):
                return True
            for sent in as_sent:  # validation changed them, so apply the SDK's own rule
                verdict = await evaluate_function_tool_approval(
                    tool, context, json.dumps(sent), call_id
                )
                return verdict.outcome == "require_approval"
            return False

        return asks

    async def _enter(self, values: dict[str, Any], _: None) -> Any:
        context = self._context
        prepared = values.native if isinstance(values, Validated) else None
        arguments = prepared.arguments if prepared else json.dumps(values, ensure_ascii=False)
        context.tool_arguments, context._function_tool_arguments = arguments, prepared
        # Errors must reach the ledger as errors, before the SDK turns them into output.
        tool = _changed(
            self._tool,
            timeout_behavior="raise_exception",
            _failure_error_function=None,
            _use_default_failure_error_function=False,
        )
        if bind := getattr(tool.on_invoke_tool, "__agents_bind_function_tool__", None):
            tool.on_invoke_tool = bind(tool)
        said: list[str] = []
        token = _mcp.errors.set(said)
        try:
            value = await sdk.invoke_function_tool(
                function_tool=tool, context=context, arguments=arguments
            )
        except ToolTimeoutError as error:
            self._timeout = error
            raise OutcomeUnknown("it timed out while it ran") from error
        except Exception as error:
            if tool._mcp_tool_binding and not isinstance(error, ModelBehaviorError):
                raise_if_lost(error)
            raise
        finally:
            _mcp.errors.reset(token)
        if said and tool._mcp_tool_binding:
            self._error_output = value
            raise ToolError(said[-1])
        if tool._is_agent_tool and _state.has_paused_run(context):
            self._is_left = True
            raise Paused("its agent waits for an approval")
        return value

    async def _handled(self, result: Result, error: BaseException) -> Result:
        text = await sdk.maybe_invoke_function_tool_failure_error_function(
            function_tool=self._tool, context=self._context, error=error
        )
        if text is None:
            raise error
        return result._replace(value=text)


def _functions_of(tool: FunctionTool) -> list[Any]:
    if tool._mcp_tool_binding or tool._is_agent_tool:
        return []
    return [getattr(tool, "__wrapped__", tool.on_invoke_tool)]


def _changed(tool: FunctionTool, **changes: Any) -> FunctionTool:
    """Copy a tool with changes. `copy.copy` would redo the strict schema in every turn."""
    copied = object.__new__(type(tool))
    vars(copied).update(vars(tool), **changes)
    return copied


def _with_notice(value: Any, notice: str) -> Any:
    parts = value if isinstance(value, list) else [value]
    if parts and all(map(_is_content, parts)):
        return [ToolOutputText(text=notice), *parts]
    return f"{notice}\n\n{value}"


def _is_content(part: Any) -> bool:
    is_dict = isinstance(part, dict) and part.get("type") in ("text", "image", "file")
    return is_dict or isinstance(part, _CONTENT)


class _Signature:
    """The SDK's own validation of a decorated function's arguments."""

    def __init__(self, tool: FunctionTool) -> None:
        # The SDK keeps the function's Pydantic model in closures, and offers no other way to it.
        invoker: Any = tool.on_invoke_tool
        self._prepare = _captured(invoker._invoke_tool_impl, "_prepare_arguments")
        self._schema = _captured(self._prepare, "schema")
        self.aliases = aliases_of(self._schema.params_pydantic_model.model_fields)

    def validate(self, sent: Arguments) -> tuple[Mapping[str, Any], PreparedFunctionArguments]:
        text = json.dumps(sent, ensure_ascii=False)
        parsed = self._schema.params_pydantic_model(**sent)
        args, kwargs = self._schema.to_call_args(parsed)
        return vars(parsed), PreparedFunctionArguments(self._prepare, text, args, kwargs)


def _captured(function: Any, name: str) -> Any:
    return function.__closure__[function.__code__.co_freevars.index(name)].cell_contents
