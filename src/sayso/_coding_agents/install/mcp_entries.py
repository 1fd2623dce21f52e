"""Putting the gateway in front of one server in a client's file, and taking it out again."""

import re
import shlex
import shutil
import sys
from pathlib import Path
from typing import Any

from sayso._coding_agents.jsonc import Document, Where

from . import remote_entries
from .launch import Launch, after_program, program
from .remote_entries import Remote, are_text


def wrap(document: Document, where: Where, launch: Launch, client: str | None) -> None:
    """Change an entry that has no `obstacle`."""
    entry, name = document.get(where), str(where[-1])
    if gated := _gateway_of(entry):
        flags, _ = gated
        if (new := launch.flags(flags)) != flags or is_gone(entry["command"]):
            is_stdio = "--" in entry["args"]
            _drop_words(document, where, entry["args"].index("--") if is_stdio else None)
            _start_gateway(document, where, new)
        return
    flags = launch.flags(None, name=name, agent=client)
    if "command" in entry:
        _start_gateway(document, where, [*flags, "--", *_command_words(entry)])
    else:
        _start_gateway(document, where, flags + remote_entries.move_to_gateway(document, where))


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
    elif original := remote_entries.restored(entry, flags):
        for key, value in original.items():
            if key not in entry or entry[key] != value:
                document.set((*where, key), value)
        for key in entry.keys() - original.keys():
            document.remove((*where, key))


def remote_of(entry: Any) -> Remote | None:
    """The remote server of an entry, whether or not it is behind the gateway."""
    if obstacle(entry):
        return None
    if gated := _gateway_of(entry):
        entry = remote_entries.restored(entry, gated[0])
    return Remote.of(entry) if entry and "command" not in entry else None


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
        if not (entry["command"] and isinstance(args, list) and are_text(entry["command"], *args)):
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
        if entry.get("experimental_environment", entry.get("environment_id", "local")) != "local":
            return "Codex starts it on another machine, which may not have Sayso"
        return None
    return remote_entries.obstacle(entry)
