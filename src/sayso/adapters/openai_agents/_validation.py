"""The SDK's own validation of a decorated function's arguments."""

import json
from collections.abc import Mapping
from typing import Any

from agents import FunctionTool
from agents._function_tool_arguments import PreparedFunctionArguments

from sayso._core.values import Arguments
from sayso.adapters._validation import aliases_of


class Signature:
    def __init__(self, tool: FunctionTool) -> None:
        # The SDK keeps the function's model in closures, and has no other way to it.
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
