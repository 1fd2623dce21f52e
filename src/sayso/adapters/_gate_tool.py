"""Handling a framework's tool that is also a `gate.tool`, so that a person is asked only once.

The adapter's call takes on the options and checks of the `gate.tool`.
"""

import dataclasses
import functools
import inspect
import re
from collections.abc import Callable, Iterator, Sequence
from decimal import Decimal
from typing import Any

from msgspec.structs import replace

from sayso._core.schemas import Schema
from sayso._core.values import Arguments, hash_text
from sayso._gate.tools.guards import Guard, ToolCall
from sayso._gate.tools.tool import Binder, Bound, Tool

_FRACTION = re.compile(r"-?(0|[1-9]\d*)\.\d+", re.ASCII)


class GateToolBinder:
    """Validates as the framework does and then as the `gate.tool` does, so people see what runs."""

    def __init__(self, outer: Binder, gate_tool: Binder) -> None:
        self.schema = outer.schema
        self._outer, self._gate_tool = outer, gate_tool

    def to_json(self, given: Any) -> Arguments:
        return self._outer.to_json(given)

    def bind(self, sent: Arguments) -> Bound:
        bound = self._outer.bind(sent)
        shown = self._gate_tool.bind(bound.arguments).arguments
        return Bound(bound.values, _with_zeros(shown, bound.arguments, sent))


def _with_zeros(shown: Any, between: Any, sent: Any) -> Any:
    """Give each `Decimal` back the zeros that it lost while it was a number `between` the two.

    Otherwise an edit to 12.50 would come back as 12.5, and people would be asked again.
    """
    match shown, between, sent:
        case dict(), dict(), dict():
            return {k: _with_zeros(v, between.get(k), sent.get(k)) for k, v in shown.items()}
        case list(), list(), list() if len(shown) == len(between) == len(sent):
            return list(map(_with_zeros, shown, between, sent))
        case str(), _, str() if type(between) in (int, float) and _FRACTION.fullmatch(sent):
            return sent if Decimal(sent) == Decimal(repr(between)) else shown
    return shown


def is_same_tool(
    gate_tool: Tool, schema: Schema | None, gated: Any, functions: Sequence[Any]
) -> bool:
    """Whether a framework's tool is, or calls, the `gate.tool` of the same name.

    `gated` is the function of the `gate.tool`, and `functions` are those of the framework's tool.
    The name alone is not enough, or an unrelated function could inherit `ask=False` or
    `idempotent`.
    """
    if schema is None or _names(schema) != _names(gate_tool.binder.schema or {}):
        return False
    reached = (each for function in functions for each in (function, *_named_by(function)))
    return any(inspect.unwrap(each) == inspect.unwrap(gated) for each in reached)


def _named_by(function: Any) -> Iterator[Any]:
    """A function, and the functions that its code refers to, directly or as attributes."""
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
    """Add the options of a `gate.tool` to `fields`, which come from the adapter's `tools=`."""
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
            # A `gate.tool` that asks in mid-run waits in place, because the framework may not be
            # able to exit it midway.
            resumable=ours.resumable and not gate_tool.takes_context,
        ),
    }


def _on_validated(gate_tool: Tool, check: Any, *, as_json: bool) -> Callable[[ToolCall], Any]:
    """Wrap a check so that it sees the arguments as the `gate.tool` validates them.

    The tool's own checks expect Python values, such as dates. Those from `tools=` expect JSON.
    """

    def typed(call: ToolCall) -> Any:
        bound = gate_tool.binder.bind(gate_tool.binder.to_json(dict(call.args)))
        return check(dataclasses.replace(call, args=bound.arguments if as_json else bound.values))

    async def atyped(call: ToolCall) -> Any:
        return await typed(call)

    return functools.wraps(check)(atyped if inspect.iscoroutinefunction(check) else typed)


def _names(schema: Schema) -> set[str]:
    return set(schema.get("properties", ()))
