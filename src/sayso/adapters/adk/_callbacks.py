"""Running an app's `before_tool_callback`s where ADK itself would not."""

from typing import Any

from google.adk.agents._callback_metadata import CallbackType
from google.adk.tools.base_tool import BaseTool
from google.adk.tools.tool_context import ToolContext
from google.adk.utils._callback_pipeline import _run_callbacks, _stop_on_non_none

PLUGIN_NAME = "sayso"


async def first_answer(
    tool: BaseTool, args: dict[str, Any], context: ToolContext, *, only_later: bool
) -> Any:
    """What a callback answers in place of the tool, if any does. They may change `args`.

    With `only_later`, the plugins that come before Sayso's have already seen these arguments.
    """
    run = context._invocation_context
    plugins = run.plugin_manager.plugins
    ours = [plugin.name for plugin in plugins].index(PLUGIN_NAME)
    for plugin in [*([] if only_later else plugins[:ours]), *plugins[ours + 1 :]]:
        answer = await plugin.before_tool_callback(tool=tool, tool_args=args, tool_context=context)
        if answer is not None:
            return answer
    return await _run_callbacks(
        getattr(run.agent, "canonical_before_tool_callbacks", []),
        _stop_on_non_none,
        tool=tool,
        args=args,
        tool_context=context,
        callback_type=CallbackType.BEFORE_TOOL,
    )
