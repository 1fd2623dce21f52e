"""Sayso's gateway in front of the servers in an MCP client's configuration."""

import re
import shlex
import shutil
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from sayso._coding_agents.jsonc import Document, Where
from sayso._system.settings import env

from .launch import Launch, after_program, program, values_of

CLIENTS = ("claude-desktop", "claude-code", "cursor", "vscode")

PROJECT_FILES = {
    "claude-code": ".mcp.json",
    "cursor": ".cursor/mcp.json",
    "vscode": ".vscode/mcp.json",
}
_URL = "MCP_URL"
_HTTP = (None, "http", "streamable-http", "streamableHttp")
_CLIENT_SIGNS_IN = ("oauth", "auth", "headersHelper")


def config_file(client: str, *, project: bool) -> Path | None:
    if project:
        return Path.cwd() / PROJECT_FILES[client] if client in PROJECT_FILES else None
    home = Path.home()
    apps = {
        "darwin": home / "Library/Application Support",
        "win32": Path(env("APPDATA") or home / "AppData/Roaming"),
    }.get(sys.platform, Path(env("XDG_CONFIG_HOME") or home / ".config"))
    return {
        "claude-desktop": apps / "Claude/claude_desktop_config.json",
        "claude-code": Path(env("CLAUDE_CONFIG_DIR") or home) / ".claude.json",
        "cursor": home / ".cursor/mcp.json",
        "vscode": apps / "Code/User/mcp.json",
    }[client]


def servers(document: Document) -> Iterator[Where]:
    """Every client's layout is looked for, so that any file can be named."""
    lists: list[Where] = [("mcpServers",), ("servers",), ("mcp", "servers")]
    if isinstance(projects := document.get(("projects",)), dict):
        lists += [
            ("projects", folder, "mcpServers")
            for folder, project in projects.items()
            if isinstance(project, dict) and project.get("mcpServers")
        ]
    for where in lists:
        if isinstance(entries := document.get(where), dict):
            yield from ((*where, name) for name in entries)


def wrap(
    document: Document, where: Where, launch: Launch, client: str | None, notes: list[str]
) -> None:
    entry, name = document.get(where), str(where[-1])
    if problem := obstacle(entry):
        notes.append(f"{name} is NOT gated: {problem}.")
    elif gated := _gateway_of(entry):
        flags, _ = gated
        if (new := launch.flags(flags)) != flags or is_gone(entry["command"]):
            is_stdio = "--" in entry["args"]
            _drop_words(document, where, entry["args"].index("--") if is_stdio else None)
            _start_gateway(document, where, new)
    elif "command" in entry:
        flags = launch.flags(None, name=name, agent=client)
        _start_gateway(document, where, [*flags, "--", *_command_words(entry)])
    else:
        flags = [*launch.flags(None, name=name, agent=client), "--upstream-env", _URL]
        headers = entry.get("headers") or {}
        # In the environment, a credential stays out of `ps`, and the client still expands it.
        # Any part of a URL may be one.
        variables = {f"MCP_HEADER_{number}": header for number, header in enumerate(headers, 1)}
        for variable, header in variables.items():
            flags += ["--header-env", f"{header}={variable}"]
        if "type" in entry:
            document.set((*where, "type"), "stdio")
        _start_gateway(document, where, flags)
        document.set((*where, "env", _URL), entry["url"])
        for variable, header in variables.items():
            document.set((*where, "env", variable), headers[header])
        document.remove((*where, "url"))
        document.remove((*where, "headers"))
        if not headers:
            notes.append(
                f"{name} has no headers. If the client signs in to it with OAuth, it won't work "
                "behind the gateway: leave it out with --server, or undo this."
            )


def unwrap(document: Document, where: Where) -> None:
    entry = document.get(where)
    if obstacle(entry) or not (gated := _gateway_of(entry)):
        return
    flags, command = gated
    if command:
        document.set((*where, "command"), command[0])
        _drop_words(document, where, entry["args"].index("--") + 2)
        if len(command) == 1:
            document.remove((*where, "args"))
    elif upstream := values_of(flags, "--upstream") or [
        _take_variable(document, where, name) for name in values_of(flags, "--upstream-env")
    ]:
        if "type" in entry:
            document.set((*where, "type"), "http")
        document.set((*where, "url"), upstream[0])
        for header, _, value in (each.partition(":") for each in values_of(flags, "--header")):
            document.set((*where, "headers", header), value.strip())
        for each in values_of(flags, "--header-env"):
            header, _, variable = each.partition("=")
            document.set((*where, "headers", header), _take_variable(document, where, variable))
        for key in ("command", "args", *(() if document.get((*where, "env")) else ("env",))):
            document.remove((*where, key))


def is_wrapped(entry: Any) -> bool:
    return not obstacle(entry) and _gateway_of(entry) is not None


def _command_words(entry: dict[str, Any]) -> list[str]:
    """Some clients take a whole command line in "command". A path may hold spaces too."""
    command: str = entry["command"]
    if " " not in command.strip() or shutil.which(command) or Path(command).is_file():
        return [command.strip()]
    is_windows = sys.platform == "win32" or re.match(r'"?[A-Za-z]:\\', command)
    words = shlex.split(command.replace("\\", "\\\\") if is_windows else command)
    # A path that is not on this machine, or that the client fills in, stays whole.
    is_path = re.search(r"[/\\]", words[0]) and command[0] not in "\"'"
    return [command] if is_path and not Path(words[0]).is_file() else words


def _take_variable(document: Document, where: Where, name: str) -> Any:
    value = document.get((*where, "env", name))
    document.remove((*where, "env", name))
    return f"${{{name}}}" if value is None else value


def _start_gateway(document: Document, where: Where, words: list[str]) -> None:
    command, *rest = program()
    document.set((*where, "command"), command)
    document.prepend((*where, "args"), [*rest, "mcp", *words])


def _drop_words(document: Document, where: Where, count: int | None) -> None:
    for _ in document.get((*where, "args"))[:count]:
        document.remove((*where, "args", 0))


def is_gone(command: str) -> bool:
    return Path(command).is_absolute() and not Path(command).exists()


def _gateway_of(entry: dict[str, Any]) -> tuple[list[str], list[str]] | None:
    """The gateway's flags and its server's command, if the entry starts the gateway."""
    if "command" not in entry:
        return None
    words = [entry["command"], *(entry.get("args") or ())]
    end = words.index("--") if "--" in words else len(words)
    ours = after_program(words[:end])
    return (ours[1:], words[end + 1 :]) if ours and ours[0] == "mcp" else None


def obstacle(entry: Any) -> str | None:
    if not isinstance(entry, dict):
        return "its entry is not an object"
    if "command" in entry:
        args = [] if entry.get("args") is None else entry["args"]
        if not (entry["command"] and isinstance(args, list) and _are_text(entry["command"], *args)):
            return '"command" must be text, and "args" a list of texts'
        if entry.get("type") not in (None, "stdio"):
            return f"it has a command, but its type is {entry['type']!r}"
        try:
            words = _command_words(entry)
        except ValueError:
            return '"command" has a quote that is not closed'
        if len(words) > 1 and ("=" in words[0] or {"&&", "||", "|", ";"} & set(words)):
            return 'its "command" needs a shell. Give the program alone, with "args" and "env"'
        if entry.get("sandboxEnabled"):
            return "the client's sandbox would keep the gateway from its ledger"
        return None
    if "httpUrl" in entry:
        return (
            "the gateway can't take over Gemini CLI's \"httpUrl\". `sayso hook install gemini` "
            "gates all of its servers"
        )
    url, headers = entry.get("url"), entry.get("headers") or {}
    if not (isinstance(headers, dict) and _are_text(url, *headers.values())):
        return 'it needs a "command", or a "url" with "headers" that are texts'
    if not isinstance(entry.get("env"), dict | None):
        return '"env" must be an object'
    is_sse = "type" not in entry and str(url).partition("?")[0].rstrip("/").endswith("/sse")
    if is_sse or entry.get("type") not in _HTTP:
        return f"the gateway speaks stdio and Streamable HTTP, not {entry.get('type', 'sse')}"
    if any(key in entry for key in _CLIENT_SIGNS_IN):
        return "the client signs in to it, which the gateway can't do"
    return None


def _are_text(*values: Any) -> bool:
    return all(isinstance(value, str) for value in values)
