"""The names that coding agents give to MCP tools, such as Claude Code's `mcp__SERVER__TOOL`."""

import re
from collections.abc import Iterable

UNKNOWN_SERVER = "(unknown)"  # some agents don't tell a hook which server an MCP tool belongs to


def spelt(name: str) -> str:
    """A server's or tool's name, as Claude Code writes it."""
    return re.sub("[^a-zA-Z0-9_-]", lambda found: "_" if found[0] <= "\uffff" else "__", name)


def server_and_tool(name: str, told_server: str | None) -> tuple[str | None, str]:
    """Split a name into its server and tool.

    The server is None if it is not an MCP tool. Either part may contain `__`, so the split is
    certain only if `told_server` names the server.
    """
    rest = name.removeprefix("mcp__")
    if rest == name:
        return None, name
    if not (told_server and rest.startswith(f"{(server := spelt(told_server))}__")):
        server = rest.partition("__")[0]
    own = rest[len(server) + 2 :]
    return (server, own) if server and own else (None, name)


def split_by_servers(name: str, servers: Iterable[str], joint: str) -> tuple[str, str] | None:
    """Split a name such as `SERVER-TOOL`, in which `joint` also stands for any odd character.

    None if it starts with none of these servers. If two of them fit, the server is unknown.
    """
    fitting = [
        (server, name.removeprefix(start))
        for server in servers
        if name.startswith(start := re.sub("[^a-zA-Z0-9_-]", joint, server) + joint)
    ]
    return (UNKNOWN_SERVER, name) if len(fitting) > 1 else next(iter(fitting), None)
