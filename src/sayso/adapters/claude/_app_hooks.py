"""Running the app's own `PreToolUse` hooks and `can_use_tool` before the gate.

Claude Code runs hooks in parallel, so one could refuse or rewrite a call while a person is looking
at it. It also skips `can_use_tool` for a call that a hook has allowed. So Sayso runs both itself,
and gates the call that they let through.
"""

import asyncio
import re
from typing import Any

from claude_agent_sdk import (
    ClaudeAgentOptions,
    HookMatcher,
    PermissionResult,
    PermissionResultAllow,
    PermissionResultDeny,
    ToolPermissionContext,
)

from sayso._gate.running.waiting import warn
from sayso.adapters._edits import Verdict

from ._tools import Tools

_DEFAULT_TIMEOUT = 60
_STRENGTH = {None: 0, "allow": 1, "ask": 2, "defer": 3, "deny": 4}


class AppHooks:
    def __init__(self, options: ClaudeAgentOptions, tools: Tools) -> None:
        self.prompt = options.can_use_tool
        self._matchers = list((options.hooks or {}).get("PreToolUse", ()))
        self._tools = tools

    def would_see(self, event: Any) -> bool:
        name = event["tool_name"]
        return self._prompts(event) or any(_matches(each.matcher, name) for each in self._matchers)

    async def run(self, event: Any, *rest: Any) -> dict[str, Any]:
        """Run them all, and return one hook output.

        Unless that stops the call, its `was_prompted` says whether `can_use_tool` ran.
        """
        output = await _run_hooks(self._matchers, event, *rest)
        specific = output["hookSpecificOutput"]
        verdict = specific.get("permissionDecision")
        if verdict in ("deny", "defer") or output.get("continue_") is False:
            return output
        if not (verdict == "ask" or (verdict is None and self._prompts(event))) or not self.prompt:
            return output | {"was_prompted": False}
        context = ToolPermissionContext(
            tool_use_id=event["tool_use_id"],
            agent_id=event.get("agent_id"),
            decision_reason=specific.get("permissionDecisionReason"),
        )
        given = specific.get("updatedInput", event["tool_input"])
        answer = await self.ask(event["tool_name"], given, context)
        if isinstance(answer, PermissionResultDeny):
            specific |= {"permissionDecision": "deny", "permissionDecisionReason": answer.message}
            return output | ({"continue_": False} if answer.interrupt else {})
        specific["updatedInput"] = given if answer.updated_input is None else answer.updated_input
        return output | {"was_prompted": True}

    async def recheck(self, event: Any, args: dict[str, Any]) -> Verdict:
        output = await self.run(
            event | {"tool_input": args}, event["tool_use_id"], {"signal": None}
        )
        specific = output["hookSpecificOutput"]
        if specific.get("permissionDecision") == "deny" or output.get("continue_") is False:
            return str(specific.get("permissionDecisionReason") or "it gave no reason")
        return dict(specific.get("updatedInput", args))

    async def ask(self, name: str, given: Any, context: ToolPermissionContext) -> PermissionResult:
        assert self.prompt
        answer = await self.prompt(name, given, context)
        if not isinstance(answer, PermissionResultAllow | PermissionResultDeny):
            raise TypeError(
                f"can_use_tool returned {type(answer).__name__}, not a PermissionResult"
            )
        return answer

    def _prompts(self, event: Any) -> bool:
        if not self.prompt or event.get("permission_mode") == "bypassPermissions":
            return False
        return not self._tools.needs_no_prompt(event)


async def _run_hooks(matchers: list[HookMatcher], event: Any, *rest: Any) -> dict[str, Any]:
    """Merge the hooks' outputs, keeping the strictest decision and the last `updatedInput`."""
    common: dict[str, Any] = {}
    specific: dict[str, Any] = {}
    for matcher in matchers:
        for hook in matcher.hooks if _matches(matcher.matcher, event["tool_name"]) else ():
            try:
                async with asyncio.timeout(matcher.timeout or _DEFAULT_TIMEOUT):
                    output: Any = await hook(event, *rest)
            except Exception as error:
                if matcher.on_failure == "block":
                    raise RuntimeError(f"a PreToolUse hook failed: {error!r}") from error
                warn(f"A PreToolUse hook failed, and counts as having no opinion: {error!r}")
                continue
            common |= output or {}
            own = dict(common.pop("hookSpecificOutput", None) or {})
            if common.get("decision") == "block":
                own |= {
                    "permissionDecision": "deny",
                    "permissionDecisionReason": common.get("reason", ""),
                }
            if _strength(own) < _strength(specific):
                own.pop("permissionDecision", None)
                own.pop("permissionDecisionReason", None)
            specific = merged(specific, own)
            event = event | {"tool_input": specific.get("updatedInput", event["tool_input"])}
    return common | {"hookSpecificOutput": specific | {"hookEventName": "PreToolUse"}}


def merged(earlier: dict[str, Any], later: dict[str, Any]) -> dict[str, Any]:
    """Merge two `hookSpecificOutput`s. The later wins, but the model gets the context of both."""
    texts = [each["additionalContext"] for each in (earlier, later) if "additionalContext" in each]
    return earlier | later | ({"additionalContext": "\n".join(texts)} if texts else {})


def _strength(output: dict[str, Any]) -> int:
    return _STRENGTH[output.get("permissionDecision")]


def _matches(pattern: str | None, name: str) -> bool:
    if not pattern or pattern == "*":
        return True
    if re.fullmatch(r"[\w|, -]+", pattern):
        return name in re.split(r"\s*[|,]\s*", pattern)
    return re.search(pattern, name) is not None
