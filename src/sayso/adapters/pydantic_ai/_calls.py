"""Taking one Pydantic AI tool call through the gate."""

import dataclasses
from collections.abc import Callable, Iterator
from typing import Any, NoReturn

from pydantic_ai import ApprovalRequired, CallDeferred, ModelRetry, RunContext, ToolFailed
from pydantic_ai.messages import ModelResponse, ToolCallPart, ToolReturn
from pydantic_ai.toolsets import AbstractToolset, ApprovalRequiredToolset, ToolsetTool

from sayso._core.errors import OutcomeUnknown
from sayso._core.model.call import Request
from sayso._gate.context import RunState
from sayso._gate.flow import awaited, run_async
from sayso._gate.running.execution import Paused
from sayso._gate.tools.guards import Guard, ToolCall
from sayso._system.ids import new_id
from sayso._system.lost_replies import raise_if_lost
from sayso.adapters._bridge import Bridge, Intent, key_of, request_info
from sayso.adapters._edits import HandlerCalled, Verdict, astop
from sayso.mcp._gateway.read_only import ReadOnlyList

from ._binder import ToolBinder, aliases_in, as_json, function_of
from ._replay import Replay

_WAITS_IN_PLACE = (
    "An agent runs inside a tool that can't pause, so its calls wait in place. If the tool is safe "
    'to enter again, declare it as in tools={"helper": {"resumable": True}}.'
)


class GatedCall:
    """One call of one tool. `result` runs it, and returns or raises what the framework expects."""

    def __init__(
        self,
        bridge: Bridge,
        toolset: AbstractToolset[Any],
        name: str,
        values: dict[str, Any],
        ctx: RunContext[Any],
        tool: ToolsetTool[Any],
    ) -> None:
        self._bridge = bridge
        self._toolset = toolset
        self._name = name
        self._values = values
        self._ctx = ctx
        self._tool = tool
        self._asking = [each for each in _layers(tool) if isinstance(each, ApprovalRequiredToolset)]
        self._server = _server_of(tool)
        self._deferred: CallDeferred | None = None
        self._replay: Replay | None = None  # set if an agent inside this tool may pause

    async def result(self) -> Any:
        bridge, outer = self._bridge, Replay.current()
        if outer:
            outer.note(self._ctx)
        turn, sent = self._as_the_model_made_it()
        intent = self._intent(turn or new_id(), sent)
        # A call can pause only if a resume will make it again. So the model must have made it, in a
        # run that can be saved.
        pause = bridge.pause and turn is not None and (outer is not None or not bridge.is_nested)
        if bridge.pause and turn and not pause:
            bridge.catalog.warn_once(_WAITS_IN_PLACE)
        if pause and bridge.catalog.is_resumable(self._name):
            self._replay = Replay(intent.key, self._saved(outer, intent.key))
        result = await run_async(bridge.run(intent, pause=pause))
        if self._deferred:
            raise self._deferred
        if self._replay and self._replay.stale:
            raise self._replay.stale
        if self._replay and self._replay.is_left:
            self._hold(outer, intent.key, self._replay.held, self._replay.saved())
        if result.held:
            self._hold(outer, intent.key, [result.held], self._saved(outer, intent.key))
        if result.notice and isinstance(result.error, ModelRetry | ToolFailed):
            raise type(result.error)(f"{result.notice}\n\n{result.error.message}")
        if result.error:
            raise result.error
        if result.refusal:
            raise ToolFailed(result.refusal)
        return _with_notice(result.value, result.notice) if result.notice else result.value

    def _saved(self, outer: Replay | None, key: str) -> dict[str, Any] | None:
        metadata = self._ctx.tool_call_metadata or {}
        return outer.calls.get(key) if outer else metadata.get("sayso_nested")

    def _hold(
        self, outer: Replay | None, key: str, held: list[Request], saved: dict[str, Any] | None
    ) -> NoReturn:
        if outer is None:
            raise ApprovalRequired(
                {"sayso": request_info(held[0])} | ({"sayso_nested": saved} if saved else {})
            )
        outer.held += held
        outer.calls[key] = saved
        raise ToolFailed("It waits for approval.")  # the run stops before its model sees this

    def _intent(self, turn: str, sent: Any) -> Intent:
        ctx, definition = self._ctx, self._tool.tool_def
        server, function = self._server, function_of(self._tool)
        tool = self._bridge.catalog.tool(
            self._name,
            definition.parameters_json_schema,
            definition.description,
            origin="mcp" if server else "python",
            server=server.id if server else None,
            functions=[function] if function else [],
            aliases=aliases_in(function) if function else None,
        )
        binder = ToolBinder(self._tool, ctx, tool, sent, self._values, is_mcp=server is not None)
        flag: Any = None
        if definition.kind == "unapproved":
            flag = True
        elif self._asking:
            flag = self._flag
        guards = []
        if validator := self._tool.args_validator_func:
            version = Guard(validator).version
            guards = [Guard(self._validate, version, before_asking=False, name="args_validator")]
        tool = tool.for_call(
            self._enter,
            flag=flag,
            guards=guards,
            binder=binder,
            takes_context=True,
            read_only=self._read_only(),
            recheck=self._recheck,
        )
        agent = ctx.agent.name if ctx.agent else None
        said = response.text if (response := self._last_response()) else None
        scope = self._bridge.scope(agent, ctx.conversation_id, ctx.user_id, said=said)
        return Intent(tool, sent, key_of(ctx.tool_call_id, turn), scope)

    def _read_only(self) -> ReadOnlyList | None:
        server, manager = self._server, self._ctx.tool_manager
        if server is None or manager is None or self._tool.args_validator_func:
            return None
        entries = {
            name: {
                "description": tool.tool_def.description,
                "inputSchema": tool.tool_def.parameters_json_schema,
                "annotations": {"readOnlyHint": _is_read_only(tool.tool_def.annotations)},
            }
            for name, tool in (manager.tools or {}).items()
            if _server_of(getattr(tool, "flagged", tool)) is server
        }
        return self._bridge.catalog.read_only(self._name, server.id, entries)

    async def _recheck(self, args: dict[str, Any]) -> Verdict:
        ctx, hooks = self._context(True), self._ctx.root_capability
        if hooks is None:
            return args
        call = ToolCallPart(self._name, as_json(args), ctx.tool_call_id or "")
        about: dict[str, Any] = {"call": call, "tool_def": self._tool.tool_def}
        try:
            await hooks.before_tool_validate(ctx, args=call.args_as_dict(), **about)
            args = await hooks.after_tool_validate(ctx, args=args, **about)
            await hooks.wrap_tool_execute(ctx, args=args, handler=astop, **about)
        except HandlerCalled as called:
            return await hooks.before_tool_execute(ctx, args=called.given, **about)
        return "a hook answered in place of the tool"

    def _as_the_model_made_it(self) -> tuple[str | None, Any]:
        """The call's turn and raw arguments, which unlike validated ones never vary on resume."""
        wanted = (self._ctx.tool_call_id, self._name)
        if response := self._last_response():
            for part in response.tool_calls:
                if (part.tool_call_id, part.tool_name) == wanted:
                    return f"{response.timestamp.timestamp():.6f}", part.args_as_dict()
        return None, as_json(self._values)  # another tool made this call

    def _last_response(self) -> ModelResponse | None:
        messages = reversed(self._ctx.messages)
        return next((each for each in messages if isinstance(each, ModelResponse)), None)

    def _flag(self, call: ToolCall) -> bool:
        return any(
            layer.approval_required_func(self._ctx, self._tool.tool_def, call.args)
            for layer in self._asking
        )

    async def _validate(self, call: ToolCall) -> str | None:
        assert self._tool.args_validator_func
        try:
            await validate_only(self._tool.args_validator_func, self._context(False), **call.args)
        except (ModelRetry, ToolFailed) as error:
            return error.message
        return None

    async def _enter(self, values: dict[str, Any], state: RunState) -> Any:
        if not (replay := self._replay):
            return await self._call(values, state)
        with replay.entered(state):
            try:
                value = await self._call(values, state)
            except (Paused, BaseExceptionGroup):
                if not replay.held:
                    raise
        if replay.held:
            await replay.leave(state)
        return value

    async def _call(self, values: dict[str, Any], state: RunState) -> Any:
        ctx, validator = self._context(state.was_approved), self._tool.args_validator_func
        try:
            if validator and not ctx.tool_call_approved:
                await awaited(validator(ctx, **values))
            return await self._toolset.call_tool(self._name, values, ctx, self._tool)
        except ApprovalRequired as asked:
            if ctx.tool_call_approved:
                raise ToolFailed(f"{self._name} asked again for the approval it had.") from None
            message, metadata = f"Let {self._name} go on?", as_json(asked.metadata)
            await run_async(state.request_approval(message, metadata))
            raise
        except CallDeferred as deferred:
            self._deferred = deferred
            return "The tool handed its work on. Its result arrives outside the gate."
        except Exception as error:
            if isinstance(error, ModelRetry) and isinstance(error.__context__, TimeoutError):
                raise OutcomeUnknown("it timed out while it ran") from error
            is_from_hook = isinstance(error, ModelRetry | ToolFailed) and not error.__cause__
            if self._server and not is_from_hook:
                raise_if_lost(error)
            raise

    def _context(self, approved: bool) -> RunContext[Any]:
        """The run's context, with the ledger's answer on approval in place of the history's."""
        if self._ctx.tool_call_approved == approved:
            return self._ctx
        return dataclasses.replace(self._ctx, tool_call_approved=approved)


async def validate_only(
    validator: Callable[..., Any], ctx: RunContext[Any], /, **values: Any
) -> None:
    """Run a tool's `args_validator`, but ignore a request for approval. The gate asks instead."""
    try:
        await awaited(validator(ctx, **values))
    except ApprovalRequired:
        return


def _layers(tool: Any) -> Iterator[AbstractToolset[Any]]:
    """The toolsets that a call goes through, from the outside in."""
    while tool is not None:
        toolset = getattr(tool, "source_toolset", tool.toolset)
        while toolset is not None:
            yield toolset
            toolset = getattr(toolset, "wrapped", None)
        tool = getattr(tool, "source_tool", None)


def _server_of(tool: ToolsetTool[Any]) -> AbstractToolset[Any] | None:
    return next(filter(_is_mcp, _layers(tool)), None)


def _is_mcp(toolset: AbstractToolset[Any]) -> bool:
    return any(kind.__module__ == "pydantic_ai.mcp" for kind in type(toolset).__mro__)


def _is_read_only(annotations: Any) -> bool:
    hints = as_json(annotations) or {}
    return True in (hints.get("readOnlyHint"), hints.get("read_only_hint"), hints.get("read_only"))


def _with_notice(value: Any, notice: str) -> Any:
    if isinstance(value, ToolReturn):
        return dataclasses.replace(value, return_value=_with_notice(value.return_value, notice))
    return f"{notice}\n\n{value}" if isinstance(value, str) else [notice, value]
