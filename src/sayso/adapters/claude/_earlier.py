"""The app's own `PreToolUse` hooks.

The command line runs hooks side by side, so one could refuse or rewrite a call while a person
looks at it. Run ahead of the gate instead, they decide what reaches it.
"""

import asyncio
import re
from typing import Any

from claude_agent_sdk import HookMatcher

from ..._gate.notice import warn

_DEFAULT_TIMEOUT = 60
_STRENGTH = {None: 0, "allow": 1, "ask": 2, "defer": 3, "deny": 4}


async def run_earlier(matchers: list[HookMatcher], event: Any, *rest: Any) -> dict[str, Any]:
    """Their outputs as one, with the strongest decision and the last `updatedInput`."""
    merged: dict[str, Any] = {}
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
            merged |= output or {}
            own = dict(merged.pop("hookSpecificOutput", None) or {})
            if merged.get("decision") == "block":
                own |= {
                    "permissionDecision": "deny",
                    "permissionDecisionReason": merged.get("reason", ""),
                }
            if _strength(own) < _strength(specific):
                own.pop("permissionDecision", None)
                own.pop("permissionDecisionReason", None)
            if "additionalContext" in own and "additionalContext" in specific:
                own["additionalContext"] = (
                    f"{specific['additionalContext']}\n{own['additionalContext']}"
                )
            specific |= own
            event = event | {"tool_input": specific.get("updatedInput", event["tool_input"])}
    return merged | {"hookSpecificOutput": specific | {"hookEventName": "PreToolUse"}}


def _strength(output: dict[str, Any]) -> int:
    return _STRENGTH[output.get("permissionDecision")]


def _matches(pattern: str | None, name: str) -> bool:
    if not pattern or pattern == "*":
        return True
    if re.fullmatch(r"[\w|, -]+", pattern):
        return name in re.split(r"\s*[|,]\s*", pattern)
    return re.search(pattern, name) is not None
