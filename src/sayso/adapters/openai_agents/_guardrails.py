"""Turning a tool's input guardrails into guards."""

import copy
import functools
import json
from typing import Any

from agents import (
    FunctionTool,
    ToolInputGuardrail,
    ToolInputGuardrailData,
    ToolInputGuardrailTripwireTriggered,
)
from agents.tool_context import ToolContext

from sayso._gate.tools.guards import Guard, ToolCall
from sayso.adapters._arguments import both_forms


class Guardrails:
    def __init__(
        self, tool: FunctionTool, context: ToolContext[Any], agent: Any, before_asking: bool
    ) -> None:
        self._context = context
        self._agent = agent
        self._tripped: ToolInputGuardrailTripwireTriggered | None = None
        self.guards = [
            Guard(
                functools.partial(self._check, each),
                _version(each),
                before_asking,
                name=each.get_name(),
            )
            for each in tool.tool_input_guardrails or ()
        ]

    def raise_if_tripped(self) -> None:
        """End the run as the SDK would. Call this after the ledger has recorded the block."""
        if self._tripped:
            raise self._tripped

    async def _check(self, guardrail: ToolInputGuardrail[Any], call: ToolCall) -> str | None:
        for args in both_forms(call.args):
            if (refusal := await self._run(guardrail, args)) is not None:
                return refusal
        return None

    async def _run(self, guardrail: ToolInputGuardrail[Any], args: dict[str, Any]) -> str | None:
        context = copy.copy(self._context)
        context.tool_arguments = json.dumps(args, ensure_ascii=False)  # after any edit
        if context.tool_call:
            changes = {"arguments": context.tool_arguments}
            context.tool_call = context.tool_call.model_copy(update=changes)
        output = await guardrail.run(ToolInputGuardrailData(context=context, agent=self._agent))
        if output.behavior["type"] == "allow":
            return None
        if output.behavior["type"] == "reject_content":
            return output.behavior["message"]
        self._tripped = ToolInputGuardrailTripwireTriggered(guardrail=guardrail, output=output)
        return f"guardrail {guardrail.get_name()} stopped the run"


def _version(guardrail: ToolInputGuardrail[Any]) -> str:
    """A guardrail's `version` attribute if it has one, and otherwise a hash of its source."""
    if (version := getattr(guardrail, "version", None)) is not None:
        return str(version)
    function, known = guardrail.guardrail_function, vars(guardrail).get("_sayso_source")
    if known is None or known[0] is not function:
        known = vars(guardrail)["_sayso_source"] = (function, Guard(function).version)  # type: ignore[arg-type]
    return str(known[1])
