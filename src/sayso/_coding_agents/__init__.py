"""Gating the tools of coding agents, such as Claude Code, through their hooks.

- `base.py` says what Sayso must know about an agent. Each agent then has one file.
- `hook/` is the short process that an agent starts before and after each tool.
- `install/` puts the hooks, or the MCP gateway, into other programs' settings.

To add an agent, subclass `InstallableAgent` in a new file and list it in `AGENTS` below.
The policy must also learn its tools and files. docs/architecture.md lists those steps.
"""

from .base import CodingAgent, InstallableAgent
from .claude_code import ClaudeCode
from .codex import Codex
from .cursor import Cursor
from .gemini import Gemini

AGENTS: dict[str, InstallableAgent] = {
    agent.name: agent for agent in (ClaudeCode(), Codex(), Gemini())
}


def sender_of(event: str, installed_for: CodingAgent) -> CodingAgent:
    """Which agent sent this event. Cursor also runs the hooks in Claude Code's settings."""
    is_cursor = isinstance(installed_for, ClaudeCode) and event in Cursor.events
    return Cursor() if is_cursor else installed_for
