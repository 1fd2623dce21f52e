"""One Pydantic AI tool call, on its way through the gate."""

import dataclasses
import inspect
from collections.abc import Callable, Iterator
from typing import Any

import pydantic
from pydantic_ai import ApprovalRequired, CallDeferred, ModelRetry, RunContext, ToolFailed
from pydantic_ai.messages import ModelResponse, ToolReturn
from pydantic_ai.toolsets import AbstractToolset, ApprovalRequiredToolset, ToolsetTool
from pydantic_core import to_jsonable_python

from ..._core.errors import InvalidInput, OutcomeUnknown
from ..._core.values import Arguments, canonical, normalize_arguments
from ..._gate.context import AsyncContext
from ..._gate.effects import adrive
from ..._gate.guards import Guard, ToolCall
from ..._gate.tool import Binder, Bound
from ..._service.ids import new_id
from .._bridge import Bridge, Intent, key_of, shown, was_approved


class GatedCall:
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
        self._layers = list(_layers(tool))
        self._deferred: CallDeferred | None = None

    async def result(self) -> Any:
        bridge = self._bridge
        # A nested run would hand its pause to the tool that started it, not to the app.
        pause = bridge.pause and not bridge.is_nested
        result = await adrive(bridge.run(self._intent(), pause=pause))
        if self._deferred:
            raise self._deferred
        if result.held:
            raise ApprovalRequired({"sayso": shown(result.held)})
        if result.notice and isinstance(result.error, ModelRetry | ToolFailed):
            raise type(result.error)(f"{result.notice}\n\n{result.error.message}")
        if result.error:
            raise result.error
        if result.refusal:
            raise ToolFailed(result.refusal)
        return _with_notice(result.value, result.notice) if result.notice else result.value

    def _intent(self) -> Intent:
        ctx, definition = self._ctx, self._tool.tool_def
        server = next((each for each in self._layers if _is_mcp(each)), None)
        tool = self._bridge.catalog.tool(
            self._name,
            definition.parameters_json_schema,
            definition.description,
            origin="mcp" if server else "python",
            server=server.id if server else None,
        )
        turn, sent = self._as_the_model_made_it()
        binder = _Binder(self._tool, ctx, tool.binder, tool.definition.secret, sent, self._values)
        predicates = [each for each in self._layers if isinstance(each, ApprovalRequiredToolset)]
        flag: Any = None
        if definition.kind == "unapproved":
            flag = True
        elif predicates:
            flag = self._flag
        guards = []
        if validator := self._tool.args_validator_func:
            version = Guard(validator).version
            guards = [Guard(self._validate, version, before_asking=False, name="args_validator")]
        elif flag is None and server and _is_read_only(definition.annotations):
            flag = False
        tool = tool.for_call(
            self._enter, flag=flag, guards=guards, binder=binder, takes_context=True
        )
        agent = ctx.agent.name if ctx.agent else None
        scope = self._bridge.scope(agent, ctx.conversation_id, ctx.user_id)
        return Intent(tool, sent, key_of(ctx.tool_call_id, turn), scope)

    def _as_the_model_made_it(self) -> tuple[str, Any]:
        """Its turn and its arguments. Unlike validated ones, they are the same at every resume."""
        messages, wanted = reversed(self._ctx.messages), (self._ctx.tool_call_id, self._name)
        if response := next((each for each in messages if isinstance(each, ModelResponse)), None):
            for part in response.tool_calls:
                if (part.tool_call_id, part.tool_name) == wanted:
                    return f"{response.timestamp.timestamp():.6f}", part.args_as_dict()
        return new_id(), _as_json(self._values)  # another tool made this call

    def _flag(self, call: ToolCall) -> bool:
        return any(
            layer.approval_required_func(self._ctx, self._tool.tool_def, call.args)
            for layer in self._layers
            if isinstance(layer, ApprovalRequiredToolset)
        )

    async def _validate(self, call: ToolCall) -> str | None:
        assert self._tool.args_validator_func
        try:
            await validate_only(self._tool.args_validator_func, self._context(False), **call.args)
        except (ModelRetry, ToolFailed) as error:
            return error.message
        return None

    async def _enter(self, values: dict[str, Any], context: AsyncContext) -> Any:
        ctx, validator = self._context(was_approved(context)), self._tool.args_validator_func
        try:
            if validator and not ctx.tool_call_approved:
                await _maybe_awaited(validator(ctx, **values))
            return await self._toolset.call_tool(self._name, values, ctx, self._tool)
        except ApprovalRequired as asked:
            if ctx.tool_call_approved:
                raise ToolFailed(f"{self._name} asked again for the approval it had.") from None
            message, metadata = f"Let {self._name} go on?", _as_json(asked.metadata)
            await context.request_approval(message, metadata=metadata)
            raise
        except CallDeferred as deferred:
            self._deferred = deferred
            return "The tool handed its work on. Its result arrives outside the gate."
        except ModelRetry as error:
            if isinstance(error.__context__, TimeoutError):
                raise OutcomeUnknown("it timed out while it ran") from error
            raise

    def _context(self, approved: bool) -> RunContext[Any]:
        """The history's word on approval is only a claim. The ledger's replaces it."""
        if self._ctx.tool_call_approved == approved:
            return self._ctx
        return dataclasses.replace(self._ctx, tool_call_approved=approved)


class _Binder:
    """The framework has validated the model's arguments, and run its hooks. An edit is new."""

    def __init__(
        self,
        tool: ToolsetTool[Any],
        ctx: RunContext[Any],
        described: Binder,
        secret: tuple[str, ...],
        sent: Any,
        values: dict[str, Any],
    ) -> None:
        self.schema, self._described = described.schema, described
        self._is_mcp = any(map(_is_mcp, _layers(tool)))
        self._tool, self._ctx, self._secret = tool, ctx, secret
        self._sent, self._values = sent, values

    def to_json(self, given: Any) -> Arguments:
        return normalize_arguments(given)

    def bind(self, sent: Arguments) -> Bound:
        values = self._values if sent == self._sent else self._validated(sent)
        if self._is_mcp:  # the framework leaves the schema to the server, which comes too late
            self._described.bind(normalize_arguments(values))
        return Bound(values, normalize_arguments(self._shown(values, sent)))

    def _shown(self, values: dict[str, Any], sent: Arguments) -> Any:
        members, properties = values, (self.schema or {}).get("properties", {})
        if len(values) == 1 and properties and not values.keys() & properties.keys():
            (members,) = values.values()  # a tool that takes one model shows that model's fields
        arguments = _as_json(members)
        # Pydantic writes a secret as stars, which would hash alike for every value.
        return arguments | {name: sent[name] for name in self._secret if name in sent}

    def _validated(self, sent: Arguments) -> dict[str, Any]:
        validator, context = self._tool.args_validator, self._ctx.validation_context
        try:
            values: dict[str, Any] = validator.validate_json(canonical(sent), context=context)
        except pydantic.ValidationError as error:
            problems = (f"{'.'.join(map(str, e['loc']))}: {e['msg']}" for e in error.errors()[:5])
            raise InvalidInput(f"invalid arguments: {'; '.join(problems)}") from None
        return values


async def validate_only(
    validator: Callable[..., Any], ctx: RunContext[Any], /, **values: Any
) -> None:
    """Run a tool's `args_validator`, less its call for approval, which the gate makes instead."""
    try:
        await _maybe_awaited(validator(ctx, **values))
    except ApprovalRequired:
        return


async def _maybe_awaited(value: Any) -> None:
    if inspect.isawaitable(value):
        await value


def _layers(tool: Any) -> Iterator[AbstractToolset[Any]]:
    """The toolsets that a call goes through, from the outside in."""
    while tool is not None:
        toolset = getattr(tool, "source_toolset", tool.toolset)
        while toolset is not None:
            yield toolset
            toolset = getattr(toolset, "wrapped", None)
        tool = getattr(tool, "source_tool", None)


def _is_mcp(toolset: AbstractToolset[Any]) -> bool:
    return any(kind.__module__ == "pydantic_ai.mcp" for kind in type(toolset).__mro__)


def _is_read_only(annotations: Any) -> bool:
    hints = _as_json(annotations) or {}
    return True in (hints.get("readOnlyHint"), hints.get("read_only_hint"), hints.get("read_only"))


def _as_json(value: Any) -> Any:
    return to_jsonable_python(value, serialize_unknown=True, bytes_mode="base64")


def _with_notice(value: Any, notice: str) -> Any:
    if isinstance(value, ToolReturn):
        return dataclasses.replace(value, return_value=_with_notice(value.return_value, notice))
    return f"{notice}\n\n{value}" if isinstance(value, str) else [notice, value]
