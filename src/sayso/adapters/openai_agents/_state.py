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
from sayso.adapters._bridge import Bridge, key_of

_MARK = "sayso_run"
_said: dict[int, dict[str, str]] = {}  # by run, and then by the id of the tool call


class Mark(NamedTuple):
    """Identifies a run, with its user and chat. Call ids are unique only within a run."""

    id: str
    user: str | None = None
    chat: str | None = None
    tenant: str | None = None


def mark_run(run: RunContextWrapper[Any], agent: Any, scope: Scope) -> None:
    """Store a `Mark` in the run, unless it has one."""
    if load(run, agent, _MARK) is None:
        store(run, agent, _MARK, json.dumps(Mark(new_id(), scope.user, scope.chat, scope.tenant)))


def key_and_scope(
    bridge: Bridge, run: RunContextWrapper[Any], agent: Any, call_id: str | None
) -> tuple[str, Scope]:
    """A call's key and scope. An unmarked run never pauses, so each of its calls gets a new key."""
    stored = load(run, agent, _MARK)
    mark = Mark(*json.loads(stored)) if stored else Mark(new_id())
    config = getattr(run, "run_config", None)
    group = config.group_id if config and not bridge.pause else None
    said = _said.get(id(run.usage), {}).get(call_id or "")
    scope = bridge.scope(agent.name, mark.chat or group, mark.user, mark.tenant, said=said)
    return key_of(call_id, mark.id), scope


def store(run: RunContextWrapper[Any], agent: Any, name: str, text: str) -> None:
    """Keep a text in the run, so that it is saved with the run's state.

    That state has no place for an extension's data, so the text is stored as the rejection message
    of a made-up call.
    """
    run.reject_tool(_made_up_call(agent, name), rejection_message=text)


def load(run: RunContextWrapper[Any], agent: Any, name: str) -> str | None:
    if not run._approvals:
        return None
    return run.get_rejection_message(_MARK, name, existing_pending=_made_up_call(agent, name))


def _made_up_call(agent: Any, name: str) -> ToolApprovalItem:
    call = {"type": "function_call", "name": _MARK, "call_id": name, "arguments": "{}"}
    return ToolApprovalItem(agent, call, _MARK)


def note_said(run: RunContextWrapper[Any], response: ModelResponse) -> None:
    """Keep the text of the model's latest response, for the calls that it made."""
    key = id(run.usage)  # a run's tools get other contexts, but the same usage
    if key not in _said:
        weakref.finalize(run.usage, _said.pop, key, None)
    text = "".join(filter(None, map(ItemHelpers.extract_text, response.output)))
    calls = (item.call_id for item in response.output if item.type == "function_call")
    _said[key] = _said.get(key, {}) | dict.fromkeys(calls, text)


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
