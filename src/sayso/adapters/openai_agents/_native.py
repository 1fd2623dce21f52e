"""Gating the SDK's shell, patch and custom tools. Their calls always wait in place."""

import dataclasses
from collections.abc import Callable
from typing import Any

from agents import AgentBase, ApplyPatchTool, CustomTool, LocalShellTool, ShellTool
from agents.editor import ApplyPatchOperation
from agents.util._approvals import evaluate_needs_approval_setting

from sayso._core.errors import InvalidInput
from sayso._core.schemas import shape_of
from sayso._gate.flow import awaited, run_async
from sayso._gate.tools.guards import ToolCall
from sayso._system.ids import new_id
from sayso.adapters._bridge import Bridge, Intent, key_of

from ._state import key_and_scope

Native = ShellTool | LocalShellTool | ApplyPatchTool | CustomTool


class NotRun(Exception):
    """A refused call. The SDK reports an executor's error to the model as the call's failure."""


def is_native(tool: object) -> bool:
    return isinstance(tool, Native) and getattr(tool, "executor", True) is not None


def check_native(tool: Any) -> None:
    if getattr(tool, "on_approval", None):
        raise InvalidInput(
            f"Sayso answers for {tool.name}. Remove its on_approval, and move any checks to guards."
        )


class GatedNative:
    def __init__(self, bridge: Bridge, agent: AgentBase[Any], tool: Any) -> None:
        self._bridge = bridge
        self._agent = agent
        self._tool = tool

    def replacement(self) -> Any:
        if isinstance(self._tool, LocalShellTool):
            return dataclasses.replace(self._tool, executor=self._local_shell)
        changes: dict[str, Any] = {"on_invoke_tool": self._custom}
        if isinstance(self._tool, ShellTool):
            changes = {"executor": self._shell}
        elif isinstance(self._tool, ApplyPatchTool):
            changes = {"editor": self}
        return dataclasses.replace(self._tool, needs_approval=False, **changes)

    async def create_file(self, operation: ApplyPatchOperation) -> Any:
        fields = {name: getattr(operation, name) for name in ("type", "path", "diff", "move_to")}
        return await self._run(
            {name: value for name, value in fields.items() if value is not None},
            operation.ctx_wrapper,
            operation.call_id,
            lambda arguments: dataclasses.replace(operation, **arguments),
            getattr(self._tool.editor, operation.type),
        )

    update_file = delete_file = create_file

    async def _shell(self, request: Any) -> Any:
        def execute(action: Any) -> Any:
            data = dataclasses.replace(request.data, action=action)
            return self._tool.executor(dataclasses.replace(request, data=data))

        return await self._run(
            {"commands": request.data.action.commands},
            request.ctx_wrapper,
            request.data.call_id,
            lambda arguments: dataclasses.replace(request.data.action, **arguments),
            execute,
        )

    async def _local_shell(self, request: Any) -> Any:
        def execute(action: Any) -> Any:
            data = request.data.model_copy(update={"action": action})
            return self._tool.executor(dataclasses.replace(request, data=data))

        try:
            return await self._run(
                request.data.action.model_dump(exclude={"type"}, exclude_none=True),
                request.ctx_wrapper,
                request.data.call_id,
                lambda arguments: request.data.action.model_copy(update=arguments),
                execute,
            )
        except NotRun as refusal:
            return str(refusal)  # from this executor, an error would end the run

    async def _custom(self, context: Any, text: str) -> Any:
        return await self._run(
            {"input": text},
            context,
            context.tool_call_id,
            lambda arguments: arguments["input"],
            lambda approved: self._tool.on_invoke_tool(context, approved),
        )

    async def _run(
        self,
        arguments: dict[str, Any],
        run: Any,
        call_id: str | None,
        rebuild: Callable[[dict[str, Any]], Any],
        execute: Callable[[Any], Any],
    ) -> Any:
        setting: Any = getattr(self._tool, "needs_approval", False)

        async def asks(call: ToolCall) -> bool:
            return await evaluate_needs_approval_setting(setting, run, rebuild(call.args), call_id)

        async def body(values: dict[str, Any], _: None) -> Any:
            return await awaited(execute(rebuild(values)))

        # The executor of a patch is chosen by its type, and an edit can't change the tool.
        schema = shape_of(arguments)
        if "type" in arguments:
            schema["properties"]["type"] = {"const": arguments["type"]}
        tool = self._bridge.catalog.tool(self._tool.name, schema)
        tool = tool.for_call(body, flag=asks if callable(setting) else setting or None)
        _, scope = key_and_scope(self._bridge, run, self._agent, call_id)
        intent = Intent(tool, arguments, key_of(call_id, new_id()), scope)  # it is never resumed
        result = await run_async(self._bridge.run(intent, pause=False))
        if result.error or result.refusal:
            raise result.error or NotRun(result.refusal)
        return _with_notice(result.value, result.notice) if result.notice else result.value


def _with_notice(output: Any, notice: str) -> Any:
    entries = getattr(output, "output", None)
    if isinstance(entries, list) and entries:  # a shell's output has one entry for each command
        first = dataclasses.replace(entries[0], stdout=f"{notice}\n\n{entries[0].stdout}")
        return dataclasses.replace(output, output=[first, *entries[1:]])
    if hasattr(output, "status"):  # the result of a patch
        return dataclasses.replace(output, output=f"{notice}\n\n{entries or ''}")
    return f"{notice}\n\n{output or ''}"
