"""Gating an agent as it is made, which is the only time that its whole set-up can be seen."""

import copy
import functools
import inspect
from collections.abc import Callable
from typing import Any, ParamSpec, TypeVar

from langchain.agents.middleware import HumanInTheLoopMiddleware

from sayso._core.errors import InvalidInput
from sayso._gate.gate import Gate
from sayso.adapters._catalog import Declarations

from ._middleware import SaysoMiddleware

P = ParamSpec("P")
R = TypeVar("R")


def gate_factory(
    factory: Callable[P, R], gate: Gate, *, pause: bool = False, tools: Declarations | None = None
) -> Callable[P, R]:
    """`create_agent`, making gated agents: `create_agent = gate_factory(create_agent, gate)`.

    It lists a `SaysoMiddleware` last, gives it the flags of any `HumanInTheLoopMiddleware`, and
    names the tools that can't be gated.
    """
    if not callable(factory) or "middleware" not in inspect.signature(factory).parameters:
        raise InvalidInput("gate_factory takes create_agent itself, and a gate.")
    SaysoMiddleware(gate, pause=pause, tools=tools)  # a mistake in these shows now

    @functools.wraps(factory)
    def create(*args: P.args, **kwargs: P.kwargs) -> R:
        given = inspect.signature(factory).bind(*args, **kwargs)
        flags: dict[str, Any] = {}
        kept = [_without_flags(each, flags) for each in given.arguments.get("middleware", ())]
        ours = SaysoMiddleware(gate, pause=pause, interrupt_on=flags, tools=tools)
        earlier = [*filter(None, kept)]
        ours._attach(given.arguments.get("tools") or (), earlier)  # noqa: SLF001 (not public)
        given.arguments["middleware"] = [*earlier, ours]
        return factory(*given.args, **given.kwargs)

    return create


def _without_flags(middleware: Any, flags: dict[str, Any]) -> Any:
    """Move its flags to `flags`. It keeps those that Sayso can't ask about, or already has."""
    if isinstance(middleware, SaysoMiddleware):
        raise InvalidInput("gate_factory adds a SaysoMiddleware itself. Remove yours.")
    if type(middleware) is not HumanInTheLoopMiddleware:
        return middleware
    rest = copy.copy(middleware)
    rest.interrupt_on = {}
    for name, setting in middleware.interrupt_on.items():
        moves = "approve" in setting["allowed_decisions"] and name not in flags
        (flags if moves else rest.interrupt_on)[name] = setting
    return rest if rest.interrupt_on else None
