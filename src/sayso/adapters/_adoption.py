"""A framework's tool that is also a `gate.tool`: its checks move into the adapter's one call."""

import dataclasses
import inspect
from collections.abc import Callable
from typing import Any

from msgspec.structs import replace

from .._core.schemas import Schema
from .._gate.guards import Guard, ToolCall
from .._gate.tool import Tool


def is_same_tool(own: Tool, schema: Schema | None) -> bool:
    """Of two tools with one name: whether they also take the same arguments."""
    return schema is not None and _names(schema) == _names(own.binder.schema or {})


def adopted(own: Tool, fields: dict[str, Any]) -> dict[str, Any]:
    """`fields`, from the adapter's `tools=`, with the options of `own` added to them."""
    theirs, ours = own.definition, fields["definition"]
    guards = (
        Guard(_typed(own, each.check), each.version, each.before_asking, name=each.name)
        for each in own.guards
    )
    ask = _typed(own, own.ask) if callable(own.ask) else own.ask
    return fields | {
        "own": own,
        "flags": () if ask is None else (ask,),
        "guards": (*guards, *fields["guards"]),
        "preview": fields["preview"] or (own.preview and _typed(own, own.preview)),
        "workspace": own.workspace,
        "takes_context": own.takes_context,
        "definition": replace(
            ours,
            version=ours.version or theirs.version,
            summary=ours.summary or theirs.summary,
            secret=tuple(sorted({*ours.secret, *theirs.secret})),
            expires=ours.expires or theirs.expires,
            idempotent=ours.idempotent or theirs.idempotent,
            # Its questions wait in place, as the framework may not let it be left midway.
            resumable=ours.resumable and not own.takes_context,
        ),
    }


def _typed(own: Tool, check: Callable[[ToolCall], Any]) -> Callable[[ToolCall], Any]:
    """Its checks were written for its own values, such as dates, and not for their JSON."""

    def typed(call: ToolCall) -> Any:
        values = own.binder.bind(own.binder.to_json(call.args)).values
        return check(dataclasses.replace(call, args=values))

    async def atyped(call: ToolCall) -> Any:
        return await typed(call)

    return atyped if inspect.iscoroutinefunction(check) else typed


def _names(schema: Schema) -> set[str]:
    return set(schema.get("properties", ()))
