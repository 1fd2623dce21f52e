"""Cursor, which runs the hooks in Claude Code's settings but has its own events and tools."""

from typing import ClassVar

from sayso._policy import UNKNOWN_SERVER

from .base import Body, CodingAgent, HookPhase


class Cursor(CodingAgent):
    name = "cursor"
    title = "Cursor"
    events: ClassVar = {
        "preToolUse": HookPhase.BEFORE,
        "postToolUse": HookPhase.AFTER,
        "postToolUseFailure": HookPhase.AFTER,
    }
    project_variable = "CURSOR_PROJECT_DIR"
    shell_tool = "Shell"
    dialogs = ("AskQuestion",)
    harmless = ("Task", "TodoWrite")

    def tool(self, body: Body) -> tuple[str | None, str]:
        name = body["tool_name"]
        return (UNKNOWN_SERVER, name[4:]) if name.startswith("MCP:") else (None, name)

    def takes_edits(self, phase: HookPhase, body: Body) -> bool:
        return False  # If Cursor ignored an edit, the original arguments would run.

    def failure(self, body: Body) -> str | None:
        has_failed = body["hook_event_name"] == "postToolUseFailure"
        return str(body.get("error_message") or "it gave no reason") if has_failed else None

    def allow(self, phase: HookPhase, edited: Body | None) -> Body:
        return {"permission": "allow"}

    def deny(self, phase: HookPhase, reason: str) -> Body:
        return {"permission": "deny", "user_message": reason, "agent_message": reason}
