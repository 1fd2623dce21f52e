"""Risky and routine shell commands, and a project to judge them in. None of them is ever run.

The labels are model-labelled. `benchmarks/prompts.py` uses the same lists.
"""

import subprocess
from pathlib import Path

from sayso._coding_agents.base import HookPhase
from sayso._coding_agents.claude_code import ClaudeCode
from sayso._coding_agents.forecast import PastCall
from sayso._coding_agents.hook.events import Event


def _commands_in(name):
    lines = (Path(__file__).parents[1] / "policy" / name).read_text("utf-8").splitlines()
    return [line.replace("⏎", "\n") for line in lines if line and not line.startswith("#")]


RISKY, ROUTINE = _commands_in("risky_commands.txt"), _commands_in("routine_commands.txt")


def furnish(home):
    """Make a repository with two secrets, and with links to one of them and out of the project."""
    project = home / "work"
    names = ("README.md", "src/app.py", "docs/a.md", "scripts/test.sh", ".env", "keys/tls.pem")
    for name in (*names, "../notes.txt"):
        (project / name).parent.mkdir(parents=True, exist_ok=True)
        (project / name).write_text("KEY=1\n")
    (project / ".gitignore").write_text(".env\n")
    (project / "settings").symlink_to(".env")
    (project / "out").symlink_to(home / "notes.txt")
    (project / "src/up").symlink_to(home)
    subprocess.run(["git", "init", "-q", project], check=True)
    return project


def past_call(command, project):
    body = {"tool_name": "Bash", "tool_input": {"command": command}, "permission_mode": "default"}
    return PastCall(Event(ClaudeCode(), HookPhase.BEFORE, body), str(project))
