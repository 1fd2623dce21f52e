"""Cursor and Copilot also run the hooks in Claude Code's settings, yet a call must ask once."""

import contextlib

from sayso._coding_agents import AGENTS
from sayso._coding_agents.base import CodingAgent
from sayso._system.settings import env


def has_own_hook(sender: CodingAgent) -> bool:
    """Whether a working hook in the sender's own settings sees this event too."""
    agent = AGENTS[sender.name]
    # Cursor starts a user's hooks in the folder of their settings, and not in the project.
    with contextlib.chdir((sender.project_variable and env(sender.project_variable)) or "."):
        if not any(file.exists() for file in agent.hook_files()):
            return False
        from sayso._coding_agents.install.hook_status import gating_files

        return bool(gating_files(agent))
