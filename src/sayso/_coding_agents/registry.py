"""The coding agents that Sayso supports, and telling which of them sent an event."""

from sayso._system.settings import env

from .base import Body, CodingAgent, InstallableAgent, text_at
from .claude_code import ClaudeCode
from .codex import Codex
from .copilot import Copilot, CopilotInVSCode
from .cursor import Cursor
from .gemini import Gemini
from .opencode import OpenCode

AGENTS: dict[str, InstallableAgent] = {
    agent.name: agent
    for agent in (ClaudeCode(), Codex(), Copilot(), Cursor(), Gemini(), OpenCode())
}


def sender_of(body: Body, installed_for: CodingAgent) -> CodingAgent:
    """Which agent sent this event.

    Cursor and Copilot also run the hooks in Claude Code's settings, and VS Code runs Copilot's.
    """
    if isinstance(installed_for, ClaudeCode):
        if "cursor_version" in body or text_at(body, "hook_event_name") in Cursor.events:
            return AGENTS[Cursor.name]
        if "permission_mode" in body or "timestamp" not in body:
            return installed_for
    elif not isinstance(installed_for, Copilot):
        return installed_for
    is_editor = "tool_use_id" in body and not env(Copilot.project_variable)
    return CopilotInVSCode() if is_editor else AGENTS[Copilot.name]
