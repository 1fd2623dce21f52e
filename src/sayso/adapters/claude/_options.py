"""Putting the gate into the options of a query or a client."""

import dataclasses
from collections.abc import AsyncIterator
from typing import Any

from claude_agent_sdk import ClaudeAgentOptions, HookMatcher, ResultMessage

from sayso._core.errors import InvalidInput
from sayso._gate.gate import Gate
from sayso.adapters._bridge import Bridge
from sayso.adapters._catalog import Declarations

from ._hooks import Hooks
from ._running import Runs
from ._servers import all_but, watched
from ._tools import is_whole_tool

_LONGEST_WAIT = 2_000_000  # seconds, or 23 days; Claude Code's timers overflow soon after


def gate_options(
    options: ClaudeAgentOptions,
    gate: Gate,
    *,
    pause: bool = False,
    tools: Declarations | None = None,
) -> ClaudeAgentOptions:
    """Return a copy of `options` in which every tool call goes through the gate.

    With `pause`, a held call ends the run as `tool_deferred`. To continue, query `resume_prompt()`
    with `resume=` set to the session's id. `tools` maps a tool's name to options of `gate.tool`.
    """
    if not isinstance(options, ClaudeAgentOptions):
        raise InvalidInput(f"gate_options takes options and a gate, not {type(options).__name__}.")
    if _hooks_of(options):
        raise InvalidInput("These options are already gated. Gate them once.")
    if options.permission_prompt_tool_name:
        raise InvalidInput(
            "Sayso answers permission prompts itself. Remove permission_prompt_tool_name, and move "
            "its checks to can_use_tool, guards or the policy."
        )
    runs = Runs()
    hooks, in_process = Hooks(Bridge(gate, pause, tools), options, runs), watched(options, runs)
    theirs = dict(options.hooks or {})
    theirs.pop("PreToolUse", None)  # Sayso's hook runs these itself
    ours: dict[Any, HookMatcher] = {
        # Without `on_failure`, a hook that raises or times out lets the tool run.
        "PreToolUse": HookMatcher(hooks=[hooks.before], timeout=_LONGEST_WAIT, on_failure="block"),
        "PostToolUse": HookMatcher(all_but(in_process), hooks=[hooks.after]),
        "PostToolUseFailure": HookMatcher(hooks=[hooks.after]),
        "Stop": HookMatcher(hooks=[hooks.stopped]),
        "SubagentStop": HookMatcher(hooks=[hooks.stopped]),
    }
    servers: Any = options.mcp_servers
    return dataclasses.replace(
        options,
        mcp_servers=servers | in_process if in_process else servers,
        hooks=theirs | {event: [*theirs.get(event, ()), ours[event]] for event in ours},
        can_use_tool=hooks.can_use_tool,
        # The gate now allows these tools itself. If its hook ever gave no answer, they must not
        # run.
        allowed_tools=[rule for rule in options.allowed_tools if not is_whole_tool(rule)],
    )


def is_held(result: ResultMessage, options: ClaudeAgentOptions) -> bool:
    """Whether a run paused for a held call, and not because another hook deferred one.

    `options` are the gated options that the run was given.
    """
    if not (hooks := _hooks_of(options)):
        raise InvalidInput("is_held takes the options that gate_options returned for this run.")
    use = result.deferred_tool_use
    return use is not None and hooks.has_deferred(result.session_id, use.id)


def _hooks_of(options: ClaudeAgentOptions) -> Hooks | None:
    owner = getattr(options.can_use_tool, "__self__", None)
    return owner if isinstance(owner, Hooks) else None


async def resume_prompt() -> AsyncIterator[dict[str, Any]]:
    """Return the prompt that resumes a paused session. It approves nothing.

    It holds no message, because any text, even an empty string, would start a new turn.
    """
    nothing: tuple[dict[str, Any], ...] = ()
    for message in nothing:
        yield message
