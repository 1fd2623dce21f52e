"""The names that Claude Code makes for MCP tools: `mcp__SERVER__TOOL`."""

import re


def spelt(name: str) -> str:
    """A server's or tool's name, as Claude Code writes it."""
    return re.sub("[^a-zA-Z0-9_-]", lambda found: "_" if found[0] <= "\uffff" else "__", name)


def server_and_tool(name: str, told_server: str | None) -> tuple[str | None, str]:
    """Either part may hold `__`, so only the server's name says where one ends."""
    rest = name.removeprefix("mcp__")
    if rest == name:
        return None, name
    if not (told_server and rest.startswith(f"{(server := spelt(told_server))}__")):
        server = rest.partition("__")[0]
    own = rest[len(server) + 2 :]
    return (server, own) if server and own else (None, name)
