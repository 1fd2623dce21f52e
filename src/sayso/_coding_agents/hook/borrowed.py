"""Cursor and Copilot also run the hooks in Claude Code's settings, yet a call must ask once."""

import contextlib
from pathlib import Path

from sayso._coding_agents.base import CodingAgent
from sayso._coding_agents.registry import AGENTS
from sayso._system.settings import env


def has_own_hook(sender: CodingAgent) -> bool:
    """Whether a working hook in the sender's own settings sees this event too. In doubt, no."""
    agent = AGENTS[sender.name]
    # Cursor starts a user's hooks in the folder of their settings, and not in the project.
    project = env(sender.project_variable) if sender.project_variable else None
    with contextlib.chdir(project or "."):
        # An editor reads no settings above the open folder, and VS Code none of the CLI's others.
        places = [Path.cwd(), Path.home() / agent.folder_name]
        if sender is agent:
            places += [agent.user_folder(), agent.managed_folder()]
        files = [file for file in agent.hook_files() if any(map(file.is_relative_to, places))]
        if not any(map(Path.exists, files)):
            return False
        from sayso._coding_agents.install.hook_status import gating_files

        return not set(files).isdisjoint(gating_files(agent))
