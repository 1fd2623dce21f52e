"""The MCP clients that Sayso knows, and where each keeps its list of servers."""

from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from sayso._coding_agents.base import InstallableAgent, apps_folder, project_folders
from sayso._coding_agents.codex import Codex
from sayso._coding_agents.copilot import Copilot, vscode_folder
from sayso._coding_agents.jsonc import Document, Where
from sayso._coding_agents.registry import AGENTS
from sayso._core.errors import InvalidInput
from sayso._system.settings import env

from .files import read_document

CLIENTS = ("claude-desktop", "claude-code", "codex", "cursor", "gemini", "vscode")

PROJECT_FILES = {
    "claude-code": ".mcp.json",
    "codex": f"{Codex.folder_name}/{Codex.config_file}",
    "cursor": ".cursor/mcp.json",
    "gemini": ".gemini/settings.json",
    "vscode": ".vscode/mcp.json",
}
_CLAUDE_DESKTOP = "Claude/claude_desktop_config.json"


def config_file(client: str, *, project: bool) -> Path | None:
    """The user's own file, or the project's. None if the client has no file for a project."""
    if not project:
        return _user_files()[client]
    if client not in PROJECT_FILES:
        return None
    nearest_first = [folder / PROJECT_FILES[client] for folder in reversed(project_folders())]
    return next(filter(Path.exists, nearest_first), nearest_first[0])


def all_files() -> dict[Path, str]:
    """Each file that may list servers, with its client. Most of them will not exist."""
    own = _user_files()
    files = {path: client for client, path in own.items()}
    folders = project_folders()
    with suppress(InvalidInput):  # Claude Code lists every project that it has been started in
        known = read_document(own["claude-code"]).get(("projects",))
        folders += map(Path, known if isinstance(known, dict) else ())
    for folder in folders:
        for client, name in PROJECT_FILES.items():
            files.setdefault(folder / name, client)
    # The gateway is not installed in these, since their agents' hooks gate every server.
    of_copilot = (Copilot().mcp_file(), project_folders()[0] / ".github/mcp.json")
    of_opencode = AGENTS["opencode"].rule_files()
    return files | dict.fromkeys(of_copilot, "copilot") | dict.fromkeys(of_opencode, "opencode")


def agent_of(client: str | None) -> InstallableAgent | None:
    """The coding agent whose hooks can gate this client's servers."""
    return AGENTS.get("copilot" if client == "vscode" else client or "")


def servers(document: Document) -> Iterator[Where]:
    """Every client's layout is looked for, so that any file can be named."""
    lists: list[Where] = [("mcpServers",), ("mcp_servers",), ("servers",), ("mcp", "servers")]
    if isinstance(projects := document.get(("projects",)), dict):
        lists += [
            ("projects", folder, "mcpServers")
            for folder, project in projects.items()
            if isinstance(project, dict) and project.get("mcpServers")
        ]
    for where in lists:
        if isinstance(entries := document.get(where), dict):
            yield from ((*where, name) for name in entries)


def _user_files() -> dict[str, Path]:
    home, apps = Path.home(), apps_folder()
    return {
        "claude-desktop": _packaged_claude_desktop() or apps / _CLAUDE_DESKTOP,
        "claude-code": Path(env(AGENTS["claude-code"].folder_variable) or home) / ".claude.json",
        "codex": Codex().config_files()[0],
        "cursor": AGENTS["cursor"].user_folder() / "mcp.json",
        "gemini": AGENTS["gemini"].settings_file(project=False),
        "vscode": vscode_folder() / "mcp.json",
    }


def _packaged_claude_desktop() -> Path | None:
    """Windows gives a packaged app its own copy of the file, which hides the usual one."""
    if not (local := env("LOCALAPPDATA")):
        return None
    copies = Path(local).glob(f"Packages/Claude_*/LocalCache/Roaming/{_CLAUDE_DESKTOP}")
    return min(copies, default=None)
