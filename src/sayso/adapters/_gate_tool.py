"""A framework's tool that is also a `gate.tool`: its checks move into the adapter's one call."""

import dataclasses
import inspect
from collections.abc import Callable, Iterator, Sequence
from typing import Any

from msgspec.structs import replace

from sayso._core.schemas import Schema
from sayso._core.values import Arguments, hash_text
from sayso._gate.tools.guards import Guard, ToolCall
from sayso._gate.tools.tool import Binder, Bound, Tool


class GateToolBinder:
    """The `gate.tool` validates what the framework hands it, so people must see that result."""

    def __init__(self, outer: Binder, gate_tool: Binder) -> None:
        self.schema = outer.schema
        self._outer, self._gate_tool = outer, gate_tool

    def to_json(self, given: Any) -> Arguments:
        return self._outer.to_json(given)

    def bind(self, sent: Arguments) -> Bound:
        bound = self._outer.bind(sent)
        return Bound(bound.values, self._gate_tool.bind(bound.arguments).arguments)


def is_same_tool(
    gate_tool: Tool, schema: Schema | None, gated: Any, functions: Sequence[Any]
) -> bool:
    """Whether a tool with the name of `own` takes its arguments, and is or calls `gated`.

    Another function must not borrow the `ask=False` or the `idempotent` of a namesake.
    """
    if schema is None or _names(schema) != _names(gate_tool.binder.schema or {}):
        return False
    reached = (each for function in functions for each in (function, *_named_by(function)))
    return any(inspect.unwrap(each) == inspect.unwrap(gated) for each in reached)


def _named_by(function: Any) -> Iterator[Any]:
    """The functions that its code names, directly or as an attribute of something that it names."""
    function = inspect.unwrap(getattr(function, "func", function))
    if not hasattr(function, "__code__"):
        return
    yield function
    names, variables = function.__code__.co_names, inspect.getclosurevars(function)
    owner = getattr(function, "__self__", None)
    for value in (owner, *variables.nonlocals.values(), *variables.globals.values()):
        attributes = (inspect.getattr_static(value, name, None) for name in names)
        yield from filter(inspect.isroutine, (value, *attributes))


def with_gate_tool_options(gate_tool: Tool, fields: dict[str, Any]) -> dict[str, Any]:
    """`fields`, from the adapter's `tools=`, with the options of `own` added to them."""
    theirs, ours = gate_tool.definition, fields["definition"]

    def native(check: Any) -> Any:
        return _on_validated(gate_tool, check, as_json=False) if callable(check) else check

    def as_json(check: Any) -> Any:
        return _on_validated(gate_tool, check, as_json=True) if callable(check) else check

    guards = tuple(
        Guard(wrap(each.check), each.version, each.before_asking, name=each.name)
        for wrap, listed in ((native, gate_tool.guards), (as_json, fields["guards"]))
        for each in listed
    )
    version = ours.version or theirs.version
    return fields | {
        "gate_tool": gate_tool,
        "ask": as_json(fields["ask"]),
        "flags": () if gate_tool.ask is None else (native(gate_tool.ask),),
        "guards": guards,
        "preview": as_json(fields["preview"]) or native(gate_tool.preview),
        "workspace": gate_tool.workspace,
        "takes_context": gate_tool.takes_context,
        "definition": replace(
            ours,
            version=version,
            code=None if version else hash_text(f"{ours.code} {theirs.code}")[:16],
            summary=ours.summary or theirs.summary,
            secret=tuple(sorted({*ours.secret, *theirs.secret})),
            expires=ours.expires or theirs.expires,
            idempotent=ours.idempotent or theirs.idempotent,
            # Its questions wait in place, as the framework may not let it be left midway.
            resumable=ours.resumable and not gate_tool.takes_context,
        ),
    }


def _on_validated(gate_tool: Tool, check: Any, *, as_json: bool) -> Callable[[ToolCall], Any]:
    """Checks see what it makes of the arguments. Its own were written for values such as dates."""

    def typed(call: ToolCall) -> Any:
        bound = gate_tool.binder.bind(gate_tool.binder.to_json(dict(call.args)))
        return check(dataclasses.replace(call, args=bound.arguments if as_json else bound.values))

    async def atyped(call: ToolCall) -> Any:
        return await typed(call)

    return atyped if inspect.iscoroutinefunction(check) else typed


def _names(schema: Schema) -> set[str]:
    return set(schema.get("properties", ()))
