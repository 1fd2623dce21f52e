"""The arguments of a Pydantic AI call, as people see them and as the tool gets them."""

from typing import Any

import pydantic
from pydantic_ai import RunContext
from pydantic_ai.toolsets import ToolsetTool
from pydantic_core import to_jsonable_python

from ..._core.errors import InvalidInput
from ..._core.values import Arguments, canonical, normalize_arguments
from ..._gate.tool import Bound, Tool


class ToolBinder:
    """The framework has validated the model's arguments, and run its hooks. An edit is new."""

    def __init__(
        self,
        tool: ToolsetTool[Any],
        ctx: RunContext[Any],
        described: Tool,
        sent: Any,
        values: dict[str, Any],
        *,
        is_mcp: bool,
    ) -> None:
        self.schema, self._described = described.binder.schema, described.binder
        self._is_mcp = is_mcp
        self._tool, self._ctx, self._secret = tool, ctx, described.definition.secret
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
        arguments = _with_excluded(members, as_json(members))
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


def as_json(value: Any) -> Any:
    return to_jsonable_python(value, serialize_unknown=True, bytes_mode="base64")


def _with_excluded(value: Any, shown: Any) -> Any:
    """A field with `exclude=True` reaches the tool, so a person must see it too."""
    if isinstance(value, pydantic.RootModel):
        return _with_excluded(value.root, shown)
    if isinstance(value, pydantic.BaseModel) and isinstance(shown, dict):
        for name, field in type(value).model_fields.items():
            member, label = getattr(value, name), field.serialization_alias or name
            shown[label] = _with_excluded(
                member, shown[label] if label in shown else as_json(member)
            )
    elif isinstance(value, dict) and isinstance(shown, dict):
        return {name: _with_excluded(value.get(name), each) for name, each in shown.items()}
    elif isinstance(value, list | tuple) and isinstance(shown, list) and len(value) == len(shown):
        return list(map(_with_excluded, value, shown))
    return shown
