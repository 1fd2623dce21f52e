"""Gating the computer tool. Each action is a call of its own, and waits in place."""

import dataclasses
import weakref
from typing import Any

from agents import AgentBase, AsyncComputer, ComputerTool, RunContextWrapper
from agents.run_internal.tool_actions import ComputerAction
from agents.tool import resolve_computer

from sayso._core.schemas import shape_of
from sayso._core.values import normalize_arguments
from sayso._gate.flow import awaited, run_async
from sayso._system.ids import new_id
from sayso.adapters._bridge import Bridge, Intent, key_of

from ._state import key_and_scope

_ARGUMENTS = ("x", "y", "button", "scroll_x", "scroll_y", "text", "keys", "path")

# The result of a computer call can only be a screenshot, so text for the model waits here until its
# next request.
_notices: weakref.WeakKeyDictionary[RunContextWrapper[Any], list[str]] = weakref.WeakKeyDictionary()


def gated_computer(
    bridge: Bridge, agent: AgentBase[Any], tool: ComputerTool[Any]
) -> ComputerTool[Any]:
    """A gated copy of the tool. The SDK still creates and disposes of the real computer."""

    async def create(*, run_context: RunContextWrapper[Any]) -> AsyncComputer:
        computer = await resolve_computer(tool=tool, run_context=run_context)
        return _Computer(bridge, agent, computer, run_context)

    return dataclasses.replace(tool, computer=create)


def notices_for(run: RunContextWrapper[Any]) -> list[Any]:
    return [{"role": "user", "content": text} for text in _notices.pop(run, ())] if _notices else []


class _Computer(AsyncComputer):
    def __init__(
        self, bridge: Bridge, agent: AgentBase[Any], computer: Any, run: RunContextWrapper[Any]
    ) -> None:
        self._bridge = bridge
        self._agent = agent
        self._computer = computer
        self._run = run
        self._is_stopped = False

    @property
    def environment(self) -> Any:
        return self._computer.environment

    @property
    def dimensions(self) -> Any:
        return self._computer.dimensions

    async def screenshot(self) -> str:
        return str(await awaited(self._computer.screenshot()))

    async def wait(self) -> None:
        await awaited(self._computer.wait())

    async def click(self, x: int, y: int, button: Any, *, keys: Any = None) -> None:
        await self._act("click", keys, x=x, y=y, button=button)

    async def double_click(self, x: int, y: int, *, keys: Any = None) -> None:
        await self._act("double_click", keys, x=x, y=y)

    async def scroll(
        self, x: int, y: int, scroll_x: int, scroll_y: int, *, keys: Any = None
    ) -> None:
        await self._act("scroll", keys, x=x, y=y, scroll_x=scroll_x, scroll_y=scroll_y)

    async def type(self, text: str) -> None:
        await self._act("type", None, text=text)

    async def move(self, x: int, y: int, *, keys: Any = None) -> None:
        await self._act("move", keys, x=x, y=y)

    async def keypress(self, keys: list[str]) -> None:
        await self._act("keypress", None, keys=keys)

    async def drag(self, path: list[tuple[int, int]], *, keys: Any = None) -> None:
        await self._act("drag", keys, path=[list(point) for point in path])

    async def _act(self, action: str, modifiers: Any, /, **given: Any) -> None:
        if self._is_stopped:  # the rest of the batch assumes that the refused action ran
            self._tell(f"The {action} after it did not run either.")
            return
        method = getattr(self._computer, action)
        named = ComputerAction._filter_supported_kwargs(
            method_name=action, method=method, kwargs={"keys": modifiers}
        )

        async def body(values: dict[str, Any], _: None) -> None:
            if "path" in values:
                values["path"] = [tuple(point) for point in values["path"]]
            await awaited(method(*(values[n] for n in given), **{n: values[n] for n in named}))

        arguments = normalize_arguments({"action": action, **given, **named})
        schema = shape_of(arguments)
        # An edit can't change the action, or add what it would not use.
        unused = dict.fromkeys(_ARGUMENTS, False)
        schema["properties"] = unused | schema["properties"] | {"action": {"const": action}}
        tool = self._bridge.catalog.tool("computer", schema).for_call(body)
        _, scope = key_and_scope(self._bridge, self._run, self._agent, None)
        intent = Intent(tool, arguments, key_of(action, new_id()), scope)
        result = await run_async(self._bridge.run(intent, pause=False))
        if result.error:
            raise result.error
        self._is_stopped = bool(result.refusal)
        if words := result.refusal or result.notice:
            self._tell(f"About your {action}: {words}")

    def _tell(self, text: str) -> None:
        _notices.setdefault(self._run, []).append(text)
