"""What the adapter keeps in, and reads from, the SDK's own state of a run."""

from typing import Any

from agents import RunContextWrapper, ToolApprovalItem
from agents import agent_tool_state as nested
from agents import tool as sdk
from agents.tool_context import ToolContext

from ..._service.ids import new_id

_MARK = "sayso_run"


def mark_run(run: RunContextWrapper[Any], agent: Any) -> None:
    """Give the run an id that its saved state keeps, since call ids are unique only within a run.

    The state has no room for an extension's data, so the id rides as the rejection message of a
    call that no model made.
    """
    if _stored_mark(run, agent) is None:
        run.reject_tool(_mark_item(agent), rejection_message=new_id())


def mark_of(run: RunContextWrapper[Any], agent: Any) -> str:
    """A run that was never marked is never saved with a call open, so its every call is new."""
    return (run._approvals and _stored_mark(run, agent)) or new_id()


def _stored_mark(run: RunContextWrapper[Any], agent: Any) -> str | None:
    return run.get_rejection_message(_MARK, _MARK, existing_pending=_mark_item(agent))


def _mark_item(agent: Any) -> ToolApprovalItem:
    call = {"type": "function_call", "name": _MARK, "call_id": _MARK, "arguments": "{}"}
    return ToolApprovalItem(agent, call, _MARK)


def has_paused_run(context: ToolContext[Any]) -> bool:
    return bool(getattr(_nested_run(context), "interruptions", None))


def wake_nested_run(context: ToolContext[Any]) -> None:
    """The SDK resumes an agent tool's run only for a decision of its own, and ours is not one."""
    paused = _nested_run(context)
    if has_paused_run(context) and nested.get_agent_tool_resume_state(paused) is None:
        assert context.tool_call
        nested.record_agent_tool_resume_state(
            context.tool_call,
            paused.to_state(),
            scope_id=nested.get_agent_tool_state_scope(context),
            approval_items=paused.interruptions,
        )


def _nested_run(context: ToolContext[Any]) -> Any:
    scope = nested.get_agent_tool_state_scope(context)
    return context.tool_call and nested.peek_agent_tool_run_result(context.tool_call, scope_id=scope)


def skip_output_schema(context: ToolContext[Any]) -> None:
    """Words for the model are not of the shape that the tool declares."""
    setattr(context, sdk._DEFAULT_FAILURE_HANDLED_ATTR, True)
