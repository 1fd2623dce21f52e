"""Which MCP servers on this machine are gated, in each client's own file and in projects'."""

import shlex
from collections.abc import Collection, Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

from sayso._coding_agents import AGENTS
from sayso._coding_agents.base import project_folders, read_toml
from sayso._coding_agents.codex import Codex
from sayso._core.errors import InvalidInput
from sayso._ledger.maintenance.doctor import Check, failed, ok, warning

from . import hook_status, mcp_clients
from .files import read_document


class _File(NamedTuple):
    client: str
    path: Path
    entries: list[tuple[str, Any]]
    error: str | None = None


def checks() -> Iterator[Check]:
    for file in _files():
        wrapped = {name: entry for name, entry in file.entries if mcp_clients.is_wrapped(entry)}
        if gone := [
            name for name, entry in wrapped.items() if mcp_clients.is_gone(entry["command"])
        ]:
            problem = f"{', '.join(gone)} in {file.path} can't start, as Sayso has moved"
            yield failed("mcp", f"{problem}. Run: {_fix(file)}")
        elif wrapped:
            yield ok("mcp", f"{', '.join(wrapped)} in {file.path}: behind the gateway")
        if note := _ungated(file):
            yield warning("mcp", note)
        elif hooked := _unwrapped(file):
            by = f"gated by {AGENTS[file.client].title}'s hooks"
            yield ok("mcp", f"{', '.join(hooked)} in {file.path}: {by}")


def ungated_elsewhere(changing: Collection[Path]) -> list[str]:
    """A note for each file with ungated servers, other than the files that are being changed."""
    real = {path.resolve() for path in changing}
    others = (file for file in _files() if file.path.resolve() not in real)
    return list(filter(None, map(_ungated, others)))


def _ungated(file: _File) -> str | None:
    if file.error:
        return f"Its servers may not be gated. {file.error}"
    if not (entries := _unwrapped(file)):
        return None
    if file.client in AGENTS and hook_status.gates_servers_in(AGENTS[file.client], file.path):
        return None
    lines = [f"NOT gated: {', '.join(entries)} in {file.path}."]
    stuck = {name: why for name, entry in entries.items() if (why := mcp_clients.obstacle(entry))}
    if file.client not in mcp_clients.CLIENTS or len(stuck) < len(entries):
        lines[0] += f" Run: {_fix(file)}"
    if file.client in mcp_clients.CLIENTS:
        lines += [f"{name} can't be: {why}." for name, why in stuck.items()]
    return "\n".join(lines)


def _unwrapped(file: _File) -> dict[str, Any]:
    return {name: entry for name, entry in file.entries if not mcp_clients.is_wrapped(entry)}


def _fix(file: _File) -> str:
    if file.client not in mcp_clients.CLIENTS:
        return f"sayso hook install {file.client}"
    return f"sayso mcp install {file.client} --file {shlex.quote(str(file.path))}"


def _files() -> Iterator[_File]:
    for path, client in _json_files().items():
        try:
            document = read_document(path)
            entries = [
                (str(where[-1]), document.get(where)) for where in mcp_clients.servers(document)
            ]
            yield _File(client, path, entries)
        except InvalidInput as error:
            yield _File(client, path, [], str(error))
    for path in Codex().config_files():
        if isinstance(servers := read_toml(path).get("mcp_servers"), dict):
            yield _File("codex", path, list(servers.items()))


def _json_files() -> dict[Path, str]:
    own = {client: mcp_clients.config_file(client, project=False) for client in mcp_clients.CLIENTS}
    files = {path: client for client, path in own.items() if path}
    files[AGENTS["gemini"].settings_file(project=False)] = "gemini"
    folders = project_folders()
    with suppress(InvalidInput):  # Claude Code lists every project that it has been started in
        known = read_document(own["claude-code"] or Path()).get(("projects",))
        folders += map(Path, known if isinstance(known, dict) else ())
    for folder in folders:
        for client, name in (
            mcp_clients.PROJECT_FILES | {"gemini": ".gemini/settings.json"}
        ).items():
            files.setdefault(folder / name, client)
    return files
