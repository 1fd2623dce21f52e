"""What the adapter keeps in, and reads from, the SDK's own state of a run."""

import json
import weakref
from typing import Any, NamedTuple

from agents import ItemHelpers, ModelResponse, RunContextWrapper, RunState, ToolApprovalItem
from agents import agent_tool_state as nested
from agents import tool as sdk
from agents.tool_context import ToolContext

from sayso._gate.runtime import Scope
from sayso._system.ids import new_id

_MARK = "sayso_run"
_said: dict[int, dict[str, str]] = {}  # by run, and then by the id of the tool call


class Mark(NamedTuple):
    """Identifies a run, with its user and chat. Call ids are unique only within a run."""

    id: str
    user: str | None = None
    chat: str | None = None
    tenant: str | None = None


def mark_run(run: RunContextWrapper[Any], agent: Any, scope: Scope) -> None:
    """Store a `Mark` in the run, unless it has one.

    A saved state has no place for an extension's data, so the mark is stored as the rejection
    message of a made-up call.
    """
    if _stored_mark(run, agent) is None:
        mark = json.dumps(Mark(new_id(), scope.user, scope.chat, scope.tenant))
        run.reject_tool(_mark_item(agent), rejection_message=mark)


def mark_of(run: RunContextWrapper[Any], agent: Any) -> Mark:
    """The run's mark. An unmarked run never pauses, so each of its calls gets a new one."""
    stored = run._approvals and _stored_mark(run, agent)
    return Mark(*json.loads(stored)) if stored else Mark(new_id())


def _stored_mark(run: RunContextWrapper[Any], agent: Any) -> str | None:
    return run.get_rejection_message(_MARK, _MARK, existing_pending=_mark_item(agent))


def _mark_item(agent: Any) -> ToolApprovalItem:
    call = {"type": "function_call", "name": _MARK, "call_id": _MARK, "arguments": "{}"}
    return ToolApprovalItem(agent, call, _MARK)


def note_said(run: RunContextWrapper[Any], response: ModelResponse) -> None:
    """Keep the text of the model's latest response, for the calls that it made."""
    key = id(run.usage)  # a run's tools get other contexts, but the same usage
    if key not in _said:
        weakref.finalize(run.usage, _said.pop, key, None)
    text = "".join(filter(None, map(ItemHelpers.extract_text, response.output)))
    calls = (item.call_id for item in response.output if item.type == "function_call")
    _said[key] = _said.get(key, {}) | dict.fromkeys(calls, text)


def said_before(context: ToolContext[Any]) -> str | None:
    return _said.get(id(context.usage), {}).get(context.tool_call_id)


def run_of(state: RunState[Any, Any], item: ToolApprovalItem) -> RunContextWrapper[Any]:
    """The run, perhaps a nested one, that an interruption belongs to."""
    while found := state._find_nested_approval_state(item):
        state, item = found
    run = state._context  # noqa: SLF001 (the SDK has no public way to a saved run's context)
    assert run
    return run


def has_paused_run(context: ToolContext[Any]) -> bool:
    if context.tool_call is None:
        return False
    scope = nested.get_agent_tool_state_scope(context)
    run = nested.peek_agent_tool_run_result(context.tool_call, scope_id=scope)
    return bool(getattr(run, "interruptions", None))


def forget_paused_run(context: ToolContext[Any]) -> None:
    """Drop the saved nested run of a call that has ended, perhaps in another process."""
    if has_paused_run(context):
        assert context.tool_call
        scope = nested.get_agent_tool_state_scope(context)
        nested.drop_agent_tool_run_result(context.tool_call, scope_id=scope)


def skip_output_schema(context: ToolContext[Any]) -> None:
    """Keep the SDK from checking Sayso's message against the tool's output schema."""
    setattr(context, sdk._DEFAULT_FAILURE_HANDLED_ATTR, True)
