"""Which MCP servers on this machine are gated, in each client's own file and in projects'."""

import shlex
from collections.abc import Collection, Iterator
from pathlib import Path
from typing import Any, NamedTuple

from sayso._coding_agents.base import dig, items_at
from sayso._core.errors import InvalidInput
from sayso._ledger.maintenance.doctor import Check, failed, ok, warning

from . import hook_status, mcp_clients, mcp_entries
from .files import read_document


class _File(NamedTuple):
    client: str
    path: Path
    entries: list[tuple[str, Any]]
    error: str | None = None


def checks() -> Iterator[Check]:
    for file in _files():
        wrapped = {name: entry for name, entry in file.entries if mcp_entries.is_wrapped(entry)}
        if gone := [
            name for name, entry in wrapped.items() if mcp_entries.is_gone(entry["command"])
        ]:
            problem = f"{', '.join(gone)} in {file.path} can't start, as Sayso has moved"
            yield failed("mcp", f"{problem}. Run: {_fix(file)}")
        elif wrapped:
            yield ok("mcp", f"{', '.join(wrapped)} in {file.path}: behind the gateway")
        if note := _ungated(file):
            yield warning("mcp", note)
        elif (hooked := _unwrapped(file)) and (agent := mcp_clients.agent_of(file.client)):
            by = f"gated by {agent.title}'s hooks"
            yield ok("mcp", f"{', '.join(hooked)} in {file.path}: {by}")


def ungated_elsewhere(changing: Collection[Path]) -> list[str]:
    """A note for each file with ungated servers, other than the files that are being changed."""
    real = {path.resolve() for path in changing}
    others = (file for file in _files() if file.path.resolve() not in real)
    return list(filter(None, map(_ungated, others)))


def is_hooked(client: str | None, path: Path) -> bool:
    """Whether a coding agent's hooks already gate the servers in this file."""
    agent = mcp_clients.agent_of(client)
    return agent is not None and hook_status.gates_servers_in(agent, path, client)


def _ungated(file: _File) -> str | None:
    if file.error:
        return f"Its servers may not be gated. {file.error}"
    if not (entries := _unwrapped(file)):
        return None
    if is_hooked(file.client, file.path):
        return None
    lines = [f"NOT gated: {', '.join(entries)} in {file.path}."]
    if file.client not in mcp_clients.CLIENTS:
        return f"{lines[0]} Run: sayso hook install {file.client}"
    stuck = {name: why for name, entry in entries.items() if (why := mcp_entries.obstacle(entry))}
    if len(stuck) < len(entries):
        lines[0] += f" Run: {_fix(file)}"
    lines += [f"{name} can't be: {why}." for name, why in stuck.items()]
    return "\n".join(lines)


def _unwrapped(file: _File) -> dict[str, Any]:
    return {name: entry for name, entry in file.entries if not mcp_entries.is_wrapped(entry)}


def _fix(file: _File) -> str:
    return f"sayso mcp install {file.client} --file {shlex.quote(str(file.path))}"


def _files() -> Iterator[_File]:
    for path, client in mcp_clients.all_files().items():
        try:
            document = read_document(path)
            entries = [
                (str(where[-1]), document.get(where)) for where in mcp_clients.servers(document)
            ]
            if client == "opencode":
                listed = items_at(document.get(("mcp",)))
                entries = [each for each in listed if dig(each[1], "enabled") is not False]
            yield _File(client, path, entries)
        except InvalidInput as error:
            yield _File(client, path, [], str(error))
